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

	if err := l.validateAgents(); err != nil {
		return err
	}

	if l.NoCommit && l.IncludeDirty {
		return stage.Stopf(stage.Usage, "--include-dirty makes a commit, which --no-commit forbids").
			Hintf("drop --include-dirty: --no-commit does not mind edits")
	}
	return nil
}

func (l *Loop) validateAgents() error {
	if err := validateRoles("--role-model", "MODEL", l.RoleModel); err != nil {
		return err
	}
	if err := validateRoles("--role-agent", "AGENT", l.RoleAgent); err != nil {
		return err
	}

	if isFraction := l.MaxUsage > 0 && l.MaxUsage < 1; isFraction || l.MaxUsage > 100 {
		return stage.Stopf(stage.Usage, "--max-usage: %g is not a percentage from 1 to 100", l.MaxUsage).
			Hintf("90 leaves you a tenth of the allowance, 100 never pays for extra usage, and 0 is no limit")
	}
	return nil
}

// validateRoles checks the values of a flag that takes ROLE=WHAT.
func validateRoles(flag, what string, pairs []string) error {
	for _, pair := range pairs {
		role, value, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(value) == "" || !slices.Contains(stage.Roles, stage.Role(role)) {
			return stage.Stopf(stage.Usage, "%s: %q is not ROLE=%s", flag, pair, what).
				Hintf("the roles are %s", strings.Trim(fmt.Sprint(stage.Roles), "[]"))
		}
	}
	return nil
}

// Capped reports whether any limit ends the invocation, whatever the agent does.
func (l *Loop) Capped() bool {
	return l.MaxIters > 0 || l.MaxCost > 0 || l.MaxTime > 0 || l.MaxTokens > 0
}

// ModelFor returns the model that the user chose for a role, or "".
func (l *Loop) ModelFor(role stage.Role) string {
	if model := l.RoleModelFor(role); model != "" || role == stage.Wrapup {
		return model
	}
	return l.Model
}

// RoleModelFor returns the model that --role-model gives a role, or "".
func (l *Loop) RoleModelFor(role stage.Role) string {
	for _, pair := range slices.Backward(l.RoleModel) {
		if model, found := strings.CutPrefix(pair, string(role)+"="); found {
			return model
		}
	}
	return ""
}
