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

func TestRefsAreReadAgainWheneverOneMoves(t *testing.T) {
	f := newFixture(t, "git init -q --bare ../origin; git remote add origin ../origin")
	refs := f.repo.Refs(Refs{})

	for _, act := range []string{
		"git push -q origin HEAD:refs/heads/deep/down",
		"git commit -qm Two --allow-empty; git push -q origin HEAD:refs/heads/deep/down",
		"echo 2 >a; git stash -q",
		"echo 3 >a; git stash -q",
		"git stash drop -q",
		"git pack-refs --all; git stash clear",
		"git push -q origin :deep/down",
		"rm -r .git/logs; git config core.logAllRefUpdates false; git push -q origin HEAD",
		"git commit -qm Three --allow-empty; git push -q origin HEAD",
	} {
		f.sh(act)
		before := refs
		refs = f.repo.Refs(before)

		if want := f.repo.Refs(Refs{}); !maps.Equal(refs.Tips, want.Tips) || maps.Equal(refs.Tips, before.Tips) {
			t.Errorf("after %s: got %v, want %v", act, refs.Tips, want.Tips)
		}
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

func TestComparisonIsTheSameAsChange(t *testing.T) {
	for name, c := range map[string]struct {
		edit  string
		files int
	}{
		"nothing":          {"true", 0},
		"a few files":      {"echo 2 >>a; mv b 'b c'; mkdir .loopty; echo x >.loopty/x; printf '\\0' >binary", 3},
		"a large patch":    {"seq 900000 >a", 1},
		"an emptied index": {"echo 2 >>a; : >.git/index", 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			x := f.index()
			f.sh(c.edit)

			comparison := f.repo.StartComparison()
			defer comparison.Close()
			tree := get(x.Scan(f.base))

			got, want := get(comparison.Change(f.base, tree)), get(f.repo.Change(f.base, tree))
			if !reflect.DeepEqual(got.Files, want.Files) || len(got.Files) != c.files {
				t.Errorf("got %+v, want %+v", got.Files, want.Files)
			}

			var gotLines, wantLines strings.Builder
			f.ok(got.Added(func(_ string, _ int, line string) { gotLines.WriteString(line) }))
			f.ok(want.Added(func(_ string, _ int, line string) { wantLines.WriteString(line) }))
			if gotLines.String() != wantLines.String() {
				t.Error("the added lines differ")
			}
		})
	}
}

// An empty change would pass every check.
func TestComparisonWithAnUnreadableTreeFails(t *testing.T) {
	for name, damage := range map[string]string{"the top": "HEAD^{tree}", "a folder": "HEAD:dir"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "mkdir dir; echo c >dir/c")
			tree, id := get(f.repo.TreeOf("HEAD")), f.repo.Resolve(damage)
			f.sh("rm -f .git/objects/" + id[:2] + "/" + id[2:])

			comparison := f.repo.StartComparison()
			defer comparison.Close()
			if change, err := comparison.Change(get(f.repo.TreeOf("")), tree); err == nil {
				t.Errorf("got %+v", change.Files)
			}
		})
	}
}
