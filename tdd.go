package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/tdd"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type tddSettings struct {
	tdd.Settings
	Ship string `flag:"ship" basic:"yes" group:"Test-first" default:"none" oneof:"none|pr" help:"with pr, push a finished branch and open a pull request"`
}

func featureCommand() command {
	return tddCommand(tdd.Feature, "plan a feature and build it test-first, on a branch")
}
func bugfixCommand() command {
	return tddCommand(tdd.Bugfix, "reproduce a bug in a test and fix it, on a branch")
}
func productCommand() command {
	return tddCommand(tdd.Product, "plan a new product and build it test-first, on a branch")
}

func tddCommand(kind tdd.Kind, summary string) command {
	t, s := new(tddSettings), new(config.Loop)
	return command{name: string(kind), summary: summary, operands: "TEXT|FILE...", group: groupFlows, files: true, settings: []any{t, s},
		unused: append([]string{"on-fail", "stall-limit", "worktree"}, goalFlowOnly...),
		run:    func(ctx context.Context, in *invocation) error { return in.runTestFirst(ctx, kind, t, s) }}
}

func (in *invocation) runTestFirst(ctx context.Context, kind tdd.Kind, t *tddSettings, s *config.Loop) error {
	in.runName = string(kind)
	if s.NoCommit {
		return stage.Stopf(stage.Usage, "%s makes a commit of each slice, so --no-commit cannot apply", kind).Hintf("leave it out; your checkout is untouched anyway")
	}
	if in.project.repo == nil && kind != tdd.Product {
		return stage.Stopf(stage.Usage, "this folder is not in a git repository").Hintf("commit the project first, or start a new one with loopty product")
	}
	request, source, err := in.readRequest(ctx)
	if err = cmp.Or(err, t.Check()); err != nil {
		return err
	}
	if kind == tdd.Bugfix {
		if t.Test, err = t.TestCommand(in.project.dir); err != nil {
			return err
		}
	}
	id := text.Hash(string(kind) + "\n" + source)
	if s.Branch, err = in.project.branchFor(id, s.Branch, kind, tdd.Title(source)); err != nil {
		return err
	}
	o := tddOptions(kind, t.Settings, s)
	if s.Worktree = true; kind == tdd.Product {
		s.Setup = "" // There is nothing to set up yet. The flow hands it back after the plan.
	}
	if s.DryRun {
		in.runName = ""
		prompt, err := tdd.FirstPrompt(in.project.render, request, o)
		if err = cmp.Or(s.Validate(), err); err != nil {
			return err
		}
		in.ui.Say("estimate: %s", o.Estimate(0))
		return in.printSettings(prompt)
	}
	var host *ship.Project
	if strings.EqualFold(t.Ship, "pr") {
		if host, err = in.configuredBacklog(ctx); err == nil {
			err = host.CanOpenPull(ctx)
		}
		if err != nil {
			return err
		}
	}
	r := in.project.run(s.Branch)
	options := runOptions{goal: request, maxSpawns: t.MaxSpawns, prepare: func() error { return text.WriteFile(r.requestFile(), []byte(id)) }}
	// A token given for the forge or the backlog is for loopty, not for the agents. A detached run still needs it.
	if (host != nil || source != request) && !s.Detach {
		options.hide = []string{"GH_CONFIG_DIR=" + r.private("gh")}
		for _, name := range forge.TokenVariables {
			_ = os.Unsetenv(name)
		}
	}
	o.Dir = r.record
	return in.runFlow(ctx, s, options, func(ctx context.Context, l *loop) error {
		err := l.runTDD(ctx, request, o)
		for _, file := range slices.Compact([]string{filepath.Join(o.Dir, "report.md"), o.Description()}) {
			if _, missing := os.Stat(file); missing == nil {
				in.closing = append(in.closing, "  Written: "+text.Relative(file))
			}
		}
		if err != nil {
			return err
		}
		return in.deliver(ctx, host, s.Branch, tdd.Title(request), o.Description())
	})
}

