package command

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/term"

	"loopty/internal/agent"
	"loopty/internal/agent/clis"
	"loopty/internal/check/secret"
	"loopty/internal/cli"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// onRun completes a command that looks at one run, or controls it. It gains --run, and the run is picked for it.
func onRun(c cli.Command, action func(context.Context, *cli.Invocation, run.Run) error) cli.Command {
	selection := new(config.Selection)
	c.Group = cli.GroupControl
	c.Settings = append(c.Settings, selection)
	c.Action = func(ctx context.Context, in *cli.Invocation) error {
		r, err := in.Project.PickRun(selection.Run)
		if err != nil {
			return err
		}
		return action(ctx, in, r)
	}
	return c
}

// refuseToGuess refuses an order that could be for any of several live runs.
func refuseToGuess(in *cli.Invocation) error {
	var names []string
	for _, r := range in.Project.Runs() {
		if r.ReadLive().Running() {
			names = append(names, r.Name)
		}
	}

	if len(names) < 2 || in.Settings.Given("run") {
		return nil
	}
	return stage.Stopf(stage.Usage, "%d runs are live: %s", len(names), text.List(names)).
		Hintf("say which with --run NAME")
}

func notStarted() error {
	return stage.Stopf(stage.Usage, "no run has been started here").Hintf("start one with loopty -n 5")
}

// entryOf finds the iteration that a user named, which may be the one under way.
func entryOf(log *journal.Log, state run.Live, word string) (stage.Entry, error) {
	pending := state.Pending
	if pending == nil || strings.TrimPrefix(word, "#") != strconv.Itoa(pending.Entry.Iteration) {
		return log.Numbered(word)
	}

	e := pending.Entry
	e.File = pending.File
	return e, nil
}

type statusSettings struct {
	All bool `flag:"all" file:"no" help:"list every run, with its branch and its ending"`
}

// Status shows a run, or lists them all.
func Status() cli.Command {
	s := new(statusSettings)
	c := cli.Command{Name: "status", Summary: "show a run, live or finished; --all lists them", Settings: []any{s}}
	return onRun(c, func(_ context.Context, in *cli.Invocation, r run.Run) error {
		if s.All {
			runs, err := report.ReadOverview(in.Project, in.UI.Warn)
			if err != nil {
				return err
			}
			return in.Print(runs, runs.Table())
		}

		status, err := readStatus(in, r)
		if err != nil {
			return err
		}
		if in.WantsJSON() {
			return in.UI.JSON(status)
		}
		in.UI.Result(status.Table(in.Output.Verbose))
		return nil
	})
}

func readStatus(in *cli.Invocation, r run.Run) (report.Status, error) {
	status, err := report.ReadStatus(r, in.UI.Warn)
	status.Version = in.Version
	status.Goal = journal.Known(goalTitle(in, r, status.State))
	return status, err
}

// goalTitle is the first line of the prompt file, unless the run was given its goal some other way.
func goalTitle(in *cli.Invocation, r run.Run, state run.Live) string {
	isNamed := r.Name != run.DefaultRun
	if state.Goal != "" && (isNamed || state.Running() || state.GoalFile != "") {
		return state.Goal
	}

	paths := []string{in.PromptPath()}
	if isNamed {
		paths = []string{r.GoalFile(), in.PromptPath()}
	}
	for _, path := range paths {
		if prompt, err := config.ReadPrompt(path, in.KnownSettings()); err == nil && !prompt.Missing {
			return prompt.Title()
		}
	}
	return state.Goal
}

type reportSettings struct {
	Format string `flag:"format" default:"text" oneof:"text|markdown|json|html" file:"no" help:"text is Markdown"`
}

// Report writes up a run.
func Report() cli.Command {
	s := new(reportSettings)
	c := cli.Command{Name: "report", Summary: "write up a run, for a pull request or as a web page", Settings: []any{s}}
	return onRun(c, func(_ context.Context, in *cli.Invocation, r run.Run) error {
		in.GuardSecrets() // An older loopty may have written the journals.
		status, err := readStatus(in, r)
		if err != nil {
			return err
		}

		story := status.Report()
		switch s.Format {
		case "json":
			return in.UI.JSON(story)
		case "html":
			page, err := story.HTML()
			if err != nil {
				return err
			}
			in.UI.Result(page)
		default:
			in.UI.Result(story.Markdown())
		}
		return nil
	})
}

type logsSettings struct {
	Follow bool `flag:"follow,f" file:"no" help:"keep printing until the run, or that iteration, ends"`
}

// Logs prints a run's progress, or an iteration's transcripts.
func Logs() cli.Command {
	s := new(logsSettings)
	c := cli.Command{
		Name:     "logs",
		Operands: "[N]",
		Summary:  "print the progress, or iteration N's transcripts; -f follows",
		Settings: []any{s},
	}
	return onRun(c, s.print)
}

