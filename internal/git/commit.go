package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Commit is one to be made on top of HEAD, which must be at Parent.
type Commit struct {
	Tree, Parent, Message string
	// Merge is a second parent.
	Merge string
	// Exact allows the hooks no change to the tree. They may never add a hidden path.
	Exact bool
	// Budget limits the hooks.
	Budget time.Duration
}

// A Refusal is a commit that failed where hooks are installed. It holds what they printed.
type Refusal struct{ Output string }

func (r *Refusal) Error() string { return r.Output }

// Made is a commit that is on the branch. Where hooks ran, Tree and the working files may have changed.
type Made struct {
	Commit, Tree string
	Hooked       bool
}

// Commit makes the commit through the repository's hooks and signing. ctx ends a hook.
func (x *Index) Commit(ctx context.Context, c Commit) (Made, error) {
	hooked, signed := x.ceremony()
	made := Made{Tree: c.Tree, Hooked: hooked}
	if !hooked && !signed && c.Merge == "" {
		// `git commit` would scan every file again, and here it would do nothing else.
		var failed error
		_, err := x.exec(call{later: func() string {
			if made.Commit, failed = x.commitTree(nil, c.Tree, c.Message, c.Parent); failed != nil {
				return ""
			}
			return fmt.Sprintf("update HEAD %s %s\n", made.Commit, cmp.Or(c.Parent, `""`))
		}}, "update-ref", "-m", "commit: "+text.FirstLine(c.Message), "--stdin")
		return made, cmp.Or(failed, err)
	}
	if err := x.Load(c.Tree); err != nil {
		return made, err
	}
	if c.Merge != "" {
		if err := os.WriteFile(filepath.Join(x.GitDir, "MERGE_HEAD"), []byte(c.Merge+"\n"), 0o666); err != nil {
			return made, err
		}
	}
	x.tree = ""
	_, err := x.exec(call{ctx: ctx, env: []string{"GIT_INDEX_FILE=" + x.file}, stdin: c.Message, budget: c.Budget},
		"commit", "--quiet", "--cleanup=whitespace", "--file=-")
	// A post-commit hook that fails or hangs does not take the commit back.
	if made.Commit, _ = x.Head(); made.Commit != c.Parent {
		return x.withoutStrays(made, c)
	}
	if stop, ok := errors.AsType[*stage.Stop](err); ok && hooked && stop.Reason == stage.Git && ctx.Err() == nil {
		err = &Refusal{strings.TrimPrefix(stop.Message, "git commit: ")}
	}
	return made, err
}

// withoutStrays amends a commit into which a hook, with `git add -A` perhaps, has swept files that may not land.
func (x *Index) withoutStrays(made Made, c Commit) (_ Made, err error) {
	if made.Tree, err = x.TreeOf(made.Commit); err != nil || made.Tree == c.Tree {
		return made, err
	}
	out, err := x.run("diff-tree", "-r", "-z", "--name-only", c.Tree, made.Tree)
	strays := slices.DeleteFunc(splitNUL(out), func(path string) bool { return !c.Exact && !x.Hidden(path) })
	if err != nil || len(strays) == 0 {
		return made, err
	}
	if made.Tree, err = x.Graft(made.Tree, c.Tree, strays); err != nil {
		return made, err
	}
	// The hooks have had their say, and would only sweep the files in again.
	_, err = x.git("", "-c", "core.hooksPath="+os.DevNull, "commit", "--quiet", "--amend", "--no-edit", "--allow-empty")
	made.Commit, _ = x.Head()
	return made, err
}

// hookCache holds two settings until the repository's configuration changes.
type hookCache struct {
	configured time.Time
	dir        string
	signed     bool
}

// ceremony reports whether a commit hook is installed, and whether commits may be signed.
func (x *Index) ceremony() (hooked, signed bool) {
	if info, err := os.Stat(filepath.Join(x.CommonDir, "config")); err != nil || !info.ModTime().Equal(x.hooks.configured) {
		// Newer versions of git take hooks from the configuration too.
		set, _ := x.run("config", "--get-regexp", `^(core\.hookspath|commit\.gpgsign|hook\..*)$`)
		dir, dirErr := filepath.Join(x.CommonDir, "hooks"), error(nil)
		if strings.Contains(set, "core.hookspath") {
			dir, dirErr = x.run("rev-parse", "--path-format=absolute", "--git-path", "hooks")
		}
		if err != nil || dirErr != nil || strings.Contains("\n"+set, "\nhook.") {
			return true, true
		}
		x.hooks = hookCache{info.ModTime(), dir, strings.Contains(set, "commit.gpgsign")}
	}
	return slices.ContainsFunc([]string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}, func(name string) bool {
		info, err := os.Stat(filepath.Join(x.hooks.dir, name))
		return err == nil && info.Mode()&0o111 != 0
	}), x.hooks.signed
}

func (r *Repo) commitTree(env []string, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for i, parent := range parents {
		if parent != "" && !slices.Contains(parents[:i], parent) {
			args = append(args, "-p", parent)
		}
	}
	return r.exec(call{env: env, stdin: message}, args...)
}

// Snapshot wraps a tree in a commit that is on no branch. It needs no identity of the user's.
func (r *Repo) Snapshot(tree, message string, parents ...string) (string, error) {
	return r.commitTree([]string{"GIT_AUTHOR_NAME=loopty", "GIT_AUTHOR_EMAIL=loopty@localhost",
		"GIT_COMMITTER_NAME=loopty", "GIT_COMMITTER_EMAIL=loopty@localhost"}, tree, message+"\n", parents...)
}

// Pin keeps a tree for good under ref, or under ref-2 and so on if that is taken, and returns the ref.
func (r *Repo) Pin(ref, tree, message string, parents ...string) (string, error) {
	commit, err := r.Snapshot(tree, message, parents...)
	if err != nil {
		return "", err
	}
	for n, name := 2, ref; ; n, name = n+1, fmt.Sprintf("%s-%d", ref, n) {
		_, err := r.run("update-ref", name, commit, "")
		if err == nil || r.Resolve(name) == commit {
			return name, nil
		}
		if r.Resolve(name) == "" {
			return "", err
		}
	}
}

// Fingerprint names a tree's contents outside .loopty/.
func (r *Repo) Fingerprint(tree string) (string, error) {
	out, err := r.run("ls-tree", "-r", "-z", tree)
	return text.Hash(joinNUL(slices.DeleteFunc(splitNUL(out), func(line string) bool {
		_, path, _ := strings.Cut(line, "\t")
		return IsOurs(path)
	}))), err
}
