package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Remote is where branches and claims are shared. With no Name, that is the repository itself.
type Remote struct {
	Repo *Repo
	// Name is a remote's name or a URL. Env and Config are added when git talks to it.
	Name        string
	Env, Config []string
}

// RemoteURL returns a remote's URL as it is configured, or "".
func (r *Repo) RemoteURL(name string) string {
	out, _ := r.run("config", "--get", "remote."+name+".url")
	return out
}

// LendToken lets git use a token on a site for which the user has no credential helper.
// It travels in the environment, so it is in no URL, argument or file.
func (m *Remote) LendToken(site, token string) {
	if helper, _ := m.Repo.run("config", "--get-urlmatch", "credential.helper", site); helper == "" {
		m.Env = append(slices.Clip(m.Env), "LOOPTY_GIT_TOKEN="+token)
		m.Config = []string{"-c", "credential." + site + `.helper=!f() { echo username=x-access-token; echo "password=$LOOPTY_GIT_TOKEN"; }; f`}
	}
}

// Alone runs f while no other process of this clone is within Alone, since git's own locks fail instead of waiting.
func (r *Repo) Alone(ctx context.Context, f func() error) error {
	dir := filepath.Join(r.CommonDir, "loopty")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "git.lock"))
	defer func() { _ = lock.Close() }()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	return f()
}

func (m Remote) talk(ctx context.Context, args ...string) error {
	_, err := m.Repo.exec(call{ctx: ctx, env: append([]string{"LC_ALL=C"}, m.Env...), budget: 30 * time.Minute}, slices.Concat(m.Config, args)...)
	stop, ok := errors.AsType[*stage.Stop](err)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !ok || stop.Reason != stage.Git {
		return err
	}
	_, words, _ := strings.Cut(stop.Message, ": ")
	for _, sign := range []string{"not resolve host", "Failed to connect", "timed out", "returned error: 5", "returned error: 429", "Connection re", "unreachable", "early EOF", "cannot lock ref"} {
		if strings.Contains(words, sign) {
			return stage.Stopf(stage.Unavailable, "git %s: %s", args[0], words).Hintf("try later")
		}
	}
	return stage.Stopf(stage.Git, "git %s: %s", args[0], words).Hintf("check that `git %s %s` works here without a prompt", args[0], m.Name)
}

// seen is where the remote's ref is copied to.
func (m Remote) seen(ref string) string {
	if m.Name == "" {
		return ref
	}
	return "refs/loopty-seen/" + text.Hash(m.Name) + strings.TrimPrefix(ref, "refs")
}

// Fetch copies the refs that begin with each prefix, for Tip and Messages. None need exist.
func (m Remote) Fetch(ctx context.Context, prefixes ...string) error {
	if m.Name == "" {
		return nil
	}
	args := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--", m.Name}
	for _, prefix := range prefixes {
		args = append(args, "+"+prefix+"*:"+m.seen(prefix)+"*")
	}
	return m.Repo.Alone(ctx, func() error { return m.talk(ctx, args...) })
}

// Tip returns the commit that ref had at the last Fetch, or "".
func (m Remote) Tip(ref string) string { return m.Repo.Resolve(m.seen(ref)) }

// Latest fetches one branch and returns its commit, or "".
func (m Remote) Latest(ctx context.Context, branch string) (string, error) {
	if err := m.Fetch(ctx, "refs/heads/"+branch); err != nil {
		return "", err
	}
	return m.Tip("refs/heads/" + branch), nil
}

// A Note is a commit that is there for its message.
type Note struct{ Commit, Message string }

// Notes returns the fetched ref, or all those below it.
func (m Remote) Notes(ref string) ([]Note, error) {
	out, err := m.Repo.run("for-each-ref", "--format=%(objectname) %(contents)%00", m.seen(ref))
	var notes []Note
	for _, record := range splitNUL(out) {
		commit, message, _ := strings.Cut(strings.TrimSpace(record), " ")
		notes = append(notes, Note{commit, message})
	}
	return notes, err
}

// Push moves a branch forward, through the user's pre-push hook.
func (m Remote) Push(ctx context.Context, commit, branch string) error {
	if m.Name == "" {
		return nil
	}
	return m.talk(ctx, "push", "--quiet", "--no-follow-tags", "--", m.Name, commit+":refs/heads/"+branch)
}

// Swap moves ref from old to next in one step, and reports false if it was not at old. "" is no ref.
// It is for claims and deletions, which carry no code for a hook to judge.
func (m Remote) Swap(ctx context.Context, ref, old, next string) (bool, error) {
	var err error
	switch {
	case m.Name != "":
		err = m.talk(ctx, "push", "--quiet", "--no-verify", "--no-follow-tags", "--force-with-lease="+ref+":"+old, "--", m.Name, next+":"+ref)
	case next == "":
		_, err = m.Repo.run("update-ref", "-d", ref, old)
	default:
		_, err = m.Repo.run("update-ref", ref, next, old)
	}
	if err == nil {
		return true, nil
	}
	// The push may have lost a race, or have taken effect with its answer lost.
	if m.Fetch(ctx, ref) == nil {
		if tip := m.Tip(ref); tip != old {
			return tip == next, nil
		}
	}
	return false, err
}

