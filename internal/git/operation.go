package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// An operation is a git command that can stop half way, as a merge does at a conflict.
type operation struct {
	command string
	// sign is the file in git's folder, or the ref, that exists until the operation ends.
	sign string
	// stamp is a file that git writes when the operation begins or stops.
	stamp string
}

var operations = []operation{
	{"am", "rebase-apply/applying", "rebase-apply/applying"},
	{"rebase", "rebase-apply", "rebase-apply/last"},
	{"rebase", "rebase-merge", "rebase-merge/head-name"},
	{"merge", "MERGE_HEAD", "MERGE_HEAD"},
	{"cherry-pick", "CHERRY_PICK_HEAD", "MERGE_MSG"},
	{"revert", "REVERT_HEAD", "MERGE_MSG"},
	{"cherry-pick", "sequencer", "sequencer/head"},
	{"bisect", "BISECT_START", "BISECT_START"},
}

func (r *Repo) openOperation() operation {
	for _, o := range operations {
		if exists(filepath.Join(r.GitDir, o.sign)) {
			return o
		}

		// With reftable, these two refs have no file.
		if o.stamp == "MERGE_MSG" && exists(filepath.Join(r.GitDir, o.stamp)) && r.Resolve(o.sign) != "" {
			return o
		}
	}
	return operation{}
}

// Unfinished names the git command that is half done here, or returns "".
func (r *Repo) Unfinished() string { return r.openOperation().command }

// UnfinishedSince returns when the command that Unfinished names stopped.
func (r *Repo) UnfinishedSince() time.Time {
	o := r.openOperation()
	info, err := os.Lstat(filepath.Join(r.GitDir, o.stamp))
	if o.command == "" || err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// RefuseUnfinished is the ending of a run that has met a command which is half done.
func RefuseUnfinished(command string) *stage.Stop {
	abort := "git " + command + " --abort"
	if command == "bisect" {
		abort = "git bisect reset"
	}
	return stage.Stopf(stage.Git, "a git %s is half done here", command).
		Hintf("finish it, or run %s; then run the same command again", abort)
}

// Quit forgets what is half done, touching no file. One operation may have stopped within another.
// A person's operation is left as it is.
func (r *Repo) Quit() error {
	if command := r.PersonsOperation(); command != "" {
		return RefuseUnfinished(command)
	}

	for range operations {
		command := r.Unfinished()
		if command == "" {
			break
		}

		quit := []string{command, "--quit"}
		if command == "bisect" {
			quit = []string{"bisect", "reset", "HEAD"}
		}
		if err := r.do(quit...); err != nil {
			return err
		}
	}
	return nil
}

// git does not record who began an operation: a merge that conflicts leaves no line in any reflog. So the run records
// its own. The agent's gits write a trace, and loopty notes the commit that it is about to merge.

func (r *Repo) agentTrace() string { return filepath.Join(r.GitDir, "loopty", "agent-trace") }
func (r *Repo) mergeNote() string  { return filepath.Join(r.GitDir, "loopty", "merging") }

// StartAgentTrace empties the trace of the agent's gits.
func (r *Repo) StartAgentTrace() error {
	if err := text.WritePrivate(r.agentTrace(), nil); err != nil {
		return fmt.Errorf("starting the record of the agent's git commands: %w", err)
	}
	return nil
}

// AgentEnv returns the variables under which the agent's gits add to that trace. In a worktree they also keep those
// gits out of the checkout around it, should the agent delete its .git file.
func (r *Repo) AgentEnv() []string {
	env := []string{"GIT_TRACE2_EVENT=" + r.agentTrace(), "GIT_TRACE2_EVENT_BRIEF=1", "GIT_TRACE2_EVENT_NESTING=1"}
	if r.GitDir != r.CommonDir {
		env = append(env, r.ceiling()...)
	}
	return env
}

// noteOwnMerge records that a merge of this commit is loopty's own.
func (r *Repo) noteOwnMerge(commit string) error {
	if err := text.WritePrivate(r.mergeNote(), []byte(r.Resolve(commit))); err != nil {
		return fmt.Errorf("recording a merge: %w", err)
	}
	return nil
}

// PersonsOperation names the command that is half done here, if neither the agent nor loopty began it.
// It returns "" in a checkout that has no trace yet, as one that 0.3.0 left, since nothing is known there.
func (r *Repo) PersonsOperation() string {
	command := r.Unfinished()
	if command == "" || !exists(r.agentTrace()) {
		return ""
	}

	noted, _ := os.ReadFile(r.mergeNote())
	isOwnMerge := command == "merge" && r.Resolve("MERGE_HEAD") == string(noted)
	if isOwnMerge || r.agentWasOperating(r.UnfinishedSince()) {
		return ""
	}
	return command
}

// agentWasOperating reports whether the agent was running one of the operations in this checkout at a moment.
func (r *Repo) agentWasOperating(moment time.Time) bool {
	// Some file systems round a file's time down to whole seconds.
	slack := 20 * time.Millisecond
	if moment.Nanosecond() == 0 {
		slack = 2 * time.Second
	}

	type process struct{ began, here, operates bool }
	running := map[string]process{}

	for event := range readTrace(r.agentTrace()) {
		p := running[event.Session]
		switch event.Event {
		case "start":
			p.began = event.Time.Before(moment.Add(slack))
		case "def_repo":
			p.here = p.here || event.Worktree == r.Root
		case "cmd_name":
			name := strings.TrimSuffix(event.Name, "--helper")
			p.operates = slices.ContainsFunc(operations, func(o operation) bool { return o.command == name })
		case "atexit":
			p.began = p.began && !event.Time.Before(moment)
		}
		running[event.Session] = p
	}

	for _, p := range running {
		if p.began && p.here && p.operates {
			return true
		}
	}
	return false
}
