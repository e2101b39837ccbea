package tdd

import (
	"slices"
	"testing"

	"loopty/internal/command"
	"loopty/internal/stage"
)

// journal is as much of a Runner as describing a try needs.
type journal struct {
	command.Session
	entries []stage.Entry
}

func (j *journal) Entries() []stage.Entry                            { return j.entries }
func (j *journal) Template(_, builtin string, _ any) (string, error) { return builtin, nil }

func TestWhoIsResumed(t *testing.T) {
	j := &journal{entries: []stage.Entry{{Role: stage.Plan, Session: "planner"}}}
	f := &flow{runner: j}
	for _, c := range []struct {
		key     string
		role    stage.Role
		inherit []stage.Role
		want    []string
	}{
		{"red", stage.Red, nil, []string{"", "red-a", "red-a", ""}},
		{"green", stage.Green, []stage.Role{stage.Red}, []string{"red-d", "red-d", "red-d", ""}},
		{"review", stage.Fix, []stage.Role{stage.Green, stage.Fix}, []string{"green-d", "green-d", ""}},
		{"next-red", stage.Red, nil, []string{""}},
		{"skeleton", stage.Red, []stage.Role{stage.Plan}, []string{"planner", "planner"}},
	} {
		var got []string
		for a := (stage.Attempt{}); a.Tries < len(c.want); a.Tries++ {
			try, err := f.next(c.role, Slice{}, c.inherit...)(a)
			if err != nil {
				t.Fatal(err)
			}
			a.Last = stage.Entry{Stage: c.key, Role: c.role, Session: try.Resume}
			got = append(got, try.Resume)
			if try.Resume == "" {
				a.Last.Session = c.key + "-" + string(rune('a'+a.Tries))
			}
			j.entries = append(j.entries, a.Last, stage.Entry{Stage: c.key, Role: stage.Review, Session: "critic"})
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s resumed %q, want %q", c.key, got, c.want)
		}
	}
}

func TestEstimateFollowsTheUsersModel(t *testing.T) {
	chosen := map[stage.Role]string{stage.Red: "opus"}
	o := Options{Kind: Bugfix, Model: func(r stage.Role) string { return chosen[r] }}
	if got := o.Estimate(0); got != "2 spawns, 5.2 units" {
		t.Error(got)
	}
}

func TestPlanAsModelsWriteIt(t *testing.T) {
	plan, err := readPlan("The plan:\n"+`{"spec":"s","criteria":"a","slices":[{"title":"t","criteria":["1"]}],
		"commands":{"setup":null,"test":"x","verify":"y"}}`, Commands{})

	if c := plan.Commands; err != nil || c.Test.String() != "x" || !slices.Equal(c.Verify, []string{"y"}) {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(`{"spec":"s","criteria":["a","b"],"slices":[{"title":"t","criteria":[1,2]}],"commands":{"test":"x"}}`)
	f.Add(`{"spec":"s","criteria":["a"],"slices":[{"title":" ","criteria":[0]}]}`)
	f.Fuzz(func(t *testing.T, reply string) {
		plan, err := readPlan(reply, Commands{})
		if err == nil && (len(plan.Slices) == 0 || len(plan.Commands.Test) == 0) {
			t.Errorf("adopted %+v", plan)
		}
	})
}
