package agent

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"loopty/internal/agent/clis"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// This file tells the user what the agents may do and what was unusual about a call, and passes questions on.

// Announce says what the user should hear before the first call.
func (a *Agent) Announce() {
	for _, notice := range a.Roster.Notices() {
		a.Progress.Say("%s", notice)
	}
	for _, warning := range a.Roster.Warnings() {
		a.Progress.Warn("%s", warning)
	}

	// A sandbox that gave way to --setup has said so already.
	box := a.Sandbox
	switch {
	case box.lift != nil:
		a.Progress.Say("agents, checks and hooks run in the sandbox; the network is open")
	case box.Off != "":
		a.Progress.Say("no sandbox: %s; %s", box.Off, box.Cure)
	}
	for _, setting := range box.ignored {
		a.Progress.Warn("%s is ignored, since a tracked file may not loosen the sandbox; give it as a flag", setting)
	}
}

// watchPlan says when a subscription has run into paid extra usage, or when --max-usage has nothing to go by.
func (a *Agent) watchPlan(m *Member, reply clis.Reply) {
	if reply.Plan.Extra && !a.toldExtraUsage {
		message := m.Name() + " has used up the plan's allowance, and is billed for paid extra usage"
		if a.Settings.MaxUsage > 0 {
			message += "; it gets no new call until the reset, unless you pass --max-usage 0"
		}
		a.Progress.Warn("%s", message)
		a.Progress.Events.Emit(progress.Event{Kind: progress.ExtraUsage, Message: message})
	}
	if reply.Plan.Extra || reply.Plan.Share != nil {
		a.toldExtraUsage = reply.Plan.Extra // The next window may run out too.
		return
	}

	// A CLI that knows plans reports extra usage even where it reports no share, and that is all that 100 needs.
	limit := a.Settings.MaxUsage
	needsShare := limit > 0 && limit < 100
	if needsShare && reply.Failure == nil && !reply.Canceled {
		a.Progress.WarnOnce("%s reported no share of a plan's allowance, so --max-usage %g does not hold until it does",
			m.Name(), limit)
	}
}

// remark says what was unusual about a call.
func (a *Agent) remark(m *Member, call clis.Call, reply clis.Reply) {
	for _, warning := range reply.Warnings {
		a.Progress.WarnOnce("%s", warning)
	}
	if len(reply.Denied) > 0 {
		a.Progress.Warn("%s; %s", denied(reply.Refusals), m.CLI.DenialCure(reply.Denied))
	}

	wasEnded := reply.TimedOut || reply.Idle
	if wasEnded && reply.Cost == nil && m.CLI.LosesCost() {
		a.Progress.Warn("the %s agent was ended before it said what it cost, so the spend shown is too low", call.Role)
	}

	if reply.Idle {
		a.Progress.Warn("the agent printed nothing for %s, and was ended", text.Duration(call.Idle))
	} else if reply.TimedOut {
		a.Progress.Log(string(call.Role), "time is up")
	}
}

// BlameDenials adds to a stall that the tools which the last worker was denied are its likely cause.
func (a *Agent) BlameDenials(stall *stage.Stop, role stage.Role, tools []string) {
	stall.Message += ", probably because " + denied(tools)
	stall.Hint = a.Roster.holder(role).CLI.DenialCure(tools)
}

func denied(calls []string) string {
	return "tool calls were denied: " + text.List(slices.Sorted(slices.Values(calls)))
}

// Notices says what each agent may do, and what it leaves unguarded.
func (r *Roster) Notices() []string { return r.gather((*clis.Agent).Notices) }

// Warnings says what could cost the user more than they expect, or end the run early.
func (r *Roster) Warnings() []string {
	warnings := r.gather((*clis.Agent).KeyWarnings)

	s := r.settings
	for _, m := range r.others {
		// A wrap-up is too small to stop a run for.
		works := slices.ContainsFunc(stage.Roles, func(role stage.Role) bool {
			return role != stage.Wrapup && slices.Contains(r.line(role), m)
		})
		isCounted := (s.MaxCost > 0 && m.CLI.ReportsCost()) || (s.MaxTokens > 0 && !m.CLI.IsCommand())
		if !works || isCounted || (s.MaxCost == 0 && s.MaxTokens == 0) {
			continue
		}

		cure := "add --max-tokens"
		if m.CLI.IsCommand() {
			cure = "cap the run with -n or --max-time instead"
		}
		warnings = append(warnings,
			m.Name()+" does not report what the run's cap counts, so the run stops once it has worked; "+cure)
	}
	return warnings
}

// gather returns what each agent has to say. Two that use the same CLI say the same, which is listed once.
func (r *Roster) gather(says func(*clis.Agent) []string) []string {
	var lines []string
	for _, m := range r.All() {
		for _, line := range says(m.CLI) {
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// AtTerminal reports whether the user can type an answer.
func AtTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// AskUser returns the user's answer, or "" if there is none. Without a terminal, only `loopty steer` can give one.
func (a *Agent) AskUser(ctx context.Context, question string) (answer string, err error) {
	if !AtTerminal() {
		return strings.Join(run.NoteTexts(a.Inbox.Notes()), "\n"), nil
	}

	a.Progress.SetPhase(progress.WaitPhase, time.Time{})
	a.Progress.ClearLine() // The live line would draw over what is typed.

	defer a.Meter.waitedSince(time.Now())
	a.Progress.Events.Emit(progress.Event{Kind: progress.Waiting, Message: question})
	_, _ = fmt.Fprintf(os.Stderr, "\n%s\n> ", a.Progress.Safe(question))
	answer, err = ui.ReadAnswer(ctx, os.Stdin, a.Inbox.Stopping())
	_, _ = fmt.Fprintln(os.Stderr)
	return answer, err
}
