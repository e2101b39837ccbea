package ship

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"loopty/internal/git"
	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// claims is where the refs are. Each is a commit with no files, whose message is a record.
const claims = "refs/loopty-claims/"

// A record is a claim, and all that another machine needs to carry the run on.
type record struct {
	Item string `json:"item"`
	// Worker is the clone that has it, until Expires. A worker that leaves clears Expires.
	Worker  string    `json:"worker"`
	Expires time.Time `json:"expires,omitzero"`
	// Parked says why the run stopped for good, and Parks counts how often it was resumed from that.
	Parked string `json:"parked,omitempty"`
	Parks  int    `json:"parks,omitempty"`
	// Waiting says what the run was left waiting for, and Seen is a hash of how things stood then.
	Waiting string `json:"waiting,omitempty"`
	Seen    string `json:"seen,omitempty"`

	// Flow, Into and Gates are the settings that hold for whoever carries the run on.
	Flow  string   `json:"flow,omitempty"`
	Into  string   `json:"into,omitempty"`
	Gates []string `json:"gates,omitempty"`

	progress
}

// progress is how far the work has got.
type progress struct {
	// Gate names the gate and the commit that wait for approval. Approved is the last that got it.
	Gate     string `json:"gate,omitempty"`
	Approved string `json:"approved,omitempty"`

	// Built is the clone in which the work was finished.
	Built string `json:"built,omitempty"`
	// Head is recorded before it is pushed, so the remote branch is at Head or Before unless a person moved it.
	Head     string `json:"head,omitempty"`
	Before   string `json:"before,omitempty"`
	Verified string `json:"verified,omitempty"`
	Pull     int    `json:"pull,omitempty"`
	// Since is when CI was last given cause to start.
	Since time.Time `json:"since,omitzero"`

	// Rounds counts the fix rounds of each kind. Round is the latest one's kind, and Try its place in a journal.
	Rounds map[string]int `json:"rounds,omitempty"`
	Round  string         `json:"round,omitempty"`
	Try    string         `json:"try,omitempty"`
	// Merging is the other parent during a conflict round.
	Merging string `json:"merging,omitempty"`
	// Answers are written but perhaps not yet posted. They describe the commit Answered.
	Answers  []answer `json:"answers,omitempty"`
	Answered string   `json:"answered,omitempty"`
}

func (r record) live() bool { return time.Now().Before(r.Expires) }

// gatesWith adds a worker's gates to the run's.
func (r record) gatesWith(s Settings) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Gates, s.Gates))))
}

// heldElsewhere reports whether the work waits at its first gate, and so is in another clone alone.
func (r record) heldElsewhere(self string) bool {
	return r.Head == "" && r.Gate != "" && r.Worker != self
}

// key names an item in refs and files. Two ids never share one.
func key(id string) string {
	source, name, _ := strings.Cut(id, ":")
	if slug := text.Slug(name); slug != name && (slug != strings.ToLower(name) || name != strings.ToUpper(name)) {
		name = slug + "-" + text.Hash(name)[:6]
	}
	if slug := text.Slug(source); strings.Contains(slug, "-") {
		return strings.ReplaceAll(slug, "-", "_") + "-" + name
	}
	return text.Slug(source) + "-" + name
}

// A claim is one item's ref. Every change is a compare-and-swap on the remote.
type claim struct {
	remote git.Remote
	// empty is the tree with no files.
	ref, empty string

	mu     sync.Mutex
	commit string
	record record
}

func (p *Project) claim(id string) (*claim, error) {
	empty, err := p.repo.TreeOf("")
	c := &claim{remote: p.shared, ref: claims + key(id), empty: empty}
	return c, cmp.Or(err, c.read())
}

// read takes the record as last fetched.
func (c *claim) read() error {
	notes, err := c.remote.Notes(c.ref)
	if c.commit, c.record = "", (record{}); len(notes) > 0 {
		c.commit, c.record = notes[0].Commit, parseRecord(notes[0])
	}
	return err
}

// parseRecord takes a record that it cannot read for one that has lapsed.
func parseRecord(note git.Note) (r record) {
	if _, body, _ := strings.Cut(note.Message, "\n\n"); json.Unmarshal([]byte(body), &r) != nil {
		return record{}
	}
	return r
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
	if err := c.remote.Fetch(ctx, c.ref); err != nil {
		return err
	}
	return c.read()
}

// update writes a change, applying it afresh if someone else wrote first. A record with no Item is deleted.
func (c *claim) update(ctx context.Context, change func(*record) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		next, commit := c.record, ""
		if err := change(&next); err != nil {
			return err
		}
		if next.Item != "" {
			body, _ := json.MarshalIndent(next, "", " ")
			var err error
			if commit, err = c.remote.Repo.Snapshot(c.empty, "loopty claim\n\n"+string(body)); err != nil {
				return err
			}
		}
		swapped, err := c.remote.Swap(ctx, c.ref, c.commit, commit)
		if swapped {
			c.commit, c.record = commit, next
		}
		if swapped || err != nil {
			return err
		}
		if err := c.read(); err != nil {
			return err
		}
	}
}

// worker names this clone. Host and path would not do, since CI runners share both.
func (p *Project) worker(ctx context.Context) (name string, err error) {
	file := filepath.Join(p.repo.CommonDir, "loopty", "worker")
	err = p.repo.Alone(ctx, func() error {
		id, _ := os.ReadFile(file)
		if len(id) == 0 {
			id = []byte(rand.Text())
			if err := renameio.WriteFile(file, id, 0o600); err != nil {
				return err
			}
		}
		name = text.Hash(string(id) + file) // A copied clone has the id too.
		return nil
	})
	return name, err
}

// note changes the job's record and renews its lease, and so proves that the claim is still its own.
func (j *Job) note(ctx context.Context, change func(*record)) error {
	return j.claim.update(ctx, func(r *record) error {
		if r.Worker != j.worker {
			return stage.Stopf(stage.Locked, "the claim on %s has passed to another worker", j.ID()).Hintf("the work done here is on %s; raise --lease if this machine sleeps or stalls", j.Branch)
		}
		r.Expires = time.Now().Add(j.Lease)
		change(r)
		return nil
	})
}

// renew keeps the lease until ctx is done, and calls lost if another worker has the claim.
func (j *Job) renew(ctx context.Context, lost context.CancelCauseFunc) {
	for rest.Sleep(ctx, j.Lease/3) == nil {
		// A push that is cut off could land after the job's last word, so it is left to finish.
		if err := j.note(context.WithoutCancel(ctx), func(*record) {}); isReason(err, stage.Locked) {
			lost(err)
		}
	}
}

func (p *Project) lock(id string) *flock.Flock {
	return flock.New(filepath.Join(p.repo.CommonDir, "loopty", "ship-"+key(id)+".lock"))
}
