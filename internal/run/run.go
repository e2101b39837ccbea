package run

import (
	"fmt"
	"path/filepath"
	"strconv"

	"loopty/internal/text"
)

// DefaultRun is the name of the run that has no branch of its own.
const DefaultRun = "default"

// A Run is one journal folder, across any number of invocations.
type Run struct {
	Name string
	// Folder is the name as one element of a path or a ref.
	Folder string
	// RecordDir holds the journal and the summary.
	RecordDir string
	// StateDir holds what is private. It is "" outside a repository.
	StateDir string
}

// JournalDir holds a file for each iteration.
func (r Run) JournalDir() string { return filepath.Join(r.RecordDir, "journal") }

// HasJournal reports whether the run has finished an iteration.
func (r Run) HasJournal() bool { return len(MarkdownIn(r.JournalDir())) > 0 }

// SummaryFile describes the latest invocation.
func (r Run) SummaryFile() string { return filepath.Join(r.RecordDir, "last-run-summary.md") }

// GoalFile is the run's own goal, which one in a worktree may have.
func (r Run) GoalFile() string { return filepath.Join(r.RecordDir, "prompt.md") }

// RequestFile holds the id of the request that a test-first run was begun for.
func (r Run) RequestFile() string { return filepath.Join(r.RecordDir, "request") }

// StateFile names a path in the run's private state. It is "" outside a repository, where there is none.
func (r Run) StateFile(elem ...string) string {
	if r.StateDir == "" {
		return ""
	}
	return filepath.Join(append([]string{r.StateDir}, elem...)...)
}

func (r Run) liveFile() string { return r.StateFile("live.yaml") }

// InboxDir is the folder through which other shells reach the run.
func (r Run) InboxDir() string { return r.StateFile("inbox") }

// LogsDir holds every prompt and transcript.
func (r Run) LogsDir() string { return r.StateFile("logs") }

// ProgressLog holds the lines of progress.
func (r Run) ProgressLog() string { return r.StateFile("progress.log") }

// ScratchDir holds files that checks and flows need outside the tree.
func (r Run) ScratchDir() string { return r.StateFile("scratch") }

// GoalCopy holds the goal of a flow that has no file for it, so that checks can read it.
func (r Run) GoalCopy() string { return r.StateFile("scratch", "goal.md") }

// ChecksFile holds the checks of the goal's latest invocation.
func (r Run) ChecksFile() string { return r.StateFile("checks.yaml") }

// BaselineFile holds what the verify commands last said of the branch.
func (r Run) BaselineFile() string { return r.StateFile("baseline.yaml") }

// CleanCheckFile says whether the branch has work that no clean checkout has cleared, and since which commit.
func (r Run) CleanCheckFile() string { return r.StateFile("clean-check.yaml") }

// LedgerDir holds the ledger of the files that git does not protect, and the copies of them.
func (r Run) LedgerDir() string { return r.StateFile("yours") }

// ChangedDir holds what stood in the place of a guarded file that was put back.
func (r Run) ChangedDir() string { return r.StateFile("changed") }

// RestoredFile names the killed invocation whose guarded files have been put back.
func (r Run) RestoredFile() string { return r.StateFile("restored") }

// RefsFile holds the branches, tags, stash entries and git's settings for as long as an agent works.
func (r Run) RefsFile() string { return r.StateFile("refs.json") }

// HeartbeatFile is touched for as long as an invocation or its agent lives.
func (r Run) HeartbeatFile() string { return r.StateFile("alive") }

// OldGuardCopy is where 0.3.0 kept the guarded files. It was that release's heartbeat too.
func (r Run) OldGuardCopy() string { return r.StateFile("guarded.jsonl") }

// OldHooksCopy is where 0.3.0 kept the commit hooks.
func (r Run) OldHooksCopy() string { return r.StateFile("hooks.json") }

// RestoreFile says which files are being put back, for as long as that takes.
func (r Run) RestoreFile() string { return r.StateFile("restoring.json") }

// BeforeHooksFile names the tree of the working files, while the hooks of the journal's commit may change them.
func (r Run) BeforeHooksFile() string { return r.StateFile("before-hooks") }

// UntrackedList is where 0.2.0 named the user's files.
func (r Run) UntrackedList() string { return r.StateFile("untracked") }

// EmptyGHConfig is a folder in which the gh program finds no login.
func (r Run) EmptyGHConfig() string { return r.StateFile("gh") }

// TempPrefix starts the names of the run's temporary folders, so that those of a killed run can be found.
func (r Run) TempPrefix() string { return "loopty-" + text.Hash(r.RecordDir) + "-" }

// Ref names one of the refs under which the run keeps work that is on no branch.
func (r Run) Ref(name string) string { return fmt.Sprintf("refs/loopty/%s/%s", r.Folder, name) }

// AttemptRef keeps the work of an iteration that did not land.
func (r Run) AttemptRef(iteration int) string { return r.Ref(strconv.Itoa(iteration)) }

// UndoneRef keeps what loopty took out of the checkout that was not an attempt, such as a check's changes.
func (r Run) UndoneRef(iteration int) string { return r.AttemptRef(iteration) + "-undone" }

// AcceptedRef keeps each state of the uncommitted work under --no-commit.
func (r Run) AcceptedRef() string { return r.Ref("accepted") }

// AsideRef keeps the working files for as long as another tree is measured in their place.
func (r Run) AsideRef() string { return r.Ref("aside") }

// SetupRef keeps what --setup changed in tracked files.
func (r Run) SetupRef() string { return r.AttemptRef(0) + "-setup" }

// UncommittedRef keeps the uncommitted files of a worktree that is removed or reset.
func (r Run) UncommittedRef() string { return r.Ref("uncommitted") }

// StashRef keeps an entry of the user's stash that was popped or dropped while an agent worked.
func (r Run) StashRef(commit string) string { return r.Ref("stash-" + text.ShortCommit(commit)) }

// GoneRefs is the folder of refs that keeps the branches and tags which were deleted during an iteration.
func (r Run) GoneRefs(iteration int) string { return r.AttemptRef(iteration) + "-gone" }

// ShippedRef keeps a branch that was deleted after its merge.
func (r Run) ShippedRef() string { return r.Ref("shipped") }

// CleanedRef keeps the last commit of a deleted branch whose worktree was removed.
func (r Run) CleanedRef() string { return r.Ref("cleaned") }

// Flag is what selects the run in a command that is shown to the user.
func (r Run) Flag() string {
	if r.Name == DefaultRun {
		return ""
	}
	return " --run " + text.Quote(r.Name)
}
