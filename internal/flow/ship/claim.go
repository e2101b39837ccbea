package ship

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"loopty/internal/command/report"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A claim is one item's ref: a commit with no files, whose message is a record.
// Every change is a compare-and-swap on the remote.
type claim struct {
	// id is the item's.
	id     string
	remote git.Remote
	login  forge.Login
	// emptyTree is the tree of every claim's commit.
	emptyTree string
	// worker names this clone, and lease is how long each of its writes holds the claim.
	worker string
	lease  time.Duration

	// mu guards the rest, since the lease is renewed beside the work.
	mu sync.Mutex
	// commit is the ref's value as last seen, or "" if there is no claim.
	commit string
	record record
}

// openClaim reads an item's claim as it was last fetched.
func openClaim(p *Project, id string) (*claim, error) {
	emptyTree, err := p.repo.TreeOf("")
	if err != nil {
		return nil, err
	}

	c := &claim{id: id, remote: p.shared, login: p.login, emptyTree: emptyTree}
	return c, c.read()
}

func (c *claim) ref() string { return run.ClaimRefs + key(c.id) }

func (c *claim) read() error {
	notes, err := c.remote.Notes(c.ref())
	if err != nil {
		return err
	}

	var latest git.Note
	if len(notes) > 0 {
		latest = notes[0]
	}
	c.commit = latest.Commit
	c.record = parseRecord(latest)
	return nil
}

func (c *claim) get() record {
	c.mu.Lock()
	defer c.mu.Unlock()

	return c.record
}

// reload sees what others have written.
func (c *claim) reload(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	if err := c.remote.Fetch(ctx, c.ref()); err != nil {
		return err
	}
	return c.read()
}

// update writes a change, and applies it afresh if someone else wrote first.
func (c *claim) update(ctx context.Context, change func(*record) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	for {
		next := c.record
		if err := change(&next); err != nil {
			return err
		}

		// A record with no Item has no commit, which deletes the ref.
		commit := ""
		if next.Item != "" {
			body, err := json.MarshalIndent(next, "", " ")
			if err == nil {
				commit, err = c.remote.Repo.Snapshot(c.emptyTree, "loopty claim\n\n"+string(body))
			}
			if err != nil {
				return fmt.Errorf("writing the claim on %s: %w", c.id, err)
			}
		}

		swapped, err := c.remote.Swap(ctx, c.ref(), c.commit, commit)
		if err != nil {
			return err
		}
		if swapped {
			c.commit = commit
			c.record = next
			return nil
		}

		if err := c.read(); err != nil {
			return err
		}
	}
}

// withEntry sets a key in a copy of one of a record's maps, since a write that fails must leave the record as it was.
func withEntry[V any](m map[string]V, key string, value V) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// note changes the record and renews the lease, and so proves that the claim is still this worker's.
func (c *claim) note(ctx context.Context, change func(*record)) error {
	return c.update(ctx, func(r *record) error {
		if r.Worker != c.worker {
			return stage.Stopf(stage.Locked, "the claim on %s has passed to another worker", c.id).
				Hintf("the work done here is on %s; raise --lease if this machine sleeps or stalls", BranchOf(c.id))
		}

		r.Expires = time.Now().Add(c.lease)
		change(r)
		return nil
	})
}

// noteThroughOutage is note for callers that nothing will call again.
func (c *claim) noteThroughOutage(ctx context.Context, change func(*record)) error {
	return persist(ctx, c.login, func() error { return c.note(ctx, change) })
}

func (c *claim) renew(ctx context.Context) error { return c.note(ctx, func(*record) {}) }

// hold keeps the lease while work runs, and cancels the work if another worker gets the claim.
func (c *claim) hold(ctx context.Context, work func(context.Context) error) error {
	working, cancel := context.WithCancelCause(ctx)

	var renewer sync.WaitGroup
	defer renewer.Wait()
	defer cancel(nil)

	renewer.Go(func() {
		for rest.Sleep(working, c.lease/3) == nil {
			// A push that is cut off could land after the job's last word, so it is left to finish.
			err := c.renew(context.WithoutCancel(working))
			if isReason(err, stage.Locked) {
				cancel(err)
			}
		}
	})

	err := work(working)
	if cause := context.Cause(working); isReason(cause, stage.Locked) {
		return errors.Join(cause, ErrNotMine)
	}
	return err
}

// key names an item in refs and files. Two ids never share one.
func key(id string) string {
	source, name, _ := strings.Cut(id, ":")

	slug := text.Slug(name)
	isUpperCaseSlug := slug == strings.ToLower(name) && name == strings.ToUpper(name)
	if slug != name && !isUpperCaseSlug {
		name = slug + "-" + text.Hash(name)[:6]
	}

	// The first hyphen parts the source from the name.
	return strings.ReplaceAll(text.Slug(source), "-", "_") + "-" + name
}

// BranchOf names an item's branch, and so its run.
func BranchOf(id string) string { return run.ItemBranch(key(id)) }

// workerName names this clone. Host and path would not do, since CI runners share both.
func workerName(ctx context.Context, repo *git.Repo) (string, error) {
	file := run.WorkerFile(repo)

	var id []byte
	err := repo.Alone(ctx, func() error {
		id, _ = os.ReadFile(file) // The first worker of a clone finds none.
		if len(id) > 0 {
			return nil
		}

		id = []byte(rand.Text())
		return text.WritePrivate(file, id)
	})
	if err != nil {
		return "", fmt.Errorf("naming this worker: %w", err)
	}

	// A copied clone has the id too, but at another path.
	return text.Hash(string(id) + file), nil
}

// itemLock is held by the process of this clone that is shipping the item.
func itemLock(repo *git.Repo, id string) *flock.Flock {
	return flock.New(run.ItemLock(repo, key(id)))
}

