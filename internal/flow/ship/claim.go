package ship

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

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

		commit, err := c.commitOf(next)
		if err != nil {
			return err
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

// commitOf stores a record. One with no Item has no commit, which deletes the ref.
func (c *claim) commitOf(r record) (string, error) {
	if r.Item == "" {
		return "", nil
	}

	body, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return "", fmt.Errorf("writing the claim on %s: %w", c.id, err)
	}
	return c.remote.Repo.Snapshot(c.emptyTree, "loopty claim\n\n"+string(body))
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
