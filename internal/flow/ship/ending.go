package ship

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"loopty/internal/forge"
	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// finish closes the item and tidies up. Each step finds its work done if an earlier worker did it.
func (j *Job) finish(ctx context.Context) error {
	if err := j.closeAtSource(ctx); err != nil {
		return err
	}
	j.label(ctx, "")
	if !j.project.hosted() {
		j.URL = "" // It was the branch.
	}
	if j.pull.State != forge.Merged {
		return j.done("%s was closed elsewhere", j.ID())
	}
	if shared := j.project.shared; shared.Name != "" {
		tip, err := shared.Latest(ctx, j.Branch)
		if err == nil && tip == j.pull.Head {
			_, err = shared.Swap(ctx, "refs/heads/"+j.Branch, tip, "")
		}
		if err != nil {
			j.Warn("%s was not deleted on the remote: %v", j.Branch, err)
		}
	}
	return j.done("%s is merged into %s and closed", j.ID(), j.project.baseName())
}

// closeAtSource parks an item that will not close, which would otherwise be built again or hold up the queue.
func (j *Job) closeAtSource(ctx context.Context) error {
	if err := j.reread(ctx); err != nil || j.Item.Closed {
		return err
	}
	err := j.Item.Source.Close(ctx, j.Item)
	if isReason(err, stage.Usage) && rest.Status(err) != http.StatusUnauthorized {
		return stage.Stopf(stage.Blocked, "it is merged, but could not be closed: %v", err).Hintf("close it yourself, then run the same command again")
	} else if err != nil {
		return err
	}
	if err := j.reread(ctx); err != nil || j.Item.Closed {
		return err
	}
	return stage.Stopf(stage.Blocked, "it is merged, but its source still has it open").Hintf("close it yourself, then run the same command again")
}

// done removes what this clone still has of a closed item.
func (j *Job) done(format string, args ...any) error {
	if j.project.repo.HasBranch(j.Branch) {
		if err := j.Discard(j.Branch); err != nil {
			return err
		}
	}
	return stage.Stopf(stage.Done, format, args...)
}

// leave hands the claim back as the ending demands: deleted, parked, or open for any worker to carry on.
func (j *Job) leave(ctx context.Context, ending error) error {
	if err := j.note(ctx, func(*record) {}); err != nil {
		return err
	}
	r := j.claim.get()
	switch stop, _ := errors.AsType[*stage.Stop](ending); {
	case isReason(ending, stage.Done), r.Head+r.Built+r.Gate == "" && (j.runner == nil || isReason(ending, stage.Usage, stage.AgentError)):
		j.label(ctx, "")
		r = record{}
	case j.waiting != "":
		r.Waiting, r.Seen = j.waiting, j.seen
	case isReason(ending, stage.Blocked, stage.Partial, stage.Stalled, stage.Stopped):
		r.Parked, r.Gate = text.Line(strings.ReplaceAll(stop.Message, j.project.repo.Root+string(os.PathSeparator), ""), 300), ""
		if r.Pull != 0 && j.pull.State != forge.Merged {
			if err := j.sayParked(ctx, r); err != nil {
				return err
			}
		}
		j.label(ctx, parkedLabel)
		stop.Message = j.ID() + " is parked: " + stop.Message
		stop.Hint = j.resumeHint(stop.Hint)
	}
	return j.note(ctx, func(now *record) {
		r.Approved, r.Expires = now.Approved, time.Time{}
		*now = r
	})
}

func (j *Job) sayParked(ctx context.Context, r record) error {
	if err := j.poll(ctx); err != nil {
		return err
	}
	if err := j.disarm(ctx); err != nil {
		return err
	}
	return j.sayOnce(ctx, j.pull.Comments, marker("parked", text.Hash(r.Head), r.Parks), j.postOnPull,
		"loopty has parked this pull request: "+text.Cell(r.Parked)+"\n\nTo carry on, run `loopty ship "+text.Quote(j.ID())+"`.")
}

// resumeHint names the item, since the same `ship --all` or `watch` would leave it parked.
func (j *Job) resumeHint(hint string) string {
	const again = "run the same command again"
	command := "`loopty ship " + text.Quote(j.ID()) + "`"
	if strings.Contains(hint, again) {
		return strings.Replace(hint, again, "run "+command, 1)
	}
	return strings.TrimPrefix(hint+"; resume with "+command, "; ")
}
