package tdd

import (
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
)

// A history is journal entries, oldest first.
type history []stage.Entry

// stepOf returns the step that a stage's key stands for. A step that is given new tries has a key such as "plan.4".
func stepOf(key string) string {
	step, _, _ := strings.Cut(key, ".")
	return step
}

// lastOf returns the newest entry of a step, under any of its keys.
func (h history) lastOf(step string) stage.Entry {
	for _, e := range slices.Backward(h) {
		if stepOf(e.Stage) == step {
			return e
		}
	}
	return stage.Entry{}
}

// built reports whether a slice has its commit.
func (h history) built(s Slice) bool {
	return h.lastOf(s.step("red")).Landed() || settled(h.lastOf(s.step("green")))
}

// rejection returns the critic's latest rejection in a step, if there was one.
func (h history) rejection(step string) stage.Verdict {
	for _, e := range slices.Backward(h) {
		if v := e.Failed(); stepOf(e.Stage) == step && v.Check == critic.Name {
			return v
		}
	}
	return stage.Verdict{}
}

// session returns the newest session of one of the inherited roles, or of a role's own tries in a stage.
func (h history) session(role stage.Role, key string, inherit []stage.Role) string {
	for _, e := range slices.Backward(h) {
		isOwn := e.Role == role && e.Stage == key
		if e.Session != "" && (isOwn || slices.Contains(inherit, e.Role)) {
			return e.Session
		}
	}
	return ""
}

// settled reports whether the run can go on from a stage's last entry. It can from a plan that is sound but rejected.
func settled(e stage.Entry) bool {
	rejectedPlan := e.Result == stage.Fail && e.Role == stage.Plan && e.Failed().Check == critic.Name
	return e.Result == stage.Pass || rejectedPlan
}