// deliver prints a finished branch or, given a host, the address of its pull request.
func (in *invocation) deliver(ctx context.Context, host *ship.Project, branch, title, description string) error {
	result := branch
	if host != nil {
		body, err := os.ReadFile(description)
		if err == nil {
			result, err = host.OpenPull(ctx, branch, title, string(body))
		}
		if err != nil {
			return err
		}
	}
	if !in.wantsJSON() {
		in.ui.Result(result)
	}
	return stage.Stopf(stage.Done, "done: %s", result)
}

func tddOptions(kind tdd.Kind, t tdd.Settings, s *config.Loop) tdd.Options {
	return tdd.Options{Kind: kind, Settings: t, Verify: s.Verify, Setup: s.Setup, Model: s.ModelFor}
}

// runTDD runs the test-first flow in the loop's checkout, with its reports beside the journal.
func (l *loop) runTDD(ctx context.Context, request string, o tdd.Options) error {
	o.Dir, o.Within = l.run.record, l.project.relative(l.project.dir)
	o.Notes = func() string { return l.memory.steeringSection(l.control.notes()) }
	o.Carrying = l.work.carrying
	return tdd.Run(ctx, l, l.repo, request, o)
}

var fileName = regexp.MustCompile(`^\S+\.(md|txt|rst)$`)

// readRequest returns what the operands ask for, and the text by which a run of it is known again.
func (in *invocation) readRequest(ctx context.Context) (request, source string, err error) {
	request = strings.Join(in.operands, " ")
	if info, missing := os.Stat(request); request == "-" {
		if request, err = in.readStdin(ctx); err != nil {
			return "", "", err
		}
	} else if missing == nil && !info.IsDir() || fileName.MatchString(request) {
		request, err = text.ReadFile(request, config.MaxGoal)
	} else if isItem(request) {
		item, err := in.itemText(ctx, request)
		return item, request, err
	}
	if request = strings.TrimSpace(request); err != nil {
		return "", "", stage.Stopf(stage.Usage, "%v", err).Hintf("give the request in words, or as a text file of at most %d KiB", config.MaxGoal>>10)
	} else if request == "" {
		return "", "", stage.Stopf(stage.Usage, "the request is empty").Hintf("say what you want, in words or in a file")
	}
	return request, request, nil
}

// requestFile holds the id of the request that a run was begun for.
func (r run) requestFile() string { return filepath.Join(r.record, "request") }

// branchFor returns the branch of the run that this request began, or else a new one.
func (p project) branchFor(id, named string, kind tdd.Kind, title string) (string, error) {
	// A run that was killed before it could say whose it is has done nothing, and may be taken.
	fits := func(branch string) bool {
		owner, _ := os.ReadFile(p.run(branch).requestFile())
		names, _ := journalNames(p.run(branch).journalDir())
		return string(owner) == id || len(owner)+len(names) == 0
	}
	if named != "" && !fits(named) {
		return "", stage.Stopf(stage.Usage, "the run on %s was begun for another request", named).Hintf("repeat that request, or choose another --branch")
	} else if named != "" {
		return named, nil
	}
	var branches []string
	if p.repo != nil {
		var err error
		if branches, err = p.repo.Branches(fmt.Sprintf("loop/%s-*-%s*", kind, text.Slug(title))); err != nil {
			return "", err
		}
	}
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	for _, branch := range slices.Backward(branches) {
		if r := p.run(branch); fits(branch) && (exists(r.requestFile()) || exists(p.file("worktrees", r.folder))) {
			return branch, nil
		}
	}
	stem := fmt.Sprintf("loop/%s-%s-%s", kind, time.Now().Format("20060102-1504"), text.Slug(title))
	branch := stem
	for n := 2; slices.Contains(branches, branch) || exists(p.run(branch).requestFile()); n++ {
		branch = fmt.Sprintf("%s-%d", stem, n)
	}
	return branch, nil
}