// Advance moves a local branch forward, and its files too where it is checked out.
// git refuses if that would overwrite uncommitted work.
func (r *Repo) Advance(branch, old, next string) error {
	out, err := r.run("for-each-ref", "--format=%(worktreepath)", "refs/heads/"+branch)
	if dir := strings.TrimSpace(out); err == nil && dir != "" {
		_, err = (&Repo{Root: dir}).run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", next)
	} else if err == nil {
		_, err = r.run("update-ref", "-m", "loopty: merge", "refs/heads/"+branch, next, old)
	}
	return err
}

// Join makes a commit of head's files with the given parents, signed if the user's commits are.
func (r *Repo) Join(head, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", head + "^{tree}"}
	if sign, _ := r.run("config", "--type=bool", "commit.gpgSign"); sign == "true" {
		args = append(args, "-S")
	}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return r.exec(call{stdin: message + "\n"}, args...)
}

// Follow moves the branch and its files to a commit. git refuses if that would lose an edit.
func (r *Repo) Follow(commit string) error {
	_, err := r.run("reset", "--quiet", "--keep", commit)
	return err
}

// BeginMerge merges a commit into the files without committing, and returns the paths in conflict.
func (r *Repo) BeginMerge(commit string) ([]string, error) {
	_, err := r.run("merge", "--quiet", "--no-ff", "--no-commit", "--no-autostash", commit)
	if err != nil {
		if out, _ := r.run("diff", "-z", "--name-only", "--diff-filter=U"); out != "" {
			return splitNUL(out), nil
		}
	}
	return nil, err
}

// AbortMerge takes back BeginMerge.
func (r *Repo) AbortMerge() error {
	if r.Unfinished() != "merge" {
		return nil
	}
	_, err := r.run("merge", "--abort")
	return err
}

// CommitPaths commits the paths, or with none a merge that was begun, through the hooks.
func (r *Repo) CommitPaths(ctx context.Context, message string, paths ...string) error {
	_, err := r.exec(call{ctx: ctx, stdin: message, env: []string{"GIT_LITERAL_PATHSPECS=1"}}, append([]string{"commit", "--quiet", "--file=-", "--"}, paths...)...)
	return err
}

// Edited reports whether a tracked file outside .loopty/ differs from HEAD.
func (r *Repo) Edited() bool { return !r.ok("diff", "--quiet", "HEAD", "--", ":(exclude).loopty") }

// DropWorktree removes a worktree and its branch, if they are there, having pinned the branch at keep.
func (r *Repo) DropWorktree(dir, branch, keep string) error {
	if head := r.Resolve("refs/heads/" + branch); head != "" {
		if _, err := r.run("update-ref", "--create-reflog", keep, head); err != nil {
			return err
		}
	}
	if _, err := r.run("worktree", "remove", "--force", "--force", dir); err != nil {
		if _, statErr := os.Stat(filepath.Join(dir, ".git")); statErr == nil {
			return err
		}
	}
	if !r.HasBranch(branch) {
		return nil
	}
	_, err := r.run("branch", "--quiet", "-D", "--", branch)
	return err
}

// Incoming returns the files below dir that tip has changed since it parted from HEAD. nil is deleted.
func (r *Repo) Incoming(tip, dir string) (map[string][]byte, error) {
	from, err := r.MergeBase("HEAD", tip)
	if err != nil {
		from = "HEAD" // A shallow clone may not reach back that far.
	}
	out, err := r.run("diff-tree", "-r", "-z", "--no-renames", from, tip, "--", dir)
	files := map[string][]byte{}
	var paths, blobs []string
	for pair := range slices.Chunk(splitNUL(out), 2) {
		// The fields are two modes, two blobs and a letter.
		if fields := strings.Fields(pair[0]); strings.HasPrefix(fields[1], "100") {
			paths, blobs = append(paths, pair[1]), append(blobs, fields[3])
		} else {
			files[pair[1]] = nil
		}
	}
	if err != nil || len(blobs) == 0 {
		return files, err
	}
	out, err = r.exec(call{stdin: strings.Join(blobs, "\n") + "\n"}, "cat-file", "--batch=%(objectsize)")
	for _, path := range paths {
		line, rest, _ := strings.Cut(out, "\n")
		size, sizeErr := strconv.Atoi(line)
		if sizeErr != nil || size > len(rest) {
			return nil, errors.Join(err, fmt.Errorf("git cat-file: cannot read %s", path))
		}
		files[path], out = []byte(rest[:size]), strings.TrimPrefix(rest[size:], "\n")
	}
	return files, nil
}

// Born returns when each file below dir was first committed. Commits of one second keep their order.
func (r *Repo) Born(dir string, tips ...string) (map[string]time.Time, error) {
	out, err := r.run(slices.Concat([]string{"log", "-z", "--reverse", "--no-renames", "--no-show-signature", "--diff-filter=A", "--name-only", "--format=/%at"}, tips, []string{"--", dir})...)
	born := map[string]time.Time{}
	var when time.Time
	for i, field := range splitNUL(out) {
		field = strings.TrimPrefix(field, "\n")
		if stamp, ok := strings.CutPrefix(field, "/"); ok {
			seconds, _ := strconv.ParseInt(stamp, 10, 64)
			when = time.Unix(seconds, int64(i))
		} else if _, known := born[field]; !known {
			born[field] = when
		}
	}
	return born, err
}
