package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace/keep"
)

// CheckPlace refuses, before anything is changed, what git would refuse later.
func CheckPlace(ctx context.Context, p run.Project, s *config.Loop, goalFile string) error {
	if s.Branch == run.DefaultRun {
		return stage.Stopf(stage.Usage, "%q is the name of the plain loop's run", s.Branch).
			Hintf("choose another branch name")
	}
	if s.Branch != "" {
		if err := p.Git().CheckBranchName(s.Branch); err != nil {
			return err
		}
	}

	if p.Repo == nil {
		if err := checkNewRepository(p, s, goalFile); err != nil {
			return err
		}
	}

	if s.NoCommit {
		return nil
	}
	if err := p.Git().CheckIdentity(); err != nil || p.Repo == nil {
		return err
	}
	return p.Repo.CheckSigning(ctx)
}

// checkNewRepository keeps loopty from making a repository around others, whose changes it would never see, or of a
// folder that holds more than a goal.
func checkNewRepository(p run.Project, s *config.Loop, goalFile string) error {
	items, err := os.ReadDir(p.Dir)
	if err != nil {
		return err
	}

	var repositories, loose []string
	for _, item := range items {
		path := filepath.Join(p.Dir, item.Name())
		if text.Exists(filepath.Join(path, ".git")) {
			repositories = append(repositories, item.Name())
		} else if path != p.File() && path != goalFile {
			loose = append(loose, item.Name())
		}
	}

	if len(repositories) > 0 {
		return stage.Stopf(stage.Usage, "this folder is no git repository, and holds repositories of its own: %s",
			text.List(repositories)).
			Hintf("loopty commits to one repository; start it in each, as with loopty -C %s", text.Quote(repositories[0]))
	}
	if mindsFiles := !s.IncludeDirty && !s.NoCommit && !s.Worktree; mindsFiles && len(loose) > 0 {
		return stage.Stopf(stage.Usage, "this folder is not a git repository, and has uncommitted files: %s",
			text.List(loose)).
			Hintf("pass --include-dirty to run git init and commit them first, or do that yourself")
	}
	return nil
}

// Place finds the checkout that a run works in, and makes its worktree if need be.
// No worktree can be removed until release is called, so the caller locks the checkout first.
func Place(o Options) (w *Workspace, release func(), err error) {
	if !o.Settings.Worktree {
		// The run may be at work in a worktree, whose lock is not this checkout's.
		if state := o.Run.ReadLive(); state.Running() && state.Dir != o.Project.Dir {
			return nil, nil, run.LockedBy(state.Process.PID)
		}
		return &Workspace{Options: o, repo: o.Project.Repo}, func() {}, nil
	}

	release, err = lockWorktrees(o.Project)
	if err != nil {
		return nil, nil, err
	}
	w, err = placeInWorktree(o)
	if err != nil {
		release()
		return nil, nil, err
	}
	return w, release, nil
}

func placeInWorktree(o Options) (*Workspace, error) {
	p := o.Project
	if err := p.HideRecord(); err != nil {
		return nil, err
	}
	if err := p.Repo.EnsureCommit(); err != nil {
		return nil, err
	}

	dir, err := p.WorktreeFor(o.Run, o.Settings.WorktreeDir)
	if err != nil {
		return nil, err
	}
	if err := p.RecordWorktree(o.Run, dir); err != nil {
		return nil, err
	}

	// A worktree that the user has put inside the checkout is kept out of `git status`.
	if within := p.Relative(dir); filepath.IsLocal(within) && !git.IsOurs(within) && !text.Exists(dir) {
		if err := p.Repo.Exclude([]string{within}); err != nil {
			return nil, err
		}
	}

	repo, err := p.Repo.AddWorktree(dir, o.Settings.Branch, o.From)
	if err != nil {
		return nil, err
	}

	w := &Workspace{Options: o, repo: repo}
	if err := os.MkdirAll(w.Dir(), 0o777); err != nil {
		return nil, fmt.Errorf("making the project's folder in the worktree: %w", err)
	}
	return w, nil
}

