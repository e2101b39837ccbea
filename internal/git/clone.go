package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Clone makes dir a repository of its own with this one's history, detached at commit. It has this checkout's
// submodules, hooks and sparse patterns. It has no remote, so nothing done there can reach this one.
func (r *Repo) Clone(dir, commit string) error {
	clone, err := r.checkOutCopy(dir, commit)
	if err != nil {
		return err
	}

	if _, err := clone.run("config", "core.hooksPath", r.HooksDir()); err != nil {
		return err
	}
	return r.copySubmodules(clone)
}

// checkOutCopy is Clone without the submodules and the hooks.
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

	source := r.lazySource()
	_, err := clone.run(append(source, "checkout", "--quiet", "--detach", commit)...)
	if source != nil {
		_, _ = clone.run("config", "--remove-section", "remote.lazy") // git makes it only if it has to fetch.
	}
	return clone, err
}

func (r *Repo) copySparsePatterns(clone *Repo) error {
	if !r.isSparse() {
		return nil
	}

	patterns := filepath.Join("info", "sparse-checkout")
	if err := os.MkdirAll(filepath.Join(clone.Root, ".git", "info"), 0o777); err != nil {
		return fmt.Errorf("copying the sparse patterns: %w", err)
	}
	if err := copyFile(filepath.Join(r.GitDir, patterns), filepath.Join(clone.Root, ".git", patterns)); err != nil {
		return fmt.Errorf("copying the sparse patterns: %w", err)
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
