package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/text"
)

// Clone makes dir a repository of its own with this one's history, detached at commit. It has this checkout's
// submodules, hooks, filters, sparse patterns and remotes. This repository is not among those remotes, so nothing
// done there can reach it.
func (r *Repo) Clone(dir, commit string) error {
	clone, err := r.checkOutCopy(dir, commit)
	if err != nil {
		return err
	}

	if err := clone.do("config", "core.hooksPath", r.HooksDir()); err != nil {
		return err
	}
	if err := r.copySettings(clone, `^(hook\.|url\.|remote\..*\.(url|pushurl|fetch)$)`); err != nil {
		return err
	}

	// A check may compare with origin/main.
	tracking := r.ask("for-each-ref", "--format=update %(refname) %(objectname)", "refs/remotes/")
	if tracking != "" {
		update := append(clone.withoutHooks(), "update-ref", "--stdin")
		if _, err := clone.exec(call{stdin: tracking + "\n"}, update...); err != nil {
			return err
		}
	}
	return r.copySubmodules(clone)
}

// checkOutCopy is Clone without the submodules, the hooks and the remotes.
func (r *Repo) checkOutCopy(dir, commit string) (*Repo, error) {
	args := []string{"clone", "--quiet", "--shared", "--no-checkout", "--origin=origin"}
	if lfs := filepath.Join(r.CommonDir, "lfs"); exists(lfs) {
		args = append(args, "--config=lfs.storage="+lfs)
	}
	if err := r.do(append(args, r.CommonDir, dir)...); err != nil {
		return nil, err
	}

	// A shallow repository is copied instead of shared, and then lacks what no branch reaches.
	alternates := filepath.Join(dir, ".git", "objects", "info", "alternates")
	if err := os.WriteFile(alternates, []byte(filepath.Join(r.CommonDir, "objects")+"\n"), 0o666); err != nil {
		return nil, fmt.Errorf("sharing git's objects with a clone: %w", err)
	}

	clone := at(dir)
	if err := clone.do("remote", "remove", "origin"); err != nil {
		return nil, err
	}
	if r.isSparse() {
		if err := copyInfo(r.GitDir, clone, "sparse-checkout"); err != nil {
			return nil, err
		}
		if err := clone.do("config", "core.sparseCheckout", "true"); err != nil {
			return nil, err
		}
	}
	if err := r.copySettings(clone, `^filter\.`); err != nil {
		return nil, err
	}
	if err := copyInfo(r.CommonDir, clone, "attributes"); err != nil {
		return nil, err
	}

	source := r.lazySource()
	_, err := clone.run(append(source, "checkout", "--quiet", "--detach", commit)...)
	if source != nil {
		_ = clone.do("config", "--remove-section", "remote.lazy") // git makes it only if it has to fetch.
	}
	return clone, err
}

// copySettings gives a clone those of the repository's own settings whose keys match a pattern.
// `git lfs install --local` defines its filter there, and without that a clone would get pointers in place of files.
func (r *Repo) copySettings(clone *Repo, pattern string) error {
	for key, value := range r.settings(pattern, "--local", "--includes") {
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, "url") {
			value = r.absoluteURL(value)
		}
		if err := clone.do("config", "--add", "--", key, value); err != nil {
			return err
		}
	}
	return nil
}

// absoluteURL returns a remote's address in a form that holds in any folder. A relative path was written for the main
// checkout. As in git, an address is a path unless it has a colon before its first slash.
func (r *Repo) absoluteURL(address string) string {
	first, _, _ := strings.Cut(address, "/")
	if first == "" || strings.Contains(first, ":") || strings.HasPrefix(first, "~") {
		return address
	}

	if filepath.Base(r.CommonDir) == ".git" {
		return filepath.Join(filepath.Dir(r.CommonDir), address)
	}
	return filepath.Join(r.Root, address)
}

// copyInfo gives a clone one file from the info folder of a git folder, if it is there.
func copyInfo(gitDir string, clone *Repo, name string) error {
	err := text.CopyFile(filepath.Join(gitDir, "info", name), filepath.Join(clone.Root, ".git", "info", name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("giving a clone info/%s: %w", name, err)
	}
	return nil
}

// lazySource returns the options with which one command in a clone can fetch the files that a partial
// repository has never downloaded.
func (r *Repo) lazySource() []string {
	setting, _, _ := strings.Cut(r.ask("config", "--get-regexp", `^remote\..*\.promisor$`, "true"), " ")
	if setting == "" {
		return nil
	}

	remote := strings.TrimSuffix(strings.TrimPrefix(setting, "remote."), ".promisor")
	return []string{"-c", "remote.lazy.url=" + r.RemoteURL(remote), "-c", "remote.lazy.promisor=true"}
}

// MoveClone gives a checkout that Clone made the files of another commit or tree. It leaves untracked files alone.
func (r *Repo) MoveClone(dir, rev string) error {
	commit, err := r.CommitOf(rev)
	if err != nil {
		return err
	}
	return at(dir).do("reset", "--quiet", "--hard", commit)
}
