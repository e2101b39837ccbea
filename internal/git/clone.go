package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Clone makes dir a repository of its own with this one's history, detached at commit. It has this checkout's
// submodules, hooks, filters, sparse patterns and remotes. This repository is not among those remotes, so nothing
// done there can reach it.
func (r *Repo) Clone(dir, commit string) error {
	clone, err := r.checkOutCopy(dir, commit)
	if err != nil {
		return err
	}

	if _, err := clone.run("config", "core.hooksPath", r.HooksDir()); err != nil {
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
	if _, err := r.run(append(args, r.CommonDir, dir)...); err != nil {
		return nil, err
	}

	// A shallow repository is copied instead of shared, and then lacks what no branch reaches.
	alternates := filepath.Join(dir, ".git", "objects", "info", "alternates")
	if err := os.WriteFile(alternates, []byte(filepath.Join(r.CommonDir, "objects")+"\n"), 0o666); err != nil {
		return nil, fmt.Errorf("sharing git's objects with a clone: %w", err)
	}

	clone := at(dir)
	if _, err := clone.run("remote", "remove", "origin"); err != nil {
		return nil, err
	}
	if err := r.copySparsePatterns(clone); err != nil {
		return nil, err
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
		_, _ = clone.run("config", "--remove-section", "remote.lazy") // git makes it only if it has to fetch.
	}
	return clone, err
}

// copySettings gives a clone those of the repository's own settings whose keys match a pattern.
// `git lfs install --local` defines its filter there, and without that a clone would get pointers in place of files.
func (r *Repo) copySettings(clone *Repo, pattern string) error {
	for _, setting := range splitNUL(r.ask("config", "--local", "--includes", "-z", "--get-regexp", pattern)) {
		key, value, hasValue := strings.Cut(setting, "\n")
		if !hasValue {
			value = "true"
		}
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, "url") {
			value = r.absoluteURL(value)
		}
		if _, err := clone.run("config", "--add", "--", key, value); err != nil {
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
	from, folder := filepath.Join(gitDir, "info", name), filepath.Join(clone.Root, ".git", "info")
	if !exists(from) {
		return nil
	}

	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("giving a clone info/%s: %w", name, err)
	}
	if err := copyFile(from, filepath.Join(folder, name)); err != nil {
		return fmt.Errorf("giving a clone info/%s: %w", name, err)
	}
	return nil
}

func (r *Repo) copySparsePatterns(clone *Repo) error {
	if !r.isSparse() {
		return nil
	}

	if err := copyInfo(r.GitDir, clone, "sparse-checkout"); err != nil {
		return err
	}

	_, err := clone.run("config", "core.sparseCheckout", "true")
	return err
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
