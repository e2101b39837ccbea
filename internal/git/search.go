package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

// Mentions reports whether any file of a commit or a tree holds one of some texts, each of a single line.
// They reach git on its stdin, where no other user can read them.
func (r *Repo) Mentions(tree string, texts ...string) bool {
	// A partial clone would fetch every file that it lacks.
	search := call{stdin: strings.Join(texts, "\n") + "\n", env: []string{"GIT_NO_LAZY_FETCH=1"}}
	_, err := r.exec(search, "grep", "--quiet", "--fixed-strings", "--no-recurse-submodules", "-f", "-", tree, "--")
	return err == nil
}

// FilesNamed lists the working files whose names match a pattern, ignored ones too, but none that lie deep in an
// ignored folder. Outside a repository it looks in the one folder.
func (r *Repo) FilesNamed(patterns ...string) []string {
	pathspecs := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}
	for _, pattern := range patterns {
		pathspecs = append(pathspecs, ":(glob)**/"+pattern)
	}

	ignored := splitNUL(r.ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	listed := slices.Concat(ignored, splitNUL(r.ask(pathspecs...)))
	for _, path := range append(ignored, "./") {
		if strings.HasSuffix(path, "/") {
			listed = append(listed, r.firstIn(path)...)
		}
	}

	files := slices.DeleteFunc(listed, func(file string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, filepath.Base(file))
			return matches
		})
	})
	slices.Sort(files)
	return slices.Compact(files)
}

// firstIn lists what a folder holds, or only the start of one that is full of data.
func (r *Repo) firstIn(folder string) []string {
	dir, err := os.Open(r.full(folder))
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()

	paths, _ := dir.Readdirnames(1000)
	for i, name := range paths {
		paths[i] = filepath.Join(folder, name)
	}
	return paths
}

// Files lists a tree's paths, all of them or those under the given ones.
func (r *Repo) Files(tree string, under ...string) ([]string, error) {
	out, err := r.run(slices.Concat([]string{"ls-tree", "-r", "-z", "--name-only", tree, "--"}, under)...)
	return splitNUL(out), err
}

// Edited reports whether a tracked file outside .loopty/ differs from HEAD.
func (r *Repo) Edited() bool { return !r.ok("diff", "--quiet", "HEAD", "--", ":(exclude).loopty") }

// IsAsIn reports whether a tracked file is as a commit has it.
func (r *Repo) IsAsIn(commit, path string) bool {
	return r.ok("diff", "--quiet", commit, "--", ":(literal)"+path)
}

// StagedPaths lists the paths at which git's index differs from HEAD, conflicts included.
func (r *Repo) StagedPaths() ([]string, error) {
	out, err := r.run("diff-index", "--cached", "--name-only", "-z", "HEAD", "--")
	return splitNUL(out), err
}

// Fingerprint names a tree's contents outside .loopty/.
func (r *Repo) Fingerprint(tree string) (string, error) {
	out, err := r.run("ls-tree", "-r", "-z", tree)
	lines := slices.DeleteFunc(splitNUL(out), func(line string) bool {
		_, path, _ := strings.Cut(line, "\t")
		return IsOurs(path)
	})
	return text.Hash(joinNUL(lines)), err
}

// WorkingFiles lists the files that git tracks, and the untracked ones that it does not ignore.
func (r *Repo) WorkingFiles() ([]string, error) {
	out, err := r.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
	return splitNUL(out), err
}

