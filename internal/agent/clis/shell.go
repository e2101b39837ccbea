package clis

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const commandName = "command"

// commandLine returns the line to run in dir, and the program that it starts with, if that is plain.
func (a *Agent) commandLine(dir string) (line, program string) {
	line = a.options.Name
	program = proc.Program(line)
	if filepath.IsAbs(program) || !strings.Contains(program, "/") {
		return line, program
	}

	if inside, err := filepath.Abs(filepath.Join(dir, program)); err == nil && exists(inside) {
		return line, inside
	}
	// An untracked script is missing from worktrees and checkouts, so it runs from where the user named it.
	if outside, err := filepath.Abs(program); err == nil && exists(outside) {
		return text.Quote(outside) + line[len(program):], outside
	}
	return line, program
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (a *Agent) findCommand(dir string) error {
	names := strings.Join(Names(), ", ")
	if a.options.Path != "" {
		line := text.Line(a.options.Name, 60)
		return stage.Stopf(stage.Usage, "--agent-path does not apply to the shell command %s", line).
			Hintf("drop it, or set --agent to one of %s", names)
	}

	_, program := a.commandLine(dir)
	if program == "" {
		return nil
	}
	stop := missing(program)
	if stop == nil {
		return nil
	}

	if near := text.Nearest(strings.ToLower(program), Names()); near != "" && near != program {
		return stop.Hintf("did you mean --agent %s?", near)
	}
	return stop.Hintf("--agent takes one of %s, or a shell command that can be run from here", names)
}

func runCommand(ctx context.Context, a *Agent, c Call) (Reply, error) {
	stdout := text.Buffer{Limit: maxReply}
	stderr := text.Buffer{Limit: maxComplaint}
	line, _ := a.commandLine(c.Dir)
	cmd := proc.Cmd{Args: proc.Shell(line), Stdin: strings.NewReader(c.Prompt), Stdout: &stdout, Stderr: &stderr}
	if len(a.options.Args) > 0 {
		cmd.Args = slices.Concat(proc.Shell(line+` "$@"`), []string{"sh"}, a.options.Args)
	}
	if c.Model != "" {
		cmd.Env = []string{"LOOPTY_MODEL=" + c.Model}
	}

	result, err := c.spawn(ctx, cmd)
	if err != nil {
		return Reply{}, err
	}

	reply := Reply{
		Text:     stdout.String(),
		Exit:     result.Exit,
		TimedOut: result.TimedOut,
		Idle:     result.Idle,
		Canceled: result.Canceled,
	}
	reply.Transcript = transcript(text.Tail(stderr.String(), 2000) + text.Tail(reply.Text, maxTranscript)).String()

	endedByLoopty := result.TimedOut || result.Idle || result.Canceled
	if result.Exit != 0 && !endedByLoopty {
		reply.Failure = exitFailure(result.Exit, stderr.String(), reply.Text)
	}
	return reply, nil
}
