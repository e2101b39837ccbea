package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/text"
)

// An access is what a confined command may do with a path and all below it.
type access int

const (
	readOnly access = iota
	writable
	hidden
	// indexOnly is for a checkout's git folder. It is read-only, but git can replace the index in it.
	indexOnly
)

// A rule gives the access to one path, which holds no symbolic link.
type rule struct {
	path   string
	access access
}

func rulesFor(a access, paths ...string) []rule {
	var rules []rule
	for _, path := range paths {
		if filepath.IsAbs(path) {
			rules = append(rules, rule{path: resolve(path), access: a})
		}
	}
	return rules
}

// gitRules close a checkout's history, so that no command can destroy it. Two parts of git's stay open: the index,
// which git restore and git mv replace, and the store to which Git LFS adds a changed file whenever git reads one.
func gitRules(root string) []rule {
	dotGit := filepath.Join(root, ".git")
	if !filepath.IsAbs(dotGit) || !text.Exists(dotGit) {
		return nil
	}

	gitDir := followPointer(dotGit, "gitdir: ", dotGit)
	commonDir := followPointer(filepath.Join(gitDir, "commondir"), "", gitDir)

	return slices.Concat(
		rulesFor(readOnly, dotGit),
		rulesFor(indexOnly, gitDir),
		rulesFor(writable, filepath.Join(commonDir, "lfs")),
	)
}

// followPointer returns the folder that one of a worktree's small files names. A main checkout has no such files,
// and gets the usual folder.
func followPointer(file, prefix, usual string) string {
	content, err := text.ReadFile(file, text.MaxFile)
	if err != nil {
		return usual
	}

	path := strings.TrimPrefix(strings.TrimSpace(content), prefix)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return path
}

// gitSettings are the parts of a git folder that can make git run a command, or that belong to another checkout.
var gitSettings = []string{"hooks", "config", "config.worktree", "commondir", "gitdir", "info", "worktrees", "modules"}

// hookRules open git's folders to a hook, which stages files and may stash them. Of loopty's own state
// there it may change only the index, from which the commit is made.
func hookRules(gitDirs []string) []rule {
	var rules []rule
	for _, dir := range gitDirs {
		rules = append(rules, rulesFor(writable, dir)...)
		for _, part := range gitSettings {
			rules = append(rules, rulesFor(readOnly, filepath.Join(dir, part))...)
		}

		state, _ := os.ReadDir(filepath.Join(dir, "loopty"))
		for _, entry := range state {
			if !strings.HasPrefix(entry.Name(), "index") {
				rules = append(rules, rulesFor(readOnly, filepath.Join(dir, "loopty", entry.Name()))...)
			}
		}
	}
	return rules
}

// inForce returns the rules to apply, each folder before what is inside it. Of two for one path the later counts.
// A path that is missing is left out. So is one that has become a link, which could lead anywhere.
func inForce(rules []rule) []rule {
	latest := map[string]access{}
	for _, r := range rules {
		latest[r.path] = r.access
	}

	var kept []rule
	for path, access := range latest {
		if actual, err := filepath.EvalSymlinks(path); err == nil && actual == path && filepath.IsAbs(path) {
			kept = append(kept, rule{path: path, access: access})
		}
	}
	slices.SortFunc(kept, func(a, b rule) int { return strings.Compare(a.path, b.path) })
	return kept
}

// resolve follows the links in a path, as far as it exists.
func resolve(path string) string {
	path = filepath.Clean(path)
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}

	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolve(parent), filepath.Base(path))
}

// entryOf returns the entry of dir that is path or holds it, or "" if path is not inside dir.
func entryOf(dir, path string) string {
	rest, inside := strings.CutPrefix(path, dir+"/")
	if !inside {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return filepath.Join(dir, name)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

const systemTemp = "/tmp"

// inBubblewrap returns a command that runs c under the rules.
// It mounts the private folder on /tmp, since many programs write there whatever TMPDIR says.
func (b *Box) inBubblewrap(rules []rule, c proc.Cmd) proc.Cmd {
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

// onMac chooses Seatbelt, the sandbox of macOS, over bubblewrap.
// It has never been run there: only the profile that it writes is tested.
const onMac = runtime.GOOS == "darwin"

// In a profile the last rule that matches wins.
//
// No private folder can stand in for the system's temporary ones, so those are open: zsh keeps here-documents
// in /tmp, Apple's tools ignore TMPDIR, and a folder below the usual one leaves no room for a socket's name.
const seatbeltStart = `(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev") (subpath "/private/tmp") (subpath "/private/var/folders"))
(deny appleevent-send)
`

// The keychain cannot be closed, since Claude Code has its login there. The programs that fetch a forge's token
// from it are not run, unless the user gave that login back.
const seatbeltNoForgeLogin = `(deny process-exec (regex #"/(gh|git-credential-(osxkeychain|manager))$"))
`

var seatbeltRules = map[access]string{
	writable:  "(allow file-read* file-write* (subpath %[1]s))\n",
	readOnly:  "(deny file-write* (subpath %[1]s))\n",
	indexOnly: "(deny file-write* (subpath %[1]s))\n(allow file-write* (literal %[2]s) (literal %[3]s))\n",
	hidden:    "(deny file-read* file-write* (subpath %[1]s))\n(deny network-outbound (subpath %[1]s))\n",
}

var seatbeltEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// inSeatbelt returns a command that runs c under the rules.
func (b *Box) inSeatbelt(rules []rule, c proc.Cmd) proc.Cmd {
	var profile strings.Builder
	profile.WriteString(seatbeltStart)
	if !b.hasForgeLogin {
		profile.WriteString(seatbeltNoForgeLogin)
	}

	quote := func(path string) string { return `"` + seatbeltEscapes.Replace(path) + `"` }
	for _, r := range append(rulesFor(writable, os.TempDir()), rules...) {
		index := filepath.Join(r.path, "index")
		fmt.Fprintf(&profile, seatbeltRules[r.access], quote(r.path), quote(index), quote(index+".lock"))
	}

	c.Args = append([]string{b.program, "-p", profile.String()}, c.Args...)
	return c
}
