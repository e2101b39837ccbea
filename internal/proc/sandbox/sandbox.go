// Package sandbox confines the programs that run the agent's code: agents, checks, --setup and commit hooks.
//
// The whole file system is read-only. Rules make some paths writable and hide others, and the rule for the
// longest path wins. The network stays open. Linux uses bubblewrap, and macOS uses sandbox-exec.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Policy says what one run's sandbox allows. Its paths are absolute.
type Policy struct {
	// Tree is the root of the checkout that the run works in. It may be a worktree that is yet to be made.
	Tree string
	// Record is loopty's own folder in the tree. Only a hook may write there, since some stash every edit.
	Record string
	// ReadOnly paths stay so even inside a writable folder, as git's own must.
	ReadOnly []string
	// Writable paths are those that the user named. They win over any other rule for the same path.
	Writable []string
	// State lists where agents keep their state. A folder ends in a slash, and is made if it is missing.
	State []string
	// Logins are those that an agent needs to reach its model.
	Logins []Login
	// TempPrefix starts the names of the run's folders in the system's temporary folder.
	// A command that starts in one of them, such as a throwaway checkout, may change it.
	TempPrefix string
}

// A Box is a sandbox that has been shown to work. It implements proc.Sandbox.
type Box struct {
	program    string   // the path of the system's sandbox program
	policy     Policy   // what it allows
	env        []string // changes every command's environment, as in proc.Cmd
	rules      []rule   // what holds for every command
	named      []rule   // the user's own rules, which have the last word
	temp       string   // the private temporary folder, which lasts until Close
	tempPrefix string   // the path that the run's temporary folders start with

	hasForgeLogin bool // GitHub's login is not among the hidden ones
}

// Open makes a sandbox, and proves that it confines a command. If it does not, the error is a *stage.Stop
// with the cause and the cure.
func Open(ctx context.Context, policy Policy) (*Box, error) {
	// Where no sandbox works, no folder is made for one.
	if err := Test(ctx); err != nil {
		return nil, err
	}

	box, err := newBox(cmp.Or(policy.TempPrefix, defaultTempPrefix))
	if err != nil {
		return nil, err
	}

	hiddenPaths, hiddenVariables := hiddenLogins(policy)
	store, pnpmSettings := pnpmStore(ctx, policy.Tree)
	box.policy = policy
	box.env = slices.Concat(hiddenVariables, pnpmSettings)
	box.hasForgeLogin = !slices.Contains(hiddenVariables, "GH_TOKEN")
	box.rules = slices.Concat(
		rulesFor(writable, provide(slices.Concat(caches(ctx), store, policy.State))...),
		rulesFor(readOnly, policy.ReadOnly...),
		rulesFor(writable, policy.Tree),
		rulesFor(readOnly, policy.Record),
		rulesFor(readOnly, box.program), // It may lie in a cache.
		rulesFor(hidden, hiddenPaths...),
	)
	box.named = rulesFor(writable, policy.Writable...)

	if err := box.prove(ctx); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// Test returns nil if a sandbox would work here. Unlike Open, it makes no folder that lasts.
func Test(ctx context.Context) error {
	box, err := newBox(defaultTempPrefix)
	if err != nil {
		return err
	}
	defer box.Close()
	return box.prove(ctx)
}

const defaultTempPrefix = "loopty-sandbox-"

// newBox returns a sandbox in which only the private temporary folder is writable.
func newBox(tempPrefix string) (*Box, error) {
	name, cure := "bwrap", "install bubblewrap, as with `apt install bubblewrap` or `dnf install bubblewrap`"
	if onMac {
		name, cure = "sandbox-exec", "add /usr/bin to PATH, where macOS keeps it"
	}

	program, err := exec.LookPath(name)
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "the sandbox needs %s, which is not on PATH", name).Hintf("%s", cure)
	}

	temp, err := os.MkdirTemp("", tempPrefix+"tmp-")
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's temporary folder: %w", err)
	}

	box := &Box{program: resolve(program), temp: resolve(temp)}
	box.tempPrefix = filepath.Join(filepath.Dir(box.temp), tempPrefix)
	return box, nil
}

// Close removes the private temporary folder.
func (b *Box) Close() { _ = os.RemoveAll(b.temp) }

// Supervises implements proc.Sandbox.
func (b *Box) Supervises() bool { return !onMac }

// Wrap implements proc.Sandbox.
func (b *Box) Wrap(c proc.Cmd) proc.Cmd { return b.wrap(c, nil) }

func (b *Box) wrap(c proc.Cmd, extra []rule) proc.Cmd {
	// The folder is gone if the system has cleaned up, or if recovery took it for that of a killed run.
	_ = os.Mkdir(b.temp, 0o700)

	// The run's repository or worktree may have been made since the sandbox was, so git's folders are found now.
	rules := slices.Concat(b.rules, gitRules(b.policy.Tree), b.throwawayRules(c.Dir), b.named, extra)
	if c.ReadOnly {
		rules = append(rules, rulesFor(readOnly, b.policy.Tree)...)
	}
	if isHook := len(c.GitDirs) > 0; isHook {
		// A repository can track the record's folder as a link, which could lead anywhere.
		parent, name := filepath.Split(b.policy.Record)
		record := rule{path: filepath.Join(resolve(parent), name), access: writable}
		rules = slices.Concat(rules, []rule{record}, hookRules(c.GitDirs))
	}

	// What the command itself sets comes last, since an agent may log in with a variable that is hidden from the rest.
	c.Env = slices.Concat(b.env, c.Env)
	if onMac {
		return b.inSeatbelt(inForce(rules), c)
	}
	return b.inBubblewrap(inForce(rules), c)
}