// lockWorktrees waits its turn to add or remove a worktree, which git cannot do twice at once.
func lockWorktrees(p run.Project) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(p.WorktreesLock()), 0o700); err != nil {
		return nil, fmt.Errorf("locking the worktrees: %w", err)
	}

	gate := flock.New(p.WorktreesLock())
	if err := gate.Lock(); err != nil {
		return nil, fmt.Errorf("locking the worktrees: %w", err)
	}
	return func() { _ = gate.Unlock() }, nil
}

// inTurn runs do under the lock on the worktrees.
func inTurn(p run.Project, do func() error) error {
	release, err := lockWorktrees(p)
	if err != nil {
		return err
	}
	defer release()
	return do()
}

// WorktreeOf returns a run's worktree, or nil if it has none.
func WorktreeOf(p run.Project, r run.Run) *git.Repo {
	dir := p.WorktreeDir(r)
	if !text.Exists(filepath.Join(dir, ".git")) {
		if p.Repo == nil || !p.Repo.HoldsWorktree(dir) {
			return nil
		}
		worktree, _ := p.Repo.OpenWorktree(dir) // That writes the file again.
		return worktree
	}

	worktree, _ := git.Open(dir)
	return worktree
}

// WarnOfMissing names the uncommitted files of the user's checkout that a goal mentions and a worktree lacks.
func (w *Workspace) WarnOfMissing(goal string) {
	if !w.Settings.Worktree {
		return
	}

	endsPath := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("`'\"()[]<>,;:*@#", r) }
	var missing []string
	for _, word := range strings.FieldsFunc(goal, endsPath) {
		name := filepath.Clean(strings.TrimRight(word, ".!?"))
		if !filepath.IsLocal(name) || slices.Contains(missing, name) {
			continue
		}

		info, err := os.Stat(filepath.Join(w.Project.Dir, name))
		isPlainWord := !strings.ContainsAny(word, "/") && err == nil && info.IsDir()
		if err == nil && !isPlainWord && !text.Exists(filepath.Join(w.Dir(), name)) {
			missing = append(missing, name)
		}
	}

	if len(missing) > 0 {
		w.Progress.Warn("the goal mentions %s, which your checkout has and the worktree lacks; "+
			"commit it to %s, or copy it in with --setup", text.List(missing), w.branch)
	}
}

// sparingSettings runs --setup in a worktree, and then puts back the settings that the worktree shares with the user's
// checkout. An install may point core.hooksPath at its own folder, which is gone once the worktree is.
//
// Several runs may be setting up at once, and one must not take another's changes for the user's settings. So the first
// saves the settings for them all, and the last removes that copy.
func (w *Workspace) sparingSettings(setUp func() error) error {
	saved := filepath.Join(w.repo.CommonDir, "loopty", "settings-before-setup")
	if err := os.MkdirAll(filepath.Dir(saved), 0o700); err != nil {
		return fmt.Errorf("saving git's settings: %w", err)
	}

	// The lock on the worktrees is taken for each change of hands, since a lock cannot be converted in one step.
	atWork := flock.New(saved + ".lock")
	defer func() { _ = atWork.Unlock() }()
	isAlone := func() bool {
		_ = atWork.Unlock()
		alone, _ := atWork.TryLock()
		_ = atWork.Unlock()
		return alone
	}

	err := inTurn(w.Project, func() error {
		if isAlone() {
			// A copy is left if a set-up was killed. The user may have changed any other setting since.
			if err := w.restoreSettings(saved, func(key string) bool { return key != git.HooksPath }); err != nil {
				return err
			}
			if err := text.WritePrivate(saved, []byte(w.repo.SettingsFiles()[0].Content)); err != nil {
				return fmt.Errorf("saving git's settings: %w", err)
			}
		}
		return atWork.RLock()
	})
	if err != nil {
		return err
	}

	failure := setUp()
	return errors.Join(failure, inTurn(w.Project, func() error {
		if err := w.restoreSettings(saved, git.IsRoutineSetting); err != nil || !isAlone() {
			return err
		}
		return os.Remove(saved)
	}))
}

