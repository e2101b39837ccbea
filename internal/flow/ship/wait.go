package ship

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// pace is the time between polls. With no remote a poll costs nobody anything.
func (p *Project) pace(s Settings) time.Duration {
	if p.upstream.Name == "" && len(p.Backlog) == 1 && p.Sources.IsZero() {
		return min(s.Poll, time.Second)
	}
	return s.Poll
}

// again polls once more within d, with no word to anyone.
func (j *Job) again(d time.Duration) stage.Verdict {
	return stage.Verdict{Result: stage.Wait, Retry: min(d, j.Poll)}
}

// later waits for a machine.
func (j *Job) later(what, detail string) (stage.Verdict, error) {
	if j.NoWatch {
		return j.depart(stage.Stopf(stage.Unavailable, "%s: %s%s", j.ID(), what, detail).Hintf("run the same command later"), "")
	}
	return stage.Verdict{Result: stage.Wait, Summary: what, Retry: j.Poll}, nil
}

// soon waits for what takes a forge a moment, even under --no-watch, and then as for CI.
func (j *Job) soon(what string) (stage.Verdict, error) {
	if j.refusals[what+j.head()]++; j.refusals[what+j.head()] <= 5 {
		return j.again(time.Second), nil
	}
	return j.later(what, "")
}

// person waits for one. ticket has the comments of an issue on which the answer may come.
func (j *Job) person(what, hint string, ticket []forge.Comment) (stage.Verdict, error) {
	if j.NoWatch || j.Queued {
		return j.depart(stage.Stopf(stage.Blocked, "%s: %s", j.ID(), what).Hintf("%s", hint), j.fingerprint(ticket))
	}
	return stage.Verdict{Result: stage.Wait, Summary: what + "; " + hint, Retry: j.project.pace(j.Settings)}, nil
}

// depart ends the run during a wait, which is not to park it.
func (j *Job) depart(stop *stage.Stop, seen string) (stage.Verdict, error) {
	j.waiting, j.seen = strings.TrimPrefix(strings.TrimPrefix(stop.Message, j.ID()+": "), j.ID()+" is "), seen
	return passed, departure{stop}
}

// A departure is not an outage, whatever its exit code.
type departure struct{ *stage.Stop }

func (d departure) Unwrap() error { return d.Stop }

func (j *Job) fingerprint(ticket []forge.Comment) string {
	return fingerprint(j.Settings, j.claim.get(), j.pull, ticket)
}

// fingerprint changes when something has happened that a waiting run would act on.
func fingerprint(s Settings, r record, pull forge.Pull, ticket []forge.Comment) string {
	pull.Comments = slices.DeleteFunc(slices.Concat(pull.Comments, ticket), func(c forge.Comment) bool { return !c.Trusted || markerOf(c) != "" })
	return text.Hash(fmt.Sprint(s.Merge, s.Gates, s.NoCI, r.Approved, pull))
}

// gate passes once a person has approved this commit for this step, by `loopty approve` or by a comment.
func (j *Job) gate(ctx context.Context, name, step, why string) (stage.Verdict, error) {
	token := strings.TrimSpace(fmt.Sprintf("%s at %.12s %s", name, j.head(), step))
	if err := j.claim.reload(ctx); err != nil || j.claim.get().Approved == token {
		return passed, err
	}
	if j.claim.get().Gate != token {
		if err := j.note(ctx, func(r *record) { r.Gate = token }); err != nil {
			return passed, err
		}
	}
	comments, post := j.pull.Comments, j.postOnPull
	host, number, err := j.project.ticket(j.Item.Source, j.Item.Name, j.claim.get())
	var ticket []forge.Comment
	if host != nil {
		ticket, err = host.Comments(ctx, number)
		comments, post = ticket, func(ctx context.Context, body string) error { return host.Comment(ctx, number, body) }
	}
	if err != nil {
		return passed, err
	}
	// Only a command below the note can be about what the note describes.
	mark, command := marker("gate", token), "`loopty approve "+text.Quote(j.ID())+"`"
	if i := slices.IndexFunc(comments, func(c forge.Comment) bool { return markerOf(c) == mark }); i >= 0 && slices.ContainsFunc(comments[i+1:], approves) {
		return passed, j.note(ctx, func(r *record) { r.Approved = token })
	}
	if host != nil || j.pull.Number != 0 {
		note := fmt.Sprintf("loopty is waiting at the %s gate, on commit %.7s: %s.\n\nAnyone with write access can comment `/loopty approve`, or run %s.", name, j.head(), text.Cell(why), command)
		if err := j.sayOnce(ctx, comments, mark, post, note); err != nil {
			return passed, err
		}
	}
	return j.person(fmt.Sprintf("waiting at the %s gate: %s", name, why), "approve it with "+command, ticket)
}

// ticket returns the issue on which a gate is answered while there is no pull request, if the item is one.
func (*Project) ticket(source backlog.Source, name string, r record) (*forge.Host, int, error) {
	issues, ok := source.(*backlog.Issues)
	if !ok || r.Pull != 0 {
		return nil, 0, nil
	}
	number, _ := strconv.Atoi(name)
	host, err := issues.Connect()
	return host, number, err
}

func approves(c forge.Comment) bool { return c.Writer && markerOf(c) == "" && isCommand(c) }

func isCommand(c forge.Comment) bool {
	return strings.EqualFold(strings.Join(strings.Fields(text.FirstLine(c.Body)), " "), "/loopty approve")
}

// A marker ends each of loopty's comments. It cannot go by author, since it may share a person's login.
func marker(words ...any) string {
	return "<!-- loopty " + strings.TrimSpace(fmt.Sprintln(words...)) + " -->"
}

// markerOf ignores strangers, who could otherwise silence a note or pass off a comment as answered.
func markerOf(c forge.Comment) string {
	if last := text.LastLine(c.Body); c.Trusted && strings.HasPrefix(last, "<!-- loopty ") {
		return last
	}
	return ""
}

func (j *Job) postOnPull(ctx context.Context, body string) error {
	return j.forge.Comment(ctx, j.pull.Number, body)
}

func (j *Job) sayOnce(ctx context.Context, said []forge.Comment, mark string, post func(context.Context, string) error, body string) error {
	if slices.ContainsFunc(said, func(c forge.Comment) bool { return markerOf(c) == mark }) {
		return nil
	}
	return post(ctx, text.Clip(j.project.login.Redact(body), maxPost)+"\n\n"+mark)
}