// throwawayRules opens the run's temporary checkout that holds dir, if there is one.
func (b *Box) throwawayRules(dir string) []rule {
	top := entryOf(filepath.Dir(b.tempPrefix), resolve(dir))
	if !strings.HasPrefix(top, b.tempPrefix) {
		return nil
	}
	return append(rulesFor(writable, top), gitRules(top)...)
}

// Confine opens a sandbox, and runs every untrusted child in it until lift is called.
func Confine(ctx context.Context, policy Policy) (lift func(), err error) {
	box, err := Open(ctx, policy)
	if err != nil {
		return nil, err
	}

	release := proc.Confine(box)
	return func() {
		release()
		box.Close()
	}, nil
}

// Cure is for a command that failed at one of the sandbox's walls, which no agent could mend.
const Cure = "name the path that it needs with --writable, or turn the sandbox off with --sandbox=false"

// wallWords are what programs say of a path that is read-only, and of Docker's socket and SSH keys that are hidden.
var wallWords = regexp.MustCompile(
	`(?im)^.*(read-only file system|\bEROFS\b|docker\.sock|permission denied \(publickey|host key verification failed).*$`)

// On macOS a refused write has the same words as many other errors.
var macWallWords = regexp.MustCompile(`(?im)^.*operation not permitted.*$`)

// Wall returns the first line of a command's output that points at the sandbox, or "" if none does.
func Wall(output string) string {
	line := wallWords.FindString(output)
	if line == "" && onMac {
		line = macWallWords.FindString(output)
	}
	return text.Line(line, 300)
}

// Named returns the absolute paths that the user named with --writable. A relative one starts from dir.
// One that is missing is refused, since only what exists can be opened.
func Named(paths []string, dir string) ([]string, error) {
	var named []string
	for _, typed := range paths {
		// No shell has expanded a path that comes from a file of settings.
		path := typed
		if home := os.Getenv("HOME"); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
			path = home + path[1:]
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}

		if !text.Exists(path) {
			return nil, stage.Stopf(stage.Usage, "--writable %s: there is no %s", typed, path).
				Hintf("make it first, or correct the path")
		}
		named = append(named, path)
	}
	return named, nil
}

const probeBudget = 30 * time.Second

// probeScript tries to write to the folder $1, which is outside. It then does what honest work needs: it writes to
// the tree $2, and to the temporary folder in the ways that do not all go by TMPDIR. Its last word says that it ran.
const probeScript = `(: >"$1/written") 2>/dev/null
lacks() { echo "$1 inside it"; exit 1; }
test ! -e "$2" || test -w "$2" || lacks "$2 is not writable"

for shell in sh "$(command -v zsh)"; do
	test -z "$shell" || "$shell" -fc 'cat <<END
END' || lacks "here-documents fail in $shell"
done

dir=$(mktemp -d) || lacks "mktemp -d fails"
if perl -MSocket -e 1 2>/dev/null; then
	perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); bind(S, pack_sockaddr_un(shift))' "$dir/socket"
	test -S "$dir/socket" || lacks "no socket can be made"
fi
rm -r "$dir"
echo ` + probeWord

const probeWord = "the probe has run"

// prove runs a command in the sandbox, and looks from outside at what it managed to write.
func (b *Box) prove(ctx context.Context) error {
	outside, err := os.MkdirTemp("", filepath.Base(b.tempPrefix)+"probe-")
	if err != nil {
		return fmt.Errorf("making a folder to test the sandbox: %w", err)
	}
	defer func() { _ = os.RemoveAll(outside) }()

	output := &text.Buffer{Limit: 2000}
	probe := proc.Cmd{
		Args:   append(proc.Shell(probeScript), "sh", outside, b.policy.Tree),
		Dir:    "/",
		Stdout: output,
		Stderr: output,
		Budget: probeBudget,
	}
	result, err := proc.Run(ctx, b.wrap(probe, rulesFor(readOnly, outside)))
	if err != nil {
		return b.refusal(err.Error())
	}
	if result.Canceled {
		return context.Cause(ctx)
	}

	if _, err := os.Stat(filepath.Join(outside, "written")); err == nil {
		return b.refusal("a command inside it wrote a file outside")
	}
	if !strings.Contains(output.String(), probeWord) {
		silence := fmt.Sprintf("%s exited with status %d, and ran nothing", b.program, result.Exit)
		return b.refusal(cmp.Or(strings.TrimSpace(output.String()), silence))
	}
	return nil
}

var namespaceWords = regexp.MustCompile(`(?i)[ug]id map|namespace|operation not permitted|make / slave`)

func (b *Box) refusal(cause string) error {
	cure := fmt.Sprintf("check that %s works here, or run loopty in a container instead", b.program)
	if namespaceWords.MatchString(cause) && !onMac {
		cure = "this system denies bubblewrap its namespaces: on Ubuntu 24.04 and later give " + b.program +
			" an AppArmor profile that allows userns; inside a container, rely on the container"
	}
	return stage.Stopf(stage.Usage, "the sandbox does not work here: %s", text.Line(cause, 400)).Hintf("%s", cure)
}
