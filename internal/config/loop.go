package config

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Validate checks the rules that join two settings, or that a tag cannot state.
func (l *Loop) Validate() error {
	if l.NoCooldown {
		l.Cooldown = 0
	}
	if l.Cooldown >= l.Interval {
		cooldown, interval := text.Duration(l.Cooldown), text.Duration(l.Interval)
		return stage.Stopf(stage.Usage, "the cooldown (%s) is not less than the interval (%s)", cooldown, interval).
			Hintf("lower --cooldown, or raise --interval")
	}

	for _, pair := range l.RoleModel {
		role, model, _ := strings.Cut(pair, "=")
		if model == "" || !slices.Contains(stage.Roles, stage.Role(role)) {
			return stage.Stopf(stage.Usage, "--role-model: %q is not ROLE=MODEL", pair).
				Hintf("the roles are %s", strings.Trim(fmt.Sprint(stage.Roles), "[]"))
		}
	}

	if l.NoCommit && l.IncludeDirty {
		return stage.Stopf(stage.Usage, "--include-dirty makes a commit, which --no-commit forbids").
			Hintf("drop --include-dirty: --no-commit does not mind edits")
	}
	return nil
}

// ModelFor returns the model that the user chose for a role, or "".
func (l *Loop) ModelFor(role stage.Role) string {
	for _, pair := range slices.Backward(l.RoleModel) {
		if model, found := strings.CutPrefix(pair, string(role)+"="); found {
			return model
		}
	}

	if role == stage.Wrapup {
		return ""
	}
	return l.Model
}
