package clis

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/proc"
	"loopty/internal/text"
)

// Run makes a call. An error means that the agent could not start; a cancelled call still has a Reply.
func (a *Agent) Run(ctx context.Context, c Call) (Reply, error) {
	if c.Log == nil {
		c.Log = io.Discard
	}
	c.Prompt = secret.Hide(c.Prompt)
	c.Env = slices.Concat(OuterVariables(), c.Env, a.token())
	if a.IsCommand() {
		return runCommand(ctx, a, c)
	}

	if !sessionID.MatchString(c.Resume) {
		c.Resume = ""
	}
	// The CLIs take a leading slash for a command of their own, and a leading dash for a flag.
	if start := strings.TrimSpace(c.Prompt); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "-") {
		c.Prompt = "Your task:\n\n" + c.Prompt
	}

	// A CLI that fails before the model has answered has cost nothing, so it may be started another way.
	for {
		began := time.Now()
		p := newProcess(ctx, a, c)
		reply, err := p.execute(ctx)
		if err != nil || reply.Failure == nil || p.worked {
			return reply, err
		}

		refused := readRefusal(p)
		lacking := refused.among(p.optional)
		switch {
		case len(lacking) > 0:
			a.lacks = append(a.lacks, lacking...)
			a.askVersion(ctx, c)
		case c.Resume != "" && reply.Failure.Kind == Unknown:
			c.Resume = "" // The session may be gone.
		case refused.words != "":
			reply.Failure = a.refusedFlag(ctx, c, refused, p.required)
			return reply, nil
		default:
			return reply, nil
		}

		if c.Budget > 0 {
			c.Budget = max(c.Budget-time.Since(began), time.Millisecond)
		}
	}
}

// A refusal is a CLI's complaint about flags that it does not know.
type refusal struct {
	words  string // empty if there was no such complaint
	isHelp bool   // the words are its help, which lists the flags that it does know
}

var (
	unknownFlag = regexp.MustCompile(`(?im)^.*(unknown (option|argument)|unexpected argument).*$`)
	helpPage    = regexp.MustCompile(`(?s)Options:\s.*--help`)
)

// readRefusal looks for a refusal in all that a CLI printed. OpenCode's is its help, and no word besides.
func readRefusal(p *process) refusal {
	select {
	case <-p.heard:
		return refusal{} // It got past its arguments.
	default:
	}

	output := text.Clean(p.stderr.String() + "\n" + p.stray.String())
	if line := unknownFlag.FindString(output); line != "" {
		return refusal{words: line}
	}
	if helpPage.MatchString(output) {
		return refusal{words: output, isHelp: true}
	}
	return refusal{}
}

// among returns the arguments that are refused flags.
func (r refusal) among(args []string) []string {
	words := strings.FieldsFunc(r.words, func(c rune) bool { return strings.ContainsRune(" \t\n,'\"`=", c) })

	var refused []string
	for _, arg := range args {
		if !strings.HasPrefix(arg, "--") {
			continue
		}
		name, _, _ := strings.Cut(arg, "=")
		listed := slices.Contains(words, name)
		named := listed || slices.Contains(words, strings.TrimPrefix(name, "--"))
		if (r.isHelp && !listed) || (!r.isHelp && named) {
			refused = append(refused, name)
		}
	}
	return refused
}

// refusedFlag explains a refusal that no other way of starting the CLI can get round.
func (a *Agent) refusedFlag(ctx context.Context, c Call, r refusal, required []string) *Failure {
	a.askVersion(ctx, c)
	if flags := r.among(required); len(flags) > 0 {
		message := fmt.Sprintf("%s is too old: it has no %s", a.release(), strings.Join(flags, " or "))
		return &Failure{Kind: Fatal, Message: message, cure: "update it: " + a.cli.install}
	}

	words := text.Line(r.words, 300)
	if r.isHelp {
		words = cmp.Or(strings.Join(r.among(a.options.Args), " "), "it printed only its help")
	}
	message := fmt.Sprintf("%s refused its arguments: %s", a.release(), words)
	return &Failure{Kind: Fatal, Message: message, cure: "check --agent-arg, or update it: " + a.cli.install}
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

func (a *Agent) askVersion(ctx context.Context, c Call) {
	if a.version != "" {
		return
	}

	output := &text.Buffer{Limit: 1000}
	probe := Call{Dir: c.Dir, Env: c.Env, Budget: time.Minute, Log: io.Discard}
	args, _ := a.Probes()
	_, _ = probe.spawn(ctx, proc.Cmd{Args: args, Stdout: output, Stderr: io.Discard}) // The name alone will do.
	a.version = versionNumber.FindString(output.String())
}

// release names the installed CLI, with its version if that is known.
func (a *Agent) release() string { return strings.TrimSpace(a.Name() + " " + a.version) }

func (a *Agent) lossWarning(o option) string {
	return fmt.Sprintf("%s has no %s, so %s; update it: %s", a.release(), o.args[0], o.loss, a.cli.install)
}