// restoreSettings makes the repository's own settings what a copy has, if there is one, apart from the keys that stay.
func (w *Workspace) restoreSettings(saved string, stays func(key string) bool) error {
	content, err := os.ReadFile(saved)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the copy of git's settings: %w", err)
	}

	before := []git.SettingsFile{{Content: string(content)}}
	keys := slices.DeleteFunc(w.repo.ChangedSettings(before, w.repo.SettingsFiles()), stays)
	for _, key := range keys {
		if err := w.repo.RestoreSetting(before, key); err != nil {
			return err
		}
	}

	if len(keys) > 0 {
		w.Progress.Say("the set-up changed git's %s, which your checkout shares, so that is put back", text.List(keys))
	}
	return nil
}

// markPrepared records that --setup has succeeded, and which ignored files the worktree then had.
func (w *Workspace) markPrepared() error {
	ignored, err := ignoredIn(w.repo)
	if err != nil {
		return err
	}

	made := map[string]stamp{}
	for _, top := range ignored {
		eachFile(w.repo, top, func(path string, s stamp) { made[path] = s })
	}

	return run.Save(run.PreparedFile(w.repo), made)
}

// notMadeBySetup lists a worktree's ignored files that are not as --setup left them. A folder with nothing of --setup's
// in it is listed as a whole.
func notMadeBySetup(worktree *git.Repo) ([]string, error) {
	// 0.3.0 left the mark empty, and then no file is known to be --setup's.
	made, _ := run.Load[map[string]stamp](run.PreparedFile(worktree))

	ignored, err := ignoredIn(worktree)

	var others []string
	for _, top := range ignored {
		var unknown []string
		hasKnown := false
		eachFile(worktree, top, func(path string, s stamp) {
			if made[path] == s {
				hasKnown = true
			} else {
				unknown = append(unknown, path)
			}
		})

		if hasKnown {
			others = append(others, unknown...)
		} else if len(unknown) > 0 {
			others = append(others, top)
		}
	}
	return others, err
}

// ignoredIn lists the ignored files and folders of a checkout and of its submodules.
func ignoredIn(checkout *git.Repo) ([]string, error) {
	index, survey, err := checkout.NewIndex(filepath.Join(checkout.GitDir, "leftover-index"))
	if err != nil {
		return nil, err
	}
	return append(survey.Ignored, index.UncommittedInSubmodules()...), nil
}

// A stamp shows whether a file has been written.
type stamp struct {
	Size    int64 `json:"size"`
	Changed int64 `json:"changed"`
}

// eachFile visits a file, or the files in a folder. It passes over dependencies and caches, which hold nobody's work.
func eachFile(checkout *git.Repo, top string, visit func(path string, s stamp)) {
	_ = filepath.Walk(filepath.Join(checkout.Root, top), func(full string, info fs.FileInfo, err error) error {
		switch path := full[len(checkout.Root)+1:]; {
		case err != nil:
			visit(path, stamp{Size: -1})
		case !info.IsDir():
			visit(path, stamp{Size: info.Size(), Changed: info.ModTime().UnixNano()})
		case keep.IsCache(full):
			return fs.SkipDir
		}
		return nil
	})
}

// undoSetupEdits takes out what --setup did to tracked files, since that is no one's work.
func (w *Workspace) undoSetupEdits() error {
	survey, err := w.survey(run.IndexFile(w.repo))
	if err != nil || len(survey.Edited) == 0 {
		return err
	}

	w.hide(slices.Concat(survey.Untracked, survey.Ignored))
	if err := w.adoptHead(); err != nil {
		return err
	}
	if _, err := w.pinAndRestore(w.headTree, w.Run.SetupRef()); err != nil {
		return err
	}

	w.Progress.Warn("--setup changed %s; that is undone, and kept at %s", text.List(survey.Edited), w.Run.SetupRef())
	return nil
}
