package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mentions reports whether any file of a commit or a tree holds one of some texts, each of a single line.
// They reach git on its stdin, where no other user can read them.
func (r *Repo) Mentions(tree string, texts ...string) bool {
	// A partial clone would fetch every file that it lacks.
	search := call{stdin: strings.Join(texts, "\n") + "\n", env: []string{"GIT_NO_LAZY_FETCH=1"}}
	_, err := r.exec(search, "grep", "--quiet", "--fixed-strings", "--no-recurse-submodules", "-f", "-", tree, "--")
	return err == nil
}

// FilesNamed lists the working files whose names match a pattern, ignored ones too, but none in an ignored folder.
// Outside a repository it looks in the one folder.
func (r *Repo) FilesNamed(patterns ...string) []string {
	listed := r.ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")

	pathspecs := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}
	for _, pattern := range patterns {
		pathspecs = append(pathspecs, ":(glob)**/"+pattern)

		atTop, _ := fs.Glob(os.DirFS(r.Root), pattern)
		listed += joinNUL(atTop)
	}

	files := slices.DeleteFunc(splitNUL(listed+r.ask(pathspecs...)), func(file string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, filepath.Base(file))
			return matches
		})
	})
	slices.Sort(files)
	return slices.Compact(files)
}

// RemoteURLs returns the URL of every remote, as it is configured.
func (r *Repo) RemoteURLs() []string {
	var urls []string
	for line := range strings.Lines(r.ask("config", "--get-regexp", `^remote\..*\.(push)?url$`)) {
		_, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, address)
	}
	return urls
}
