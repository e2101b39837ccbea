package workspace

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/progress"
	"loopty/internal/project"
	"loopty/internal/text"
	"loopty/internal/userfiles"
)

// usersFiles keeps the user's own files out of every tree, and tells the user what happens to them.
type usersFiles struct {
	index    *git.Index
	run      project.Run
	progress *progress.Reporter
	// quiet leaves out the notes on what has no copy, for a command that starts no agent.
	quiet bool

	// ledger is nil until it is known which files are the user's.
	ledger *userfiles.Ledger
	// untracked lists the untracked files that were the user's at the start.
	untracked []string
	// moves lists the files that have been found under other names since the ledger was last inspected.
	moves     []userfiles.Move
	inspected time.Time
}

// hide keeps some paths out of every tree.
func (u *usersFiles) hide(paths []string) {
	for _, path := range paths {
		u.index.Theirs[path] = true
	}
}

func (u *usersFiles) newLedger() *userfiles.Ledger {
	return userfiles.New(u.index.Root, u.run.UsersFilesDir())
}

// use hides the files of a ledger, and has every scan look for them under other names.
func (u *usersFiles) use(ledger *userfiles.Ledger) {
	u.ledger = ledger
	u.inspected = time.Now()
	u.hide(ledger.Paths())

	u.index.Recognize = func(added, edited []string) error {
		moves, err := ledger.Recognize(added, edited)
		for _, move := range moves {
			u.index.Theirs[move.To] = true
		}
		u.moves = append(u.moves, moves...)
		return err
	}
}

// start writes down and copies the user's files. Of the untracked ones, those are the ones that have been hidden.
func (u *usersFiles) start(survey git.Survey) error {
	earlier := u.newLedger()
	if wasCutOff := earlier.Load(); wasCutOff {
		if err := earlier.Inspect(u.reporter("the run that was cut off, or something since,")); err != nil {
			return err
		}
	}
	earlier.Close()
	_ = os.Remove(u.run.UntrackedList()) // Only 0.2.0 wrote it.

	u.use(u.newLedger())
	isCarried := func(path string) bool { return !u.index.Theirs[path] }
	u.untracked = slices.DeleteFunc(slices.Clone(survey.Untracked), isCarried)

	unignored := slices.Concat(u.untracked, survey.Marked, u.index.UncommittedInSubmodules())
	if err := u.claim(unignored, survey.Ignored); err != nil {
		return err
	}

	folders := slices.DeleteFunc(u.ledger.Paths(), func(path string) bool { return !strings.HasSuffix(path, "/") })
	if len(folders) > 0 && !u.quiet {
		u.progress.Say("loopty keeps no copy of what is in your %s", text.List(folders))
	}
	return nil
}

// resume finds the user's files again after a kill, with those that they have made since a time.
// Pending is the iteration that was under way, or nil.
func (u *usersFiles) resume(survey git.Survey, pending *project.Pending, since time.Time) error {
	ledger := u.newLedger()
	isWhole := ledger.Load()
	u.use(ledger)
	if pending == nil {
		return nil
	}

	// A file that the agent has staged is new as well.
	fresh, _, err := splitByTree(u.index.Repo, slices.Concat(survey.Untracked, survey.Edited), pending.Before)
	if err != nil {
		return err
	}

	later := u.writtenSince(since, without(fresh, slices.Concat(survey.Edited, ledger.Paths())))
	if len(later) > 0 {
		u.progress.Warn("these files are from after iteration %d was cut off, so they count as yours: %s",
			pending.Entry.Iteration, text.List(later))
	}
	if isWhole {
		return u.claim(later, nil)
	}

	// 0.2.0 kept a list instead. Without either, a file that is older than the iteration cannot be its work.
	list, _ := os.ReadFile(u.run.UntrackedList())
	listed := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	older := u.writtenBefore(pending.Began.Add(-clockSlack), fresh)
	return u.claim(slices.Concat(later, listed, older), survey.Ignored)
}

