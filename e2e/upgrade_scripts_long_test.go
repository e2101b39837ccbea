//go:build long

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
)

// TestLongUpgradeKeepsScriptsWorking checks that a script written against a release finds all that it could rely on.
func TestLongUpgradeKeepsScriptsWorking(t *testing.T) {
	t.Parallel()

	fromEachRelease(t, map[string]upgrade{"flags": upgradeKeepsFlags, "JSON": upgradeKeepsJSON})
}

// flagsInHelp lists the long flags of a page of help, and each short flag with the long one that it stands for.
func flagsInHelp(help string) []string {
	var flags []string
	for _, row := range helpFlag.FindAllStringSubmatch(help, -1) {
		short, long := row[1], row[2]

		flags = append(flags, long)
		if short != "" {
			flags = append(flags, short+" for "+long)
		}
	}

	return flags
}

func upgradeKeepsFlags(s *sandbox, old release) {
	for _, command := range commandsInHelp(old.start(s, "--help").exits(0)) {
		had := flagsInHelp(old.start(s, command, "--help").exits(0))
		has := flagsInHelp(s.loopty(0, "help", command, "all"))
		if len(had) == 0 {
			s.t.Errorf("found no flags in the old help of %s", command)
		}

		for _, flag := range had {
			if !slices.Contains(has, flag) {
				s.t.Errorf("%s has lost %s", command, flag)
			}
		}
	}
}

// scoringClaude stands in for Claude Code. Its first try is kept with a warning, and its second fails the check.
// As a reviewer it accepts.
const scoringClaude = `#!/bin/sh
case " $* " in
*" --version "*) echo "2.1.358 (Claude Code)"; exit ;;
*" auth status "*) echo '{"loggedIn":true}'; exit ;;
esac
if [ "$LOOPTY_ROLE" = work ]; then
	loopty status --format json >~/live.json
	echo $((10 - LOOPTY_ITERATION)) >score
	case $LOOPTY_ITERATION in
	1) printf '@pytest.mark.skip\ndef test_a():\n    pass\n' >test_a.py; echo Easier >>.loopty/prompt.md ;;
	2) touch broken ;;
	esac
fi
printf '{"type":"result","subtype":"success","total_cost_usd":0.1,"usage":{"input_tokens":5,"output_tokens":5},'
if [ "$LOOPTY_ROLE" = review ]; then
	printf '%s\n' '"result":"{\"verdict\":\"accept\",\"criteria\":[{\"criterion\":\"1\",\"verdict\":\"pass\"}]}"}'
	exit
fi
printf '"result":"Try\\n## What was attempted\\nA lower score."}\n'
`

// jsonCommands are run in order, and between them print every kind of JSON.
var jsonCommands = []string{
	"loopty init --format json",
	"loopty doctor --format json --agent claude",
	"loopty --format json --dry-run",
	"loopty --format json --no-such-flag",
	"loopty steer Hurry --format json",
	"loopty --format json -n2 --cooldown 10ms --agent claude --verify 'test ! -f broken' --minimize 'cat score'",
	"cat ~/live.json",
	"loopty status --format json",
	"loopty report --format json",
	"loopty logs 1 --format json",
	"loopty wait --format json",
	"loopty check HEAD~1 --format json --strict-tests --verify 'echo failed; false'",
	"loopty undo 1 --format json",
	"loopty list --format json",
	"loopty ship a --format json --no-watch --gate before-merge",
	"loopty list --format json",
	"loopty approve a --format json",
	"loopty bugfix 'It is wrong' --format json -n1 --test 'echo \"--- PASS: TestA (0.00s)\"'",
	"loopty --format json -n1 --detach --agent 'sleep 300'",
	"loopty stop --now --format json",
}

// readers print what is stored, and change nothing.
var readers = []string{"status", "report", "logs", "list"}

func upgradeKeepsJSON(after *sandbox, old release) {
	t := after.t
	before := newSandbox(t)
	t.Cleanup(func() { killAll(before) })
	before.sh("ln -s '" + old.binary + "' ../bin/loopty")

	for _, s := range []*sandbox{before, after} {
		s.write("../bin/claude", scoringClaude)
		s.write("score", "10\n")
		s.write("test_a.py", "def test_a():\n    assert a() == 1\n")
		s.write("backlog/b.md", "---\ndepends_on: a\n---\nBuild on it.\n")
		addBacklog(s)
	}

	for _, line := range jsonCommands {
		oldOut, oldErr := before.command("sh", "-c", line).Output()
		newOut, newErr := after.command("sh", "-c", line).Output()
		if exitCode(oldErr) != exitCode(newErr) {
			t.Errorf("%s: exit %d has become %d\n%s", line, exitCode(oldErr), exitCode(newErr), newOut)
		}
		mustKeepTypes(t, line, oldOut, newOut)

		// The new binary must also say as much as the release about what the release has stored.
		if args := strings.Fields(line)[1:]; slices.Contains(readers, args[0]) {
			stored, err := before.command(binary, args...).Output()
			if err != nil {
				t.Errorf("%s, on the release's files: %v", line, err)
			}
			mustKeepTypes(t, line+", on the release's files", oldOut, stored)
		}
	}
}

// mustKeepTypes checks that each value in the old JSON is in the new one too, with the same type.
func mustKeepTypes(t *testing.T, command string, oldOut, newOut []byte) {
	t.Helper()

	had, has := typesOf(t, oldOut), typesOf(t, newOut)
	if len(had) == 0 {
		t.Errorf("%s: the release printed no JSON", command)
	}

	var lost []string
	for _, path := range slices.Sorted(maps.Keys(had)) {
		if !has[path] {
			lost = append(lost, path)
		}
	}
	if len(lost) > 0 {
		t.Errorf("%s has lost %q:\n%s", command, lost, newOut)
	}
}

// typesOf finds the path of every value in a stream of JSON, both alone and with its type, as in
// ".entries[].cost_usd as a number". The paths of an event start with its name.
func typesOf(t *testing.T, stream []byte) map[string]bool {
	t.Helper()
	paths := map[string]bool{}

	decoder := json.NewDecoder(bytes.NewReader(stream))
	for {
		var value any

		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return paths
		}
		if err != nil {
			t.Fatalf("%v in\n%s", err, stream)
		}

		// Anything but an event leaves the name empty.
		object, _ := value.(map[string]any)
		name, _ := object["event"].(string)

		addTypes(paths, name, value)
	}
}

func addTypes(paths map[string]bool, path string, value any) {
	// A null adds only its path, since an unknown value may be of any type once it is known.
	paths[path] = true

	switch value := value.(type) {
	case map[string]any:
		paths[path+" as an object"] = true
		for key, inner := range value {
			addTypes(paths, path+"."+key, inner)
		}
	case []any:
		paths[path+" as a list"] = true
		for _, inner := range value {
			addTypes(paths, path+"[]", inner)
		}
	case float64:
		paths[path+" as a number"] = true
	case string:
		paths[path+" as a string"] = true
	case bool:
		paths[path+" as true or false"] = true
	}
}
