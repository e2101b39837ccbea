package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/proc"
)

var bubblewrap = tool{
	name:       "bwrap",
	install:    "install bubblewrap, as with `apt install bubblewrap` or `dnf install bubblewrap`",
	supervises: true,
	wrap:       bubblewrapWrap,
}

const systemTemp = "/tmp"

// bubblewrapWrap mounts the private folder on /tmp, since many programs write there whatever TMPDIR says.
func bubblewrapWrap(b *Box, rules []rule, c proc.Cmd) proc.Cmd {
	args := []string{
		b.program,
		"--ro-bind", "/", "/",
		"--dev", "/dev",
		// Other processes cannot be seen or signalled, and root cannot undo the mounts.
		"--unshare-pid", "--proc", "/proc",
		"--cap-drop", "ALL",
		"--bind", b.temp, systemTemp,
	}
	for _, pattern := range accelerators {
		devices, _ := filepath.Glob(pattern)
		for _, device := range devices {
			args = append(args, "--dev-bind-try", device, device)
		}
	}

	var emptied []string
	for _, r := range inForce(append(borrowedFromTemp(rules, c), rules...)) {
		switch {
		case r.access == writable:
			args = append(args, "--bind-try", r.path, r.path)
		case r.access == readOnly:
			args = append(args, "--ro-bind-try", r.path, r.path)
		case r.access == indexOnly:
			args = append(args, scratchGitDir(r.path)...)
			c.Args = slices.Concat([]string{"/bin/sh", "-c", copyIndex, "sh", r.path}, c.Args)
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

	c.Args = slices.Concat(args, []string{"--"}, c.Args)
	c.Env = append(slices.Clone(c.Env), "TMPDIR="+systemTemp, "CLAUDE_CODE_TMPDIR="+systemTemp)
	return c
}

// accelerators are the devices of graphics cards and virtual machines. Without them a program may not fail,
// but run a hundred times slower.
var accelerators = []string{"/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/kvm"}

// scratchGitDir covers a git folder with one that lasts for a single command. git replaces the index by making
// a new file beside it, and in the real folder a new file could also change what loopty's own git does.
// The real folder is mounted inside, read-only, and all but the index leads to that.
func scratchGitDir(dir string) []string {
	args := []string{"--tmpfs", dir, "--ro-bind", dir, filepath.Join(dir, "outside")}

	// A link follows a file that git replaces meanwhile, as it does packed-refs when it tidies up.
	linked := []string{"packed-refs"}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case name == "index", name == "packed-refs", name == "outside", strings.HasSuffix(name, ".lock"):
		case name == "HEAD", isDir(path):
			args = append(args, "--ro-bind-try", path, path)
		default:
			linked = append(linked, name)
		}
	}

	for _, name := range linked {
		args = append(args, "--symlink", filepath.Join("outside", name), filepath.Join(dir, name))
	}
	return args
}

// copyIndex fills in a scratch git folder, and runs the command. git goes by the index's time, so that is kept.
const copyIndex = `cp -p "$1/outside/index" "$1/index" 2>/dev/null; shift; exec "$@"`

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
