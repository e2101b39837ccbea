package sandbox

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/proc"
)

var bubblewrap = tool{
	name:       "bwrap",
	install:    "install bubblewrap, as with `apt install bubblewrap` or `dnf install bubblewrap`",
	supervises: true,
	command:    bubblewrapCommand,
}

const systemTemp = "/tmp"

// bubblewrapCommand mounts the private folder on /tmp, since many programs write there whatever TMPDIR says.
func bubblewrapCommand(rules []rule, temp string, c proc.Cmd) (args []string, tempInside string) {
	args = []string{
		"--ro-bind", "/", "/",
		"--dev", "/dev",
		// Other processes cannot be seen or signalled, and root cannot undo the mounts.
		"--unshare-pid", "--proc", "/proc",
		"--cap-drop", "ALL",
		"--bind", temp, systemTemp,
	}

	var emptied []string
	for _, r := range inForce(append(borrowedFromTemp(rules, c), rules...)) {
		switch {
		case r.access == writable:
			args = append(args, "--bind-try", r.path, r.path)
		case r.access == readOnly:
			args = append(args, "--ro-bind-try", r.path, r.path)
		case isDir(r.path):
			args = append(args, "--tmpfs", r.path)
			emptied = append(emptied, r.path)
		default:
			args = append(args, "--dev-bind", os.DevNull, r.path)
		}
	}

	// An emptied folder is closed last, when the paths that are allowed inside it have been mounted.
	for _, dir := range emptied {
		args = append(args, "--remount-ro", dir)
	}
	return append(args, "--"), systemTemp
}

var tempEntry = regexp.MustCompile(`/tmp/[^/\s:;'"]+`)

// borrowedFromTemp keeps in sight the entries of the real /tmp that a command has a use for: those that hold
// the path of a rule, or that its folder, arguments or variables name.
func borrowedFromTemp(rules []rule, c proc.Cmd) []rule {
	named := slices.Concat([]string{c.Dir}, c.Args, c.Env, os.Environ())
	entries := tempEntry.FindAllString(strings.Join(named, "\n"), -1)
	for _, r := range rules {
		entries = append(entries, entryOf(systemTemp, r.path))
	}

	// tmux keeps its socket there, and would run any command outside the sandbox.
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		return entry == "" || strings.HasPrefix(entry, "/tmp/tmux-") || strings.HasPrefix(entry, "/tmp/.")
	})

	var borrowed []rule
	for _, entry := range entries {
		borrowed = append(borrowed, rule{path: entry, access: readOnly})
	}
	return borrowed
}
