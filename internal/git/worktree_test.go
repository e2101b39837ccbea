package git

import (
	"path/filepath"
	"testing"
)

func TestNewCheckoutsHaveTheHooksAndSubmodules(t *testing.T) {
	f := newFixture(t, withSubmodule)
	f.sh(`mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; printf '#!/bin/sh\necho No; exit 1' >.husky/_/pre-commit
		chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_; rm -rf ../lib`)

	get(f.repo.AddWorktree(f.repo.full("../tree"), "side", ""))
	f.ok(f.repo.Clone(f.repo.full("../clone"), f.sh("git rev-parse HEAD")))
	for _, dir := range []string{"tree", "clone"} {
		f.shows("cd ../"+dir+"; cat lib/l; git status --porcelain; git commit -qm x --allow-empty || true", "1 No")
	}

	f.sh("git -C ../tree/lib commit -qm Inside --allow-empty")
	f.ok(f.repo.DropWorktree(f.repo.full("../tree"), "side", "refs/loopty/side"))
	f.shows("ls ..; git -C lib log -1 --format=%s --glob=refs/loopty", "clone repo Inside")
}

func TestMergeTakesItsSubmodulesAlong(t *testing.T) {
	f := newFixture(t, withSubmodule)
	tree := get(f.repo.AddWorktree(f.repo.full("../tree"), "side", ""))
	f.sh("cd ../lib; echo 2 >l; git commit -qam Two; cd ../repo; git submodule update -q --remote; git commit -qam Up")

	get(tree.BeginMerge("main"))
	f.shows("cat ../tree/lib/l", "2")
	f.ok(tree.AbortMerge())
	f.shows("cat ../tree/lib/l", "1")
	f.ok(tree.Follow("main"))
	f.shows("cd ../tree; cat lib/l; git status --porcelain", "2")
}

func TestWorktreeFollowsARepositoryThatMoves(t *testing.T) {
	for name, c := range map[string]struct{ dir, script, newDir, carried string }{
		"moved with it":     {dir: "repo/w", script: "mv repo new", newDir: "new/w", carried: "?? work"},
		"copied with it":    {dir: "repo/w", script: "cp -R repo new", newDir: "new/w", carried: "?? work"},
		"moved without it":  {dir: "w", script: "mv repo new", newDir: "w", carried: "?? work"},
		"copied without it": {dir: "w", script: "cp -R repo new", newDir: "w2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			original, top := f.repo, filepath.Dir(f.repo.Root)
			get(original.AddWorktree(filepath.Join(top, c.dir), "side", ""))

			f.repo = at(top)
			f.sh("echo x >" + c.dir + "/work; " + c.script)
			repo := get(Open(filepath.Join(top, "new")))
			tree := get(repo.AddWorktree(filepath.Join(top, c.newDir), "side", ""))

			f.shows("git -C "+c.newDir+" status --porcelain", c.carried)
			if tree.CommonDir != repo.CommonDir || repo.WorktreeOf("side") != tree.Root {
				t.Errorf("the worktree belongs to %s", tree.CommonDir)
			}
			if exists(original.Root) && original.WorktreeOf("side") != filepath.Join(top, c.dir) {
				t.Error("the original has lost its worktree")
			}
		})
	}
}

func TestHalfMadeWorktreeIsMadeAgain(t *testing.T) {
	f := newFixture(t, "")
	f.sh("git worktree add -q --lock --no-checkout -b side ../tree; touch .git/worktrees/tree/index.lock ../tree/a")

	get(f.repo.AddWorktree(f.repo.full("../tree"), "side", ""))
	f.shows("cd ../tree; cat a b; git status --porcelain", "a b")
}

func TestRevertedInASparsePartialClone(t *testing.T) {
	f := newFixture(t, "mkdir out; echo far >out/o; git config uploadpack.allowFilter true")
	f.sh(`git clone -q --sparse --filter=blob:none "file://$PWD" ../part; cd ../part
		git config clone.defaultRemoteName up; echo 2 >a; git commit -qam Two`)
	f.repo = get(Open(f.repo.full("../part")))

	head, base := f.sh("git rev-parse HEAD"), f.sh("git rev-parse HEAD~")
	tree, _, err := f.repo.Reverted(f.repo.full("../scratch"), head, base, head)
	f.ok(err)
	f.shows("git rev-parse HEAD~^{tree}", tree)

	f.sh("git config --worktree core.sparseCheckout false")
	f.ok(f.repo.Clone(f.repo.full("../clone"), head))
	f.shows("cat ../clone/out/o; git -C ../clone remote", "far origin")
}

func TestCloneHasTheRemotesAndFilters(t *testing.T) {
	f := newFixture(t, "")
	f.sh(`git clone -q --bare . ../up.git; git remote add origin ../up.git; git fetch -q origin
		git remote add fork git@example.test:me/x.git; git remote set-url --push fork https://example.test/x
		git config filter.loud.smudge 'tr a-z A-Z'; git config filter.loud.clean 'tr A-Z a-z'
		mkdir -p .git/info; echo 'word filter=loud' >.git/info/attributes
		echo HELLO >word; git add word; git commit -qm Word`)

	f.ok(f.repo.Clone(f.repo.full("../deep/clone"), f.sh("git rev-parse HEAD")))

	f.shows("cd ../deep/clone; cat word; git show HEAD:word; git diff --name-only origin/main", "HELLO hello word")
	f.shows("cd ../deep/clone; git fetch -q origin && git remote get-url fork && git remote get-url --push fork",
		"git@example.test:me/x.git https://example.test/x")
}
