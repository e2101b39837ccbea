package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed prompts/wrapup.md
var wrapupTemplate string

type wrapupFacts struct{ Goal, Subjects, Verdicts, Transcript, Diff string }

// maxBody leaves room for the header within the size limit of a journal.
const maxBody = 256 << 10

// describe writes the entry's subject and body: by the wrap-up, from the agent's reply, or from the facts.
func (it *iteration) describe(ctx context.Context) error {
	e := it.entry
	reply := text.Clip(it.safe(it.reply.Text), maxBody)
	e.Question = text.Line(it.safe(e.Question), 4000)
	e.Subject = cmp.Or(text.Line(it.safe(it.try.Subject), 100), subjectOf(reply), text.Line(fmt.Sprintf("Iteration %d: %s", e.Iteration, it.safe(it.state.Goal)), 72))
	e.Body = reply
	failed := it.reply.Failure != nil && it.work.tree == it.before
	wanted := it.stage.Wrapup && !it.settings.NoWrapup
	if reply == "" || failed || it.cut != nil || wanted {
		words := reply
		if it.reply.Failure != nil {
			words = it.safe(it.reply.Failure.Message)
		}
		e.Body = factualBody(*e, cmp.Or(words, it.safe(it.reply.Transcript)))
	}
	if !wanted {
		return nil
	}
	if e.Status = stage.Fallback; failed || it.cut != nil {
		return nil
	}
	subject, body, err := it.wrapUp(ctx)
	if body != "" {
		e.Status, e.Subject, e.Body = stage.Completed, cmp.Or(subject, e.Subject), body
	}
	// The work has been judged, and lands even if the run must end here.
	it.late = err
	return it.undoSideEffects("the wrap-up", cmp.Or(it.commits, it.work.head), false)
}

const noWrapup = "no wrap-up (%s); loopty wrote the journal from the facts"

// wrapUp returns a usable journal, or no body after a second try. Its error is one that ends the run.
func (it *iteration) wrapUp(ctx context.Context) (subject, body string, err error) {
	prompt, err := it.Template("wrapup", wrapupTemplate, it.wrapupFacts())
	if err != nil {
		return "", "", err
	}
	call, why := stage.Call{Role: stage.Wrapup, Prompt: prompt, Model: "haiku"}, ""
	for range 2 {
		if limit := it.settings.MaxCost; limit > 0 && it.tally.spent >= limit {
			why = "--max-cost is spent"
			break
		}
		it.touched = true
		reply, err := it.call(ctx, call, it.settings.WrapupTimeout)
		subject, body = splitWrapup(text.Clip(it.safe(reply.Text), maxBody))
		switch summary, _ := section(body, attempted); {
		case err != nil && (reply.Failure == nil || reply.Failure.Kind != agent.Fatal):
			if ctx.Err() == nil {
				it.Warn(noWrapup, text.Line(err.Error(), 200))
			}
			return "", "", err
		case reply.Failure != nil:
			why, call.Model = text.Line(reply.Failure.Message, 200), "" // The cheap model may not be on offer.
		case reply.TimedOut || reply.Idle:
			why = "it ran out of time"
		case summary != "":
			return subject, body, nil
		default:
			why = "its reply had no section `## " + attempted + "`"
			call.Prompt = prompt + "\nYour last reply was not usable: " + why + ". Reply again in the form asked for.\n"
		}
	}
	it.Warn(noWrapup, why)
	return "", "", nil
}

// wrapupFacts stays small, since it is paid for in every iteration.
func (it *iteration) wrapupFacts() wrapupFacts {
	diff := &text.Buffer{Limit: 8 << 10}
	inEnvFile := false
	lines := &text.Lines{Limit: 64 << 10, Each: func(line []byte) {
		if header, ok := strings.CutPrefix(string(line), "diff --git "); ok {
			inEnvFile = secret.IsEnvFile(strings.Trim(header[strings.LastIndexByte(header, '/')+1:], `"`))
		} else if inEnvFile {
			return
		}
		_, _ = fmt.Fprintf(diff, "%s\n", line)
	}}
	var subjects []string
	if !it.idle() {
		_ = it.work.Patch(lines, it.change.Base, it.change.Tree) // The journal is worth having without it.
	}
	if it.work.head != "" {
		subjects, _ = it.work.Log("%<(80,trunc)%s", "-8", "--invert-grep", "--grep=^Loopty-Journal: ", it.work.head)
	}
	for i := range subjects {
		subjects[i] = strings.TrimSpace(subjects[i])
	}
	patch := it.safe(diff.String())
	if slices.ContainsFunc(it.entry.Verdicts, func(v stage.Verdict) bool { return v.Check == "secrets" }) {
		patch = "Withheld, since it holds a secret. It touches " + text.List(git.Paths(it.change.Files))
	}
	return wrapupFacts{
		Goal:       text.Clip(it.safe(it.goal), 1200),
		Subjects:   cmp.Or(it.safe(strings.Join(subjects, "\n")), "(none)"),
		Verdicts:   text.Clip(facts(*it.entry, true), 1500),
		Transcript: text.Fence(text.Tail(it.safe(cmp.Or(it.reply.Transcript, it.reply.Text)), 2500)),
		Diff:       text.Fence(cmp.Or(patch, "(no change)")),
	}
}

// facts is what the runner itself knows of an iteration.
func facts(e stage.Entry, detailed bool) string {
	var b strings.Builder
	switch {
	case e.Exit == nil || e.Role == stage.Review:
	case *e.Exit == 124:
		b.WriteString("The agent was stopped when its time ran out.\n")
	default:
		fmt.Fprintf(&b, "The agent exited with status %d.\n", *e.Exit)
	}
	if e.FilesChanged != nil && e.Role != stage.Review {
		fmt.Fprintf(&b, "It changed %s (+%d -%d).\n", text.Count(*e.FilesChanged, "file"), *e.Insertions, *e.Deletions)
	}
	for _, v := range e.Verdicts {
		if !detailed {
			v.Output = ""
		}
		b.WriteString(check.Describe(v))
	}
	return b.String()
}

const lastWordsHeading = "\nIts last words:\n\n"

func lastWordsOf(body string) string {
	_, words, _ := strings.Cut(body, lastWordsHeading)
	return words
}

// factualBody is the journal that loopty writes when no agent has.
func factualBody(e stage.Entry, lastWords string) string {
	body := "## " + attempted + "\n\n" + facts(e, false)
	if lastWords != "" {
		body += lastWordsHeading + "> " + strings.ReplaceAll(text.Tail(lastWords, 3000), "\n", "\n> ")
	}
	return strings.TrimSpace(body)
}
