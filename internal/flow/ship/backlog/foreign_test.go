package backlog

import (
	"strings"
	"testing"
)

// headed makes a file with these lines as its header.
func headed(lines ...string) string { return "---\n" + strings.Join(lines, "\n") + "\n---\nText.\n" }

func TestDependenciesInEverySpelling(t *testing.T) {
	for line, want := range map[string]string{
		"blockedBy: a":                      "a",
		"Blocked By: [a, b]":                "a|b",
		"blocked_by: [[a]]":                 "a",
		"blocked-by: [[a]], [[b|the b]]":    "a|b",
		"dependsOn: [[[a: 1]], '[[b #x]]']": "a: 1|b",
		"deps:\n  - [[x and y]]\n  - 7":     "x and y|7",
		"blockedBy: null":                   "",
		"blocked: true":                     "",

		"blockedBy:\n  - uid: '[[a]]'\n    reltype: FINISHTOSTART": "a",
	} {
		f, err := parseFile(headed(line))
		if got := refs(f.item.Needs); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestDependencyThatCannotBeReadBlocksItsItem(t *testing.T) {
	for _, line := range []string{"blockedBy: {task: a}", "blockedBy: [{task: a}]", "blokedBy: a", "deps: [[|a]]"} {
		if why := list(t, map[string]string{"a": headed(line)})[0].Blocked(); why == "" {
			t.Errorf("%q leaves the item ready", line)
		}
	}
}

func TestItemsGoByTheirIDs(t *testing.T) {
	files := map[string]string{
		"1 - Login": headed("id: APP-1", "status: Done"),
		"2":         headed("id: '007'", "status: pending", "dependencies: [app-1]", "blockedBy: [[1 - login]]"),
		"3":         headed("id: twin", "deps: [7]"),
		"4":         headed("id: twin", "status: In Progress"),
		"5":         headed("deps: twin"),
	}

	wantList(t, files,
		"1 - Login: ",
		"2: ",
		"3: waits for b:2",
		`4: its status is "In Progress"`,
		`5: depends on "twin", which could be 3 or 4`,
	)
}

func TestPriorityComesBeforeAge(t *testing.T) {
	files := map[string]string{
		"a": headed("priority: low"),
		"b": headed("priority: whenever", "labels: [high five, v1, p2p]"),
		"c": headed("labels: ['priority: high']"),
		"d": headed("priority: P1", "created_date: 2020-01-01"),
		"e": headed("tags: bug, P0"),
		"f": headed("priority: 4"),
	}

	wantList(t, files, "e: ", "d: ", "c: ", "b: ", "a: ", "f: ")
}

func TestItemChoosesItsFlow(t *testing.T) {
	for line, want := range map[string]string{
		"flow: Bugfix":                        "bugfix",
		"labels: ['loopty:spec', bug]":        "spec",
		"flow: goal\nlabels: [flow/feature]":  "goal",
		"labels: ['loopty:claimed', feature]": "",
		"flow: quick":                         `a.md: line 2: flow: "quick" is not one of goal, spec, feature, bugfix`,
		"labels: [flow-spec, flow-goal]":      "its labels ask for more than one flow: spec, goal",
	} {
		item := list(t, map[string]string{"a": headed(line)})[0]
		if got := item.Flow + item.Blocked(); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestItemIsClosedInItsFoldersWords(t *testing.T) {
	for _, c := range []struct{ own, others, want string }{
		{"open", "", "closed"},
		{"To Do", "", "Done"},
		{"TODO", "", "DONE"},
		{"pending", "canceled,canceled,completed", "completed"},
		{"", "closed,Done,open,Done", "Done"},
	} {
		files := map[string]string{}
		for i, status := range strings.Split(c.others, ",") {
			files[string(rune('a'+i))] = headed("status: " + status)
		}

		source, _ := list(t, files)[0].Source.(*Markdown)
		got, err := source.Closed("own.md", []byte(headed("status: "+c.own)))
		if string(got) != headed("status: "+c.want) {
			t.Errorf("%q among %q: got %q, %v; want %q", c.own, c.others, got, err, c.want)
		}
	}
}

func TestJiraNeverClosesWorkAsGivenUp(t *testing.T) {
	for offered, want := range map[string]string{
		"Cancel>Canceled":                         "",
		"Abbrechen>Abgebrochen":                   "",
		"Won't Do>Done":                           "",
		"Won't Fix>Closed,Resolve Issue>Resolved": "Resolve Issue",
		"Close>Closed,Resolve>Resolved":           "",
		"Close>Closed,Finish>Done":                "Finish",
	} {
		var transitions []transition
		for move := range strings.SplitSeq(offered, ",") {
			var next transition
			next.Name, next.To.Name, _ = strings.Cut(move, ">")
			next.To.StatusCategory.Key = "done"
			transitions = append(transitions, next)
		}

		if got, _ := new(Jira).closing(transitions); got.Name != want {
			t.Errorf("%s: took %q, want %q", offered, got.Name, want)
		}
	}
}
