package git

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/text"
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

	for key, value := range r.settings(`^hook\..+\.(command|event|enabled)$`) {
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
func (r *Repo) HasCommitHooks() bool { return r.hasHookFor(CommitHooks...) }

// HooksJudge reports whether a hook could refuse a commit.
func (r *Repo) HooksJudge() bool {
	return r.hasHookFor("pre-commit", "prepare-commit-msg", "commit-msg")
}

func (r *Repo) hasHookFor(events ...string) bool {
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

		if err := text.CopyFile(r.full(file), worktree.full(file)); err != nil {
			return fmt.Errorf("copying the hooks into a worktree: %w", err)
		}
	}
	return nil
}

// A hook can run the agent's code, so in a sandbox it is confined. git itself is not, since it needs the logins
// to sign and to push. It is pointed at stand-ins, each of which starts the real hook in the sandbox.

var (
	// readingCommands run no hook, and may be asked where the real ones are.
	readingCommands = []string{
		"config", "rev-parse", "log", "diff-tree", "diff-index", "ls-tree", "ls-files", "cat-file", "for-each-ref",
		"merge-base", "commit-tree", "check-ignore",
	}
	// hookedCommands run the hooks that users rely on. Every other command runs none in a sandbox.
	hookedCommands = []string{"commit", "merge", "push", "checkout", "worktree", "update-ref"}
)

// confineHooks returns the arguments with which a command runs its hooks in the sandbox, if there is one.
func (r *Repo) confineHooks(args []string) (confined []string, done func(), err error) {
	done = func() {}
	command := commandIn(args)
	if !proc.Confining() || slices.Contains(readingCommands, command) {
		return args, done, nil
	}

	if !slices.Contains(hookedCommands, command) {
		return append(r.withoutHooks(), args...), done, nil
	}

	options, dir, err := r.writeStandIns()
	done = func() { _ = os.RemoveAll(dir) }
	if err != nil {
		done()
		return nil, nil, fmt.Errorf("confining git's hooks: %w", err)
	}
	return append(options, args...), done, nil
}

// commandIn returns the first argument that is none of git's own options.
func commandIn(args []string) string {
	for i, arg := range args {
		isSetting := i > 0 && args[i-1] == "-c"
		if !isSetting && !strings.HasPrefix(arg, "-") {
			return arg
		}
	}
	return ""
}

// writeStandIns returns the options that put a stand-in in the place of each hook, and the new folder that holds
// them. That is "" if there is no hook.
func (r *Repo) writeStandIns() (options []string, dir string, err error) {
	out, err := r.run("rev-parse", "--path-format=absolute", "--git-path", "hooks", "--git-dir", "--git-common-dir")
	if err != nil {
		return nil, "", err
	}
	hooksDir, rest, _ := strings.Cut(out, "\n")
	gitDir, commonDir, _ := strings.Cut(rest, "\n")

	files, inSettings := hooksIn(hooksDir), r.SettingsHooks()
	if len(files)+len(inSettings) == 0 {
		return []string{"-c", "core.hooksPath=" + os.DevNull}, "", nil
	}

	// The system's temporary folder may forbid running programs, and git would then skip the hooks.
	state := filepath.Join(gitDir, "loopty")
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, "", err
	}
	dir, err = os.MkdirTemp(state, "hooks-")
	if err != nil {
		return nil, "", err
	}

	// The shell runs a hook that has no #! line, as git would.
	standIns := map[string][]string{}
	options = []string{"-c", "core.hooksPath=" + dir}
	for _, file := range files {
		standIns[filepath.Join(dir, filepath.Base(file))] = append(proc.Shell(`"$0" "$@"`), file)
	}
	for i, hook := range inSettings {
		standIn := filepath.Join(dir, fmt.Sprint("setting-", i))
		standIns[standIn] = append(proc.Shell(hook.Command+` "$@"`), hook.Name)
		options = append(options, "-c", "hook."+hook.Name+".command="+text.Quote(standIn))
	}

	for standIn, args := range standIns {
		script := proc.Script(proc.Cmd{
			Args:      args,
			Dir:       r.Root,
			Env:       []string{"GIT_CONFIG_PARAMETERS", "LOOPTY_GIT_TOKEN"},
			Untrusted: true,
			GitDirs:   []string{commonDir, gitDir},
		})
		if err := proc.WriteProgram(standIn, script); err != nil {
			return nil, dir, err
		}
	}
	return options, dir, nil
}

// hooksIn lists the programs in a folder of hooks, less git's samples.
func hooksIn(dir string) []string {
	entries, _ := os.ReadDir(dir)

	var hooks []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		isProgram := err == nil && !info.IsDir() && info.Mode()&0o111 != 0
		if isProgram && filepath.Ext(path) == "" {
			hooks = append(hooks, path)
		}
	}
	return hooks
}
