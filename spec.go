package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"loopty/internal/config"
	"loopty/internal/flow/spec"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func specCommand() command {
	own, s := new(spec.Settings), new(config.Loop)
	return command{name: "spec", operands: "TEXT...", group: groupFlows, files: true, settings: []any{own, s},
		summary:    "interview, then build until an independent critic accepts",
		unused:     goalFlowOnly,
		unprefixed: []string{"max", "stall-limit", "spec-dir", "main-branch", "skip-interview", "model"},
		run:        func(ctx context.Context, in *invocation) error { return in.runSpec(ctx, s, *own) }}
}

func (in *invocation) runSpec(ctx context.Context, s *config.Loop, own spec.Settings) (err error) {
	p, wish := in.project, strings.TrimSpace(strings.Join(in.operands, " "))
	if wish == "" {
		return stage.Stopf(stage.Usage, "spec needs a few words on what to build").Hintf(`as in loopty spec "add a Stripe webhook handler"`)
	}
	dir, err := p.specDir(own.SpecDir)
	if err != nil {
		return err
	}
	o := spec.Options{Settings: own, Files: spec.FilesFor(dir, text.Slug(wish)), Wish: wish, OnFail: s.OnFail, Verify: s.Verify}
	s.Branch = cmp.Or(s.Branch, "loop/"+text.Slug(wish))
	if s.DryRun {
		prompt, err := spec.FirstPrompt(p.render, p.dir, o)
		if err = cmp.Or(s.Validate(), err); err != nil {
			return err
		}
		return in.printSettings(prompt)
	}
	main, err := p.mainBranch(own.MainBranch, s.Branch)
	if err != nil {
		return err
	}
	checkout := p.dir
	if p.repo != nil {
		o.Dir = p.relative(p.dir)
	}
	if s.Worktree {
		checkout = p.file("worktrees", p.run(s.Branch).folder, o.Dir)
	}
	// Refused now, it leaves no new branch checked out.
	if _, err := os.Stat(filepath.Join(p.dir, o.Spec)); err != nil && own.SkipInterview &&
		(p.repo == nil || (!p.repo.HasBranch(s.Branch) && p.repo.Resolve(main+":"+filepath.Join(o.Dir, o.Spec)) == "")) {
		return spec.NoSpec(o.Spec)
	}
	options := runOptions{goal: wish, from: main, outside: o.Outside(o.Dir), logFile: filepath.Join(checkout, o.Log)}
	return in.runFlow(ctx, s, options, func(ctx context.Context, l *loop) (err error) {
		o.Repo, o.Person, o.Base = l.repo, l.person(), l.work.head
		if entries := l.Entries(); main == "" && len(entries) > 0 {
			o.Base = entries[0].Base
		} else if main != "" {
			if o.Base, err = l.repo.MergeBase(main, l.work.head); err != nil {
				return stage.Stopf(stage.Usage, "%s and %s have no commit in common", main, s.Branch).Hintf("name another with --main-branch")
			}
		}
		result, err := spec.Run(ctx, l, o)
		if err != nil {
			return err
		}
		if !in.wantsJSON() {
			in.ui.Result(l.safe(result))
		}
		return stage.Stopf(stage.Done, "done: the critic accepted %s; its review is in %s", s.Branch, text.Relative(filepath.Join(l.dir, o.Review)))
	})
}

// specDir returns --spec-dir from the project's folder, which it may not leave.
func (p project) specDir(given string) (string, error) {
	dir := filepath.Clean(given)
	if filepath.IsAbs(dir) {
		dir, _ = filepath.Rel(p.dir, dir)
	}
	if !filepath.IsLocal(dir) || git.IsOurs(dir+"/") || slices.Contains(strings.Split(dir, "/"), ".git") {
		return "", stage.Stopf(stage.Usage, "--spec-dir: %s cannot be committed with the project", given).Hintf("name a folder in it, such as specs")
	}
	for above := dir; above != "."; above = filepath.Dir(above) {
		if info, err := os.Stat(filepath.Join(p.dir, above)); err == nil && !info.IsDir() {
			return "", stage.Stopf(stage.Usage, "--spec-dir: %s is a file", above).Hintf("name a folder, such as specs")
		}
	}
	return dir, nil
}

// mainBranch returns what a spec's branch starts from. It is "" where there is no such branch, and the
// run's own beginning serves instead.
func (p project) mainBranch(given, branch string) (string, error) {
	if p.repo == nil {
		return "", nil
	}
	name := cmp.Or(given, p.repo.DefaultBranch())
	// With no default to be found, git names the current branch, which may be a spec's.
	if name != "" && name != branch && (given != "" || !strings.HasPrefix(name, "loop/")) {
		for _, rev := range []string{name, "origin/" + name} {
			if p.repo.Resolve(rev+"^{commit}") != "" {
				return rev, nil
			}
		}
	}
	if head, _ := p.repo.Head(); head == "" || (given == "" && len(filesIn(p.run(branch).journalDir())) > 0) {
		return "", nil
	}
	if given == "" {
		return "", stage.Stopf(stage.Usage, "cannot tell which is the main branch").Hintf("name it with --main-branch")
	}
	return "", stage.Stopf(stage.Usage, "--main-branch: %q is no branch that %s can start from", given, branch).Hintf("see git branch")
}

// person returns how to ask the user. Without a terminal, a note from `loopty steer` is the only answer.
func (l *loop) person() func(context.Context, string) (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(context.Context, string) (string, error) {
			return strings.Join(noteTexts(l.control.notes()), "\n"), nil
		}
	}
	keyboard := bufio.NewReader(os.Stdin)
	return func(ctx context.Context, question string) (string, error) {
		began := time.Now()
		defer func() { l.tally.waited += time.Since(began) }()
		l.phase("wait", time.Time{})
		l.ui.Phase("", time.Time{}) // The live line would draw over what is typed.
		l.emit(event{Event: "wait", Message: question})
		_, _ = fmt.Fprintf(os.Stderr, "\n%s\n> ", l.safe(question))
		defer func() { _, _ = fmt.Fprintln(os.Stderr) }()
		typed := make(chan string, 1)
		go func() {
			line, _ := keyboard.ReadString('\n')
			if line != "" { // Else it was Ctrl+D.
				line = cmp.Or(strings.TrimSpace(text.Clean(line)), "You decide.")
			}
			typed <- line
		}()
		select {
		case line := <-typed:
			return line, nil
		case <-l.control.stopping:
			return "", nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}
