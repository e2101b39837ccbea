package git

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CommitHooks names the hooks that run when a commit is made.
var CommitHooks = []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}

// A SettingsHook is a hook that is defined in git's settings, as newer versions of git allow.
type SettingsHook struct {
	Name    string
	Command string   // a line of shell
	Events  []string // when it runs, such as pre-commit
}

// SettingsHooks returns the hooks in git's settings that are not disabled, in order of name.
func (r *Repo) SettingsHooks() []SettingsHook {
	hooks := map[string]SettingsHook{}
	disabled := map[string]bool{}

	for _, setting := range splitNUL(r.ask("config", "-z", "--get-regexp", `^hook\..+\.(command|event|enabled)$`)) {
		key, value, _ := strings.Cut(setting, "\n")
		dot := strings.LastIndexByte(key, '.')
		name := key[len("hook."):dot]

		hook := hooks[name]
		hook.Name = name
		switch field := key[dot+1:]; {
		case field == "command":
			hook.Command = value
		case field == "enabled":
			disabled[name] = !r.enabled(key)
		case value == "":
			hook.Events = nil // An empty event cancels those before it.
		default:
			hook.Events = append(hook.Events, value)
		}
		hooks[name] = hook
	}

	var active []SettingsHook
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		if hook := hooks[name]; hook.Command != "" && len(hook.Events) > 0 && !disabled[name] {
			active = append(active, hook)
		}
	}
	return active
}

// HasCommitHooks reports whether a hook runs when a commit is made.
func (r *Repo) HasCommitHooks() bool { return r.hasHookFor(CommitHooks) }

// HooksJudge reports whether a hook could refuse a commit.
func (r *Repo) HooksJudge() bool {
	return r.hasHookFor([]string{"pre-commit", "prepare-commit-msg", "commit-msg"})
}

func (r *Repo) hasHookFor(events []string) bool {
	var hooked []string
	for _, file := range hooksIn(r.HooksDir()) {
		hooked = append(hooked, filepath.Base(file))
	}
	for _, hook := range r.SettingsHooks() {
		hooked = append(hooked, hook.Events...)
	}
	return slices.ContainsFunc(hooked, func(event string) bool { return slices.Contains(events, event) })
}

// withoutHooks returns the options under which git runs no hook of either kind.
func (r *Repo) withoutHooks() []string {
	options := []string{"-c", "core.hooksPath=" + os.DevNull}
	for _, hook := range r.SettingsHooks() {
		options = append(options, "-c", "hook."+hook.Name+".enabled=false")
	}
	return options
}

// HooksDir returns the folder in which git looks for this working tree's hooks.
func (r *Repo) HooksDir() string {
	return r.ask("rev-parse", "--path-format=absolute", "--git-path", "hooks")
}

// copyHooks gives a worktree the untracked files of a hooks folder that is named relative to the checkout.
// husky keeps its hooks in such a folder, and has git ignore it.
func (r *Repo) copyHooks(worktree *Repo) error {
	dir := r.ask("config", "--type=path", "core.hooksPath")
	if !filepath.IsLocal(dir) {
		return nil
	}

	out, err := r.run("--literal-pathspecs", "ls-files", "-z", "--others", "--", dir)
	if err != nil {
		return err
	}

	for _, file := range splitNUL(out) {
		if exists(worktree.full(file)) || !r.HoldsFile(file) {
			continue
		}

		if err := os.MkdirAll(filepath.Dir(worktree.full(file)), 0o777); err != nil {
			return fmt.Errorf("copying the hooks into a worktree: %w", err)
		}
		if err := copyFile(r.full(file), worktree.full(file)); err != nil {
			return fmt.Errorf("copying the hooks into a worktree: %w", err)
		}
	}
	return nil
}

// A hookTrace is what became of the hooks of one `git commit`.
type hookTrace struct {
	failed    string // the hook that failed or never ended, or ""
	committed bool   // git got as far as the post-commit hook
}

// readHookTrace reads the trace of a `git commit`, which says nothing itself of the hook that stopped it.
// One event can have several hooks, and git runs them all even after one has failed.
func readHookTrace(file string) hookTrace {
	var trace hookTrace
	session := ""
	notPassed := map[int]string{}

	for event := range readTrace(file) {
		// The first event is the commit's own. The gits that its hooks run write here too.
		if session == "" {
			session = event.Session
		}

		switch {
		case event.Session != session:
		case event.Event == "child_start" && slices.Contains(CommitHooks, event.Hook):
			notPassed[event.Child] = event.Hook
			trace.committed = event.Hook == "post-commit"
		case event.Event == "child_exit" && event.Code == 0:
			delete(notPassed, event.Child)
		}
	}

	// git goes on to no other event after a refusal, so all of these are of one.
	for _, hook := range notPassed {
		trace.failed = hook
	}
	return trace
}
