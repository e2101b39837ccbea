package command

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"loopty/internal/agent"
	"loopty/internal/agent/clis"
	"loopty/internal/check/secret"
	"loopty/internal/cli"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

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
	return onRun(c, func(ctx context.Context, in *cli.Invocation, r run.Run) error {
		return printLogs(ctx, in, r, s.Follow)
	})
}

// A logView is what `logs` prints: the run's progress, or the files of one journal.
type logView struct {
	run run.Run
	// journal is the file of the iteration, or "" for the progress.
	journal string
	tailer  *agent.Tailer
}

func printLogs(ctx context.Context, in *cli.Invocation, r run.Run, follow bool) error {
	in.GuardSecrets()
	state := r.ReadLive()
	tailer := &agent.Tailer{Out: bufio.NewWriter(os.Stdout), JSON: in.WantsJSON(), Redact: ui.Safe}
	v := &logView{run: r, tailer: tailer}
	if len(in.Operands) > 0 {
		if err := v.chooseIteration(in, state); err != nil {
			return err
		}
	}

	_ = v.print() // Only a full disk matters, and that is found below.
	if !tailer.Began() {
		return noLogs(r)
	}

	var interrupted error
	if follow {
		_, interrupted = r.Await(ctx, state.Process, v.printAndGoOn)
	}
	if err := tailer.Close(); errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return interrupted
}

func noLogs(r run.Run) error {
	if !r.HasJournal() {
		return notStarted()
	}
	return stage.Stopf(stage.Usage, "there are no logs for that here").
		Hintf("logs stay on the machine that ran the loop, and the oldest go past 1 GiB")
}

func (v *logView) chooseIteration(in *cli.Invocation, state run.Live) error {
	log, err := journal.Read(v.run.JournalDir(), in.UI.Warn)
	if err != nil {
		return err
	}
	e, err := entryOf(log, state, in.Operands[0])
	if err != nil {
		return err
	}

	v.journal = e.File
	v.tailer.Headed = true
	noteRejectedSecrets(in.Project.Repo, log, e)

	wantsRaw := in.Output.Verbose || in.WantsJSON()
	if !wantsRaw && e.Agent != "" {
		v.tailer.Speaker = clis.New(clis.Options{Name: e.Agent})
	}
	return nil
}

func (v *logView) print() error {
	if v.journal == "" {
		return v.tailer.Print([]string{v.run.ProgressLog()})
	}
	return v.tailer.Print(agent.TranscriptsOf(v.run, v.journal))
}

func (v *logView) printAndGoOn(now run.Live) bool {
	if v.print() != nil {
		return false // The reader has gone, as head does.
	}
	return v.journal == "" || (now.Pending != nil && now.Pending.File == v.journal)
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
