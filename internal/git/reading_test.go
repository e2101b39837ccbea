package git

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"
)

func TestBlobsLeaveOutWhatIsLargeOrNoBlob(t *testing.T) {
	f := newFixture(t, "seq 100000 >large; : >empty; printf 'no newline' >bare")
	id := func(name string) string { return f.repo.Resolve("HEAD:" + name) }
	missing := strings.Repeat("1", len(id("a")))

	got := get(f.repo.Blobs([]string{id("bare"), id("large"), "", missing, id("empty"), id(""), id("a"), id("a")}, 100))

	want := map[string][]byte{id("bare"): []byte("no newline"), id("empty"): {}, id("a"): []byte("a\n")}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRefsAreTheLocalOnesAndTheStash(t *testing.T) {
	f := newFixture(t, "")
	f.sh("git branch deep/down; git tag -am One v1; git update-ref refs/remotes/origin/main HEAD; echo 2 >a; git stash -q")
	head := f.repo.Resolve("HEAD")

	refs := get(f.repo.Refs())

	want := map[string]string{"heads/main": head, "heads/deep/down": head, "tags/v1": f.repo.Resolve("v1")}
	if !maps.Equal(refs.Tips, want) {
		t.Errorf("got %v, want %v", refs.Tips, want)
	}
	if len(refs.Stash) != 1 || refs.Stash[0].Commit != f.repo.Resolve("stash") || refs.Stash[0].Branch != "main" {
		t.Errorf("the stash is %+v", refs.Stash)
	}
}

func TestSettingsThatChangeBetweenCommitsApply(t *testing.T) {
	const hook = `mkdir ../hooks; printf '#!/bin/sh\nexit 1\n' >../hooks/pre-commit; chmod +x ../hooks/pre-commit
`
	for name, c := range map[string]struct{ before, change string }{
		"a new hook":       {"", "cp ../hooks/pre-commit .git/hooks/"},
		"a new setting":    {"", "git config core.hooksPath ../hooks"},
		"an included file": {"git config include.path more", "git config -f .git/more core.hooksPath ../hooks"},
		"a worktree's own": {"git config extensions.worktreeConfig true", "git config --worktree core.hooksPath ../hooks"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hook+c.before)
			x := f.index()
			commit := func() error {
				head, _ := x.Head()
				_, err := x.Commit(context.Background(), Commit{Tree: f.base, Parent: head, Message: "More\n"})
				return err
			}
			f.ok(commit())

			f.sh(c.change)
			if _, refused := errors.AsType[*Refusal](commit()); !refused {
				t.Error("the hook did not refuse the commit")
			}
		})
	}
}

func TestFirstCommitDoesNotReplaceAPersons(t *testing.T) {
	f := newFixture(t, "")

	_, err := f.index().Commit(context.Background(), Commit{Tree: f.base, Parent: "", Message: "First\n"})
	if !errors.Is(err, ErrHeadMoved) {
		t.Errorf("got %v", err)
	}
	f.shows("git log --format=%s", "Start")
}

func TestCommitGoesPastAStaleLockOnItsBranch(t *testing.T) {
	f := newFixture(t, "")
	x := f.index()
	head, _ := x.Head()
	f.sh(": >.git/refs/heads/main.lock")

	_, err := x.Commit(context.Background(), Commit{Tree: f.base, Parent: head, Message: "Two\n"})
	f.ok(err)
	f.shows("git log --format=%s; git reflog -1 --format=%gs main", "Two Start commit: Two")
}

// An empty change would pass every check.
func TestChangeWithAnUnreadableTreeFails(t *testing.T) {
	for name, damage := range map[string]string{"the top": "HEAD^{tree}", "a folder": "HEAD:dir"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "mkdir dir; echo c >dir/c")
			tree, id := get(f.repo.TreeOf("HEAD")), f.repo.Resolve(damage)
			f.sh("rm -f .git/objects/" + id[:2] + "/" + id[2:])

			if change, err := f.repo.Change(get(f.repo.TreeOf("")), tree); err == nil {
				t.Errorf("got %+v", change.Files)
			}
		})
	}
}
