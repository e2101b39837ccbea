package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Remote is where branches and claims are shared. With no Name, that is the repository itself.
type Remote struct {
	Repo   *Repo
	Name   string   // a remote's name, or a URL
	Env    []string // variables to set when git talks to it
	Config []string // options to put before those commands
}

// RemoteURL returns a remote's URL as it is configured, or "".
func (r *Repo) RemoteURL(name string) string { return r.ask("config", "--get", "remote."+name+".url") }

// tokenHelper is a credential helper that answers with the token in the environment.
const tokenHelper = `!f() { echo username=x-access-token; echo "password=$LOOPTY_GIT_TOKEN"; }; f`

// LendToken lets git use a token on a site for which the user has no credential helper.
// It travels in the environment, so it is in no URL, argument or file.
func (m *Remote) LendToken(site, token string) {
	if m.Repo.ask("config", "--get-urlmatch", "credential.helper", site) != "" {
		return
	}

	m.Env = append(slices.Clip(m.Env), "LOOPTY_GIT_TOKEN="+token)
	m.Config = []string{"-c", "credential." + site + ".helper=" + tokenHelper}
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

// signsOfOutage are git's words for a failure that may be gone when the command is tried again.
var signsOfOutage = []string{
	"not resolve host", "Failed to connect", "timed out", "returned error: 5", "returned error: 429",
	"Connection re", "unreachable", "early EOF", "cannot lock ref",
}

// talk runs a command that reaches the remote, and tells an outage from a refusal.
func (m Remote) talk(ctx context.Context, args ...string) error {
	c := call{ctx: ctx, env: append([]string{"LC_ALL=C"}, m.Env...), budget: networkBudget}
	_, err := m.Repo.exec(c, slices.Concat(m.Config, args)...)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	words := gitSaid(err)
	if words == "" {
		return err
	}

	if mentions(words, signsOfOutage) {
		return stage.Stopf(stage.Unavailable, "git %s: %s", args[0], words).Hintf("try later")
	}
	return stage.Stopf(stage.Git, "git %s: %s", args[0], words).
		Hintf("check that `git %s %s` works here without a prompt", args[0], m.Name)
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

	args := []string{
		"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules",
		"--", m.Name,
	}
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
type Note struct {
	Commit  string
	Message string
}

// Notes returns the fetched ref, or all those below it.
func (m Remote) Notes(ref string) ([]Note, error) {
	out, err := m.Repo.run("for-each-ref", "--format=%(objectname) %(contents)%00", m.seen(ref))
	if err != nil {
		return nil, err
	}

	var notes []Note
	for _, record := range splitNUL(out) {
		commit, message, _ := strings.Cut(strings.TrimSpace(record), " ")
		notes = append(notes, Note{Commit: commit, Message: message})
	}
	return notes, nil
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
		err = m.talk(ctx, "push", "--quiet", "--no-verify", "--no-follow-tags", "--force-with-lease="+ref+":"+old,
			"--", m.Name, next+":"+ref)
	case next == "":
		_, err = m.Repo.run("update-ref", "-d", ref, old)
	default:
		_, err = m.Repo.run("update-ref", ref, next, old)
	}
	if err == nil {
		return true, nil
	}

	// The push may have lost a race, or have taken effect with its answer lost.
	if m.Fetch(ctx, ref) != nil {
		return false, err
	}

	if tip := m.Tip(ref); tip != old {
		return tip == next, nil
	}
	return false, err
}

// RemoteURLs returns the URL of every remote, as it is configured.
func (r *Repo) RemoteURLs() []string {
	var urls []string
	for _, address := range r.settings(`^remote\..*\.(push)?url$`) {
		urls = append(urls, address)
	}
	return urls
}
