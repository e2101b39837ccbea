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
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"loopty/internal/proc"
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
	tool       tool     // the system's sandbox program
	program    string   // where that is
	policy     Policy   // what it allows
	env        []string // changes every command's environment, as in proc.Cmd
	rules      []rule   // what holds for every command
	named      []rule   // the user's own rules, which have the last word
	temp       string   // the private temporary folder, which lasts until Close
	tempPrefix string   // the path that the run's temporary folders start with

	hasForgeLogin bool // GitHub's login is not among the hidden ones
}

// A tool is the part of a sandbox that differs from one system to the next.
type tool struct {
	name       string // its program
	install    string // the cure if that is missing
	supervises bool   // as in proc.Sandbox
	// wrap returns a command that runs c under the rules.
	wrap func(b *Box, rules []rule, c proc.Cmd) proc.Cmd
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
	box := &Box{tool: bubblewrap}
	if runtime.GOOS == "darwin" {
		box.tool = seatbelt
	}

	program, err := box.tool.find()
	if err != nil {
		return nil, err
	}
	box.program = program

	temp, err := os.MkdirTemp("", tempPrefix+"tmp-")
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's temporary folder: %w", err)
	}
	box.temp = resolve(temp)
	box.tempPrefix = filepath.Join(filepath.Dir(box.temp), tempPrefix)
	return box, nil
}

// Close removes the private temporary folder.
func (b *Box) Close() { _ = os.RemoveAll(b.temp) }

// Supervises implements proc.Sandbox.
func (b *Box) Supervises() bool { return b.tool.supervises }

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
	return b.tool.wrap(b, inForce(rules), c)
}

// throwawayRules opens the run's temporary checkout that holds dir, if there is one.
func (b *Box) throwawayRules(dir string) []rule {
	top := entryOf(filepath.Dir(b.tempPrefix), resolve(dir))
	if !strings.HasPrefix(top, b.tempPrefix) {
		return nil
	}
	return append(rulesFor(writable, top), gitRules(top)...)
}
