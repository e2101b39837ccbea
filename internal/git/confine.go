package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// A hook can run the agent's code, so under --sandbox it is confined. git itself is not, since it needs the logins
// to sign and to push. It is pointed at a folder of stand-ins, each of which starts the real hook in the sandbox.

var (
	// readingCommands run no hook, and may be asked where the real ones are.
	readingCommands = []string{"config", "rev-parse"}
	// hookedCommands run the hooks that users rely on. Every other command runs none under --sandbox.
	hookedCommands = []string{"commit", "merge", "push", "checkout", "worktree", "update-ref"}
)

// confineHooks returns the arguments with which a command runs its hooks in the sandbox, if there is one.
func (r *Repo) confineHooks(args []string) (confined []string, done func(), err error) {
	done = func() {}
	command := commandIn(args)
	if !proc.Confining() || slices.Contains(readingCommands, command) {
		return args, done, nil
	}

	standIns := os.DevNull
	if slices.Contains(hookedCommands, command) {
		standIns, err = r.writeStandIns()
		if err != nil {
			return nil, nil, fmt.Errorf("confining git's hooks: %w", err)
		}
	}
	if standIns != os.DevNull {
		done = func() { _ = os.RemoveAll(standIns) }
	}
	return append([]string{"-c", "core.hooksPath=" + standIns}, args...), done, nil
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

// writeStandIns returns a new folder with a stand-in for each hook, or the null device if there is no hook.
func (r *Repo) writeStandIns() (string, error) {
	out, err := r.run("rev-parse", "--path-format=absolute", "--git-path", "hooks", "--git-dir", "--git-common-dir")
	if err != nil {
		return "", err
	}
	hooksDir, rest, _ := strings.Cut(out, "\n")
	gitDir, commonDir, _ := strings.Cut(rest, "\n")

	hooks := hooksIn(hooksDir)
	if len(hooks) == 0 {
		return os.DevNull, nil
	}

	// The system's temporary folder may forbid running programs, and git would then skip the hooks.
	state := filepath.Join(gitDir, "loopty")
	if err := os.MkdirAll(state, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(state, "hooks-")
	if err != nil {
		return "", err
	}

	for _, hook := range hooks {
		script := proc.Script(proc.Cmd{
			// The shell runs a hook that has no #! line, as git would.
			Args:      append(proc.Shell(`"$0" "$@"`), hook),
			Dir:       r.Root,
			Env:       []string{"GIT_CONFIG_PARAMETERS", "LOOPTY_GIT_TOKEN"},
			Untrusted: true,
			GitDirs:   []string{commonDir, gitDir},
		})
		if err := proc.WriteProgram(filepath.Join(dir, filepath.Base(hook)), script); err != nil {
			_ = os.RemoveAll(dir)
			return "", err
		}
	}
	return dir, nil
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

// CheckHooksCanBeConfined refuses the hooks that newer versions of git take from their settings,
// for which a folder has no stand-in.
func (r *Repo) CheckHooksCanBeConfined() error {
	names := strings.Fields(r.ask("config", "--name-only", "--get-regexp", `^hook\..*\.command$`))
	if len(names) == 0 {
		return nil
	}
	return stage.Stopf(stage.Usage, "--sandbox cannot confine a hook that is in git's settings: %s", names[0]).
		Hintf("make it a file in the folder of hooks, or drop --sandbox")
}