// A record is the content of a claim: all that another machine needs to carry the run on.
// Workers of different versions share records, so keys may be added but never changed.
type record struct {
	// Item is the item's id.
	Item string `json:"item"`
	// Worker is the clone that has the item, or had it last.
	Worker string `json:"worker"`
	// Expires is the end of the worker's lease. A worker that leaves clears it.
	Expires time.Time `json:"expires,omitzero"`
	// Parked says why the run stopped until a person resumes it.
	Parked string `json:"parked,omitempty"`
	// Parks counts how often it has been resumed.
	Parks int `json:"parks,omitempty"`
	// Asked is the question, or the failure, if any writer's answer resumes the run.
	Asked string `json:"asked,omitempty"`
	// Replies has the answers that have resumed it, and Heard counts those that the worker's own run has been given.
	Replies []reply `json:"replies,omitempty"`
	Heard   int     `json:"heard,omitempty"`
	// Began tells this run's notes from those of an earlier run of the same item.
	Began int64 `json:"began,omitempty"`
	// Issue is the one that loopty opened to talk about an item that is a file.
	Issue int `json:"issue,omitempty"`
	// Waiting says what the run was left waiting for.
	Waiting string `json:"waiting,omitempty"`
	// Seen is a hash of how things stood when it was left waiting for a person.
	Seen string `json:"seen,omitempty"`

	// Flow, Into and Gates are the settings that hold for whoever carries the run on.
	Flow  string   `json:"flow,omitempty"`
	Into  string   `json:"into,omitempty"`
	Gates []string `json:"gates,omitempty"`

	progress
}

// progress is how far the work has got. It is forgotten when the user throws the branch away.
type progress struct {
	// Gate names the gate and the commit that wait for approval.
	Gate string `json:"gate,omitempty"`
	// Approved is the last Gate that got it.
	Approved string `json:"approved,omitempty"`

	// Built is the clone in which the work was finished.
	Built string `json:"built,omitempty"`
	// Summary and Decisions are what the pull request says of the work, which only that clone has the journal of.
	Summary   string `json:"summary,omitempty"`
	Decisions string `json:"decisions,omitempty"`
	// Caveats has, for each clone that has pushed, what its journal wants a reader to know.
	Caveats map[string]report.Caveats `json:"caveats,omitempty"`
	// Head is recorded before it is pushed, so the remote branch is at Head or Before unless a person moved it.
	Head string `json:"head,omitempty"`
	// Before is where the remote branch was when Head was recorded.
	Before string `json:"before,omitempty"`
	// The proof is of Head.
	proof
	// Pull is the pull request's number.
	Pull int `json:"pull,omitempty"`
	// Labeled and Invited say that --pr-label and --pr-reviewer have been seen to.
	Labeled bool `json:"labeled,omitempty"`
	Invited bool `json:"invited,omitempty"`
	// Since is when CI was last given cause to start.
	Since time.Time `json:"since,omitzero"`
	// NoCI says that CI was waited for in vain, and has not shown up since.
	NoCI bool `json:"no_ci,omitempty"`
	// Enqueued is the head that went into the merge queue, until a fix round or a person has answered its removal.
	Enqueued string `json:"enqueued,omitempty"`

	// Rerun is the last head whose failed jobs were started again, and Stale has the ids of those that had failed.
	Rerun string  `json:"rerun,omitempty"`
	Stale []int64 `json:"stale,omitempty"`

	// Rounds counts the fix rounds of each kind.
	Rounds map[string]int `json:"rounds,omitempty"`
	// Round is the kind of the latest one.
	Round string `json:"round,omitempty"`
	// Try is that round's place in a journal, so that it is counted once.
	Try string `json:"try,omitempty"`
	// Merging is the other parent during a conflict round.
	Merging string `json:"merging,omitempty"`
	// Answers to reviewers are written, but perhaps not yet posted.
	Answers []answer `json:"answers,omitempty"`
	// Answered is the commit that they describe.
	Answered string `json:"answered,omitempty"`
}

// parseRecord takes a record that it cannot read for one that has lapsed.
func parseRecord(note git.Note) record {
	_, body, _ := strings.Cut(note.Message, "\n\n")

	var r record
	if json.Unmarshal([]byte(body), &r) != nil {
		return record{}
	}
	return r
}

// live reports whether a worker has the item now.
func (r *record) live() bool { return time.Now().Before(r.Expires) }

// holdsWork reports whether there is anything for a later worker to carry on.
func (r *record) holdsWork() bool { return r.Head != "" || r.Built != "" || r.Gate != "" }

// holdsTalk reports whether people have been asked something that a later worker should know of.
func (r *record) holdsTalk() bool { return len(r.Replies) > 0 || r.Issue != 0 }

// atGate reports whether a gate waits for its approval.
func (r *record) atGate() bool { return r.Gate != "" && r.Gate != r.Approved }

// heldElsewhere reports whether the work waits at its first gate, and so is in another clone alone.
func (r *record) heldElsewhere(self string) bool {
	return r.Head == "" && r.Gate != "" && r.Worker != self
}

// gatesWith adds a worker's gates to the run's.
func (r *record) gatesWith(s Settings) []string {
	gates := slices.Concat(r.Gates, s.Gates)
	slices.Sort(gates)
	return slices.Compact(gates)
}

// forgetHead takes back a Head that never reached the remote, whose branch is at tip.
func (r *record) forgetHead(tip string) {
	r.Head = tip
	r.Before = ""
	r.proof = proof{}
}

// unpark gives a resumed run fresh limits.
func (r *record) unpark() {
	r.Parked = ""
	r.Asked = ""
	r.Parks++
	r.Rounds = nil
	r.Rerun = ""
	r.Enqueued = ""
	r.Since = time.Now()
}