// clockSlack is how far a file's time can lag behind the clock.
const clockSlack = 10 * time.Millisecond

// claim makes some files the user's.
func (u *usersFiles) claim(untracked, ignored []string) error {
	u.hide(untracked)
	u.hide(ignored)

	uncopied, err := u.ledger.Claim(untracked, ignored)
	if len(uncopied) > 0 && !u.quiet {
		u.progress.Say("loopty keeps no copy of your %s (it copies readable files of up to %d MiB, and %d MiB in all)",
			text.List(uncopied), userfiles.MaxFile>>20, userfiles.MaxTotal>>20)
	}
	return err
}

// claimAfterPause takes the user's files as they are now, with those that have appeared since the working files
// were a tree. It returns what they are now.
func (u *usersFiles) claimAfterPause(tree string) (now string, err error) {
	survey, err := u.index.Survey()
	if err != nil {
		return "", err
	}
	untracked, _, err := splitByTree(u.index.Repo, survey.Untracked, tree)
	if err != nil {
		return "", err
	}

	// The ignored files from before the pause are what agents and checks have built.
	if err := u.claim(untracked, u.writtenSince(u.inspected, survey.Ignored)); err != nil {
		return "", err
	}

	now, err = u.index.Scan(tree)
	if err != nil {
		return "", err
	}

	u.moves = nil
	return now, u.ledger.Accept()
}

// handOver follows a person's commits from one tree to another. A file that they have committed is the project's from
// now on, and one that they have un-added is their own.
func (u *usersFiles) handOver(from, to string) error {
	changed, err := u.index.Differing(from, to)
	if err != nil {
		return err
	}

	for _, path := range changed {
		delete(u.index.Theirs, path)
	}
	if err := u.ledger.Release(changed); err != nil {
		return err
	}

	unadded, err := u.index.Unadded(from, to)
	if err != nil || len(unadded) == 0 {
		return err
	}
	return u.claim(unadded, nil)
}

// inspect says what has happened to the user's files since the last look.
func (u *usersFiles) inspect(culprit string) error {
	var moves []string
	for _, move := range u.moves {
		moves = append(moves, cmp.Or(move.From, "ignored file")+" to "+move.To)
	}
	if len(moves) > 0 {
		u.progress.Warn("%s moved your %s; what is yours is never committed or moved back", culprit, text.List(moves))
	}

	u.moves = nil
	u.inspected = time.Now()
	return u.ledger.Inspect(u.reporter(culprit))
}

// reporter returns the function that tells the user of their losses, in one warning.
func (u *usersFiles) reporter(culprit string) func(userfiles.Losses) {
	return func(losses userfiles.Losses) {
		var acts []string
		if len(losses.Deleted) > 0 {
			acts = append(acts, "deleted your "+text.List(losses.Deleted))
		}
		if len(losses.Overwritten) > 0 {
			acts = append(acts, "changed your "+text.List(losses.Overwritten))
		}

		// A warning is cut at its end, so the names give way to the command.
		warning := culprit + " " + text.Line(strings.Join(acts, ", and "), 400)
		if len(losses.Uncopied) > 0 {
			warning += "; there is no copy of " + text.Line(text.List(losses.Uncopied), 200)
		}
		if losses.Command != "" {
			warning += "; to get back what was there: " + losses.Command
		}
		u.progress.Warn("%s", warning)
	}
}

// close drops the copies, apart from those of files that were lost.
func (u *usersFiles) close() {
	if u.ledger == nil {
		return
	}

	worktreeIsGone := !text.Exists(u.index.Root)
	if worktreeIsGone || u.inspect("the run") == nil {
		u.ledger.Close()
	}
}

// writtenSince returns those of the working files that were last written after a time.
func (u *usersFiles) writtenSince(since time.Time, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Lstat(filepath.Join(u.index.Root, path))
		return err != nil || !info.ModTime().After(since)
	})
}

func (u *usersFiles) writtenBefore(moment time.Time, paths []string) []string {
	return without(paths, u.writtenSince(moment, paths))
}