// Uncommitted lists the paths at which the files or git's index differ from a commit, and the untracked files
// that are not ignored. Unlike a survey, it hides nothing and does not need HEAD.
func (r *Repo) Uncommitted(commit string) ([]string, error) {
	var paths []string
	for _, args := range [][]string{
		{"diff", "--name-only", "-z", "--ignore-submodules=none", commit, "--"},
		{"diff", "--name-only", "-z", "--cached", commit, "--"},
		{"ls-files", "-z", "--others", "--exclude-standard"},
	} {
		out, err := r.run(args...)
		if err != nil {
			return nil, err
		}
		paths = append(paths, splitNUL(out)...)
	}

	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Tracks reports whether the file at a path came with the repository: whether it, or the file that it links to,
// is in the index here or in a submodule. A git that cannot tell is taken to say yes.
func (r *Repo) Tracks(path string) bool {
	file, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	file, err = filepath.Rel(r.Root, file)
	if err != nil || !filepath.IsLocal(file) {
		return false
	}

	// On macOS a file answers to its name in any case.
	listed, err := r.run("ls-files", "--recurse-submodules", "--", ":(literal,icase)"+file)
	return err != nil || listed != ""
}

// HasLFSFiles reports whether any tracked file is stored with Git LFS.
func (r *Repo) HasLFSFiles() bool { return r.ask("ls-files", "--", ":(attr:filter=lfs)") != "" }

// PrivateFiles returns the ignored files that only their owner can read, by the blob that each would be. It stores no
// blob, and leaves out what is in an ignored folder and what is too short or too long to be a key or a setting.
func (r *Repo) PrivateFiles() map[string]string {
	const shortest, longest = 8, 1 << 20
	isPrivate := func(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode().Perm()&0o077 == 0 }

	// Under a umask of 077 every file is so, and its mode says nothing.
	if head, err := os.Stat(filepath.Join(r.GitDir, "HEAD")); err != nil || isPrivate(head) {
		return nil
	}

	ignored := splitNUL(r.ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	private := slices.DeleteFunc(ignored, func(file string) bool {
		info := r.lookAt(file)
		return info == nil || !isPrivate(info) || info.Size() < shortest || info.Size() > longest || IsOurs(file)
	})

	// One file that cannot be read must not hide the others, so each is hashed by itself.
	files := map[string]string{}
	for _, file := range private {
		if blob := r.ask("hash-object", "--no-filters", "--", file); blob != "" {
			files[blob] = file
		}
	}
	return files
}

// HoldsBlob reports whether a tree or a commit has a blob, under any name.
func (r *Repo) HoldsBlob(tree, blob string) bool {
	return strings.Contains(r.ask("ls-tree", "-r", tree), " blob "+blob+"\t")
}

// patternSyntax matches the characters that have a meaning in an ignore pattern.
var patternSyntax = regexp.MustCompile(`[\\*?[ ]`)

// Exclude has git ignore some files in this clone alone, so that `git add -A` does not take them.
func (r *Repo) Exclude(paths []string) error {
	file := filepath.Join(r.CommonDir, "info", "exclude")
	old, _ := os.ReadFile(file) // A clone need not have one.
	known := strings.Split(string(old), "\n")

	added := ""
	for _, path := range paths {
		line := "/" + patternSyntax.ReplaceAllString(path, `\$0`)
		if !slices.Contains(known, line) {
			added += "\n" + line
		}
	}
	if added == "" {
		return nil
	}

	// The file may be a link to one that the user shares between clones, so it is written in place.
	_ = os.MkdirAll(filepath.Dir(file), 0o777) // If this fails, so does the next call.
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err == nil {
		_, err = f.WriteString(added + "\n")
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return fmt.Errorf("telling git what to ignore: %w", err)
	}
	return nil
}

// Ignores reports whether git's rules would keep a path out of a commit.
func (r *Repo) Ignores(path string) bool { return r.ignoredAmong([]string{path})[path] }

// ignoredAmong returns those of the paths that an ignore rule matches, tracked or not.
func (r *Repo) ignoredAmong(paths []string) map[string]bool {
	matched := map[string]bool{}
	if len(paths) == 0 {
		return matched
	}

	// The leading ./ keeps a colon from being read as a pathspec's magic. git fails if nothing matches.
	var input strings.Builder
	for _, path := range paths {
		input.WriteString("./" + path + "\x00")
	}

	out, _ := r.exec(call{stdin: input.String()}, "check-ignore", "--no-index", "-z", "--stdin")
	for _, path := range splitNUL(out) {
		matched[strings.TrimPrefix(path, "./")] = true
	}
	return matched
}
