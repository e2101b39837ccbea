package ship

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// pace is the time between polls. With no remote and no tracker a poll costs nobody anything.
func (p *Project) pace(s Settings) time.Duration {
	isTracker := func(source backlog.Source) bool { _, files := source.(*backlog.Markdown); return !files }
	if p.upstream.Name == "" && !slices.ContainsFunc(p.Backlog, isTracker) {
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
	return text.Hash(fmt.Sprint(s.Merge, r.gatesWith(s), s.NoCI, r.Approved, pull))
}