func (s *logsSettings) print(ctx context.Context, in *cli.Invocation, r run.Run) error {
	in.GuardSecrets()
	state := r.ReadLive()
	tailer := &agent.Tailer{Out: bufio.NewWriter(os.Stdout), JSON: in.WantsJSON(), Redact: ui.Safe}

	// With no number it is the run's progress that is printed, and the entry stays empty.
	var e stage.Entry
	files := func() []string { return []string{r.ProgressLog()} }
	if len(in.Operands) > 0 {
		log, err := journal.Read(r.JournalDir(), in.UI.Warn)
		if err != nil {
			return err
		}
		if e, err = entryOf(log, state, in.Operands[0]); err != nil {
			return err
		}
		noteRejectedSecrets(in.Project.Repo, log, e)

		files = func() []string { return agent.TranscriptsOf(r, e.File) }
		tailer.Headed = true
		if wantsRaw := in.Output.Verbose || in.WantsJSON(); !wantsRaw && e.Agent != "" {
			tailer.Speaker = clis.New(clis.Options{Name: e.Agent})
		}
	}

	_ = tailer.Print(files()) // Only a full disk matters, and that is found below.
	if !tailer.Began() && !r.HasJournal() {
		return notStarted()
	}
	if !tailer.Began() {
		return stage.Stopf(stage.Usage, "there are no logs for that here").
			Hintf("logs stay on the machine that ran the loop, and the oldest go past 1 GiB")
	}

	var interrupted error
	if s.Follow {
		_, interrupted = r.Await(ctx, state.Process, func(now run.Live) bool {
			hasReader := tailer.Print(files()) == nil // One such as head goes away early.
			return hasReader && (e.File == "" || (now.Pending != nil && now.Pending.File == e.File))
		})
	}
	if err := tailer.Close(); errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return interrupted
}

// noteRejectedSecrets learns what .env files held in an iteration's work, and in the rejected work before it.
// A transcript may repeat that.
func noteRejectedSecrets(repo *git.Repo, log *journal.Log, e stage.Entry) {
	const mostRead = 20

	attempts := []stage.Entry{e}
	for _, earlier := range slices.Backward(log.Entries) {
		mayHoldSecret := earlier.Failed().Check == "secrets" || earlier.Outcome == stage.Carried
		if mayHoldSecret && earlier.File < e.File && len(attempts) < mostRead {
			attempts = append(attempts, earlier)
		}
	}

	for _, attempt := range attempts {
		if attempt.Ref == "" || repo == nil {
			continue
		}
		// An attempt whose ref is gone has nothing to teach.
		base, _ := repo.TreeOf(attempt.Base)
		if change, err := repo.Change(base, attempt.Ref); err == nil {
			_ = secret.NoteChange(change, nil)
		}
	}
}

type joinSettings struct {
	Path string `flag:"agent-path" arg:"FILE" help:"another binary for the agent"`
}

// Join reopens an iteration's conversation.
func Join() cli.Command {
	s := new(joinSettings)
	c := cli.Command{
		Name:     "join",
		Operands: "[N]",
		Summary:  "reopen an iteration's conversation in the agent's CLI",
		Settings: []any{s},
	}
	return onRun(c, s.join)
}

func (s *joinSettings) join(_ context.Context, in *cli.Invocation, r run.Run) error {
	state := r.ReadLive()
	log, err := journal.Read(r.JournalDir(), in.UI.Warn)
	if err != nil {
		return err
	}

	// It is the iteration that the user named, or else the latest that has a conversation.
	e := log.Last(func(e *stage.Entry) bool { return e.Session != "" })
	if len(in.Operands) > 0 {
		if e, err = entryOf(log, state, in.Operands[0]); err != nil {
			return err
		}
	} else if e.Session == "" && state.Pending != nil {
		e = state.Pending.Entry
	}

	// The binary that the settings name is the main agent's.
	if e.StandIn != "" && in.Settings.Source("agent-path") != config.Flag {
		s.Path = ""
	}

	args := clis.New(clis.Options{Name: e.Agent, Path: s.Path}).Join(e.Session)
	if e.Session == "" || args == nil {
		return stage.Stopf(stage.Usage, "there is no conversation to reopen").
			Hintf("only an agent CLI keeps one; loopty logs N shows the transcript")
	}
	dir := state.Dir
	if !text.Exists(dir) {
		dir = in.Project.Dir
	}

	if !term.IsTerminal(int(os.Stdin.Fd())) {
		var toType []string
		if here, _ := os.Getwd(); here != dir {
			toType = []string{"cd", text.Quote(dir), "&&"}
		}
		for _, arg := range args {
			toType = append(toType, text.Quote(arg))
		}
		return in.Tell(r.Name, "%s", strings.Join(toType, " "))
	}
	if state.Running() {
		in.UI.Warn("the run is live: what you change in its tree counts as the agent's work")
	}

	code, err := proc.Attach(proc.Cmd{Args: args, Dir: dir, Env: clis.OuterVariables()})
	if err != nil {
		return stage.Stopf(stage.Usage, "%v", err).Hintf("install %s, or pass --agent-path", args[0])
	}
	return &stage.Stop{Reason: stage.Done, Code: min(code, stage.ExitNeedsPerson)}
}
