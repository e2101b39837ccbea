package agent

import (
	"fmt"
	"slices"

	"loopty/internal/stage"
)

// Notices says what each agent may do, and what it leaves unguarded.
func (r *Roster) Notices() []string {
	var notices []string
	for _, m := range r.All() {
		notices = withNew(notices, m.CLI.Notices()...)
	}
	return notices
}

// Warnings says what could cost the user more than they expect, or end the run early.
func (r *Roster) Warnings() []string {
	var warnings []string
	for _, m := range r.All() {
		warnings = withNew(warnings, m.CLI.KeyWarnings()...)
	}

	s := r.settings
	for _, m := range r.others() {
		if r.onlyWrapsUp(m) {
			continue // A wrap-up is too small to stop a run for.
		}

		costIsCapped := s.MaxCost > 0 && m.CLI.ReportsCost()
		tokensAreCapped := s.MaxTokens > 0 && !m.CLI.IsCommand()
		if (s.MaxCost > 0 || s.MaxTokens > 0) && !costIsCapped && !tokensAreCapped {
			warnings = append(warnings, uncountedWarning(m))
		}
	}
	return warnings
}

func (r *Roster) onlyWrapsUp(m *Member) bool {
	return !slices.ContainsFunc(stage.Roles, func(role stage.Role) bool {
		return role != stage.Wrapup && slices.Contains(r.line(role), m)
	})
}

func uncountedWarning(m *Member) string {
	cure := "add --max-tokens"
	if m.CLI.IsCommand() {
		cure = "cap the run with -n or --max-time instead"
	}
	return fmt.Sprintf("%s does not report what the run's cap counts, so the run stops once it has worked; %s",
		m.Name(), cure)
}

func withNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
