package secret

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// Committed is a secret that a push of some commits would publish.
type Committed struct {
	Path string // "" for one in a commit's message
	Kind string // such as "GitHub token"
	line string // "" for a .env file
}

// committedIn returns the secrets that the commits after base, up to head, add to files or hold
// in their messages.
func committedIn(repo *git.Repo, base, head string, allowed Allowed) ([]Committed, error) {
	s := newSearch(repo, base, allowed)

	var secrets []Committed
	bodyLines := map[string]map[string]bool{} // By path, the added lines that may be part of a key.

	paths, err := repo.History(base, head, func(path string, _ int, line string) {
		kind, _, found := s.inLine(path, line)
		switch {
		case found && len(secrets) < mostFindings:
			secrets = append(secrets, Committed{Path: path, Kind: kind, line: line})
		case mayBeKeyBody(line) && !allowed(path):
			if bodyLines[path] == nil {
				bodyLines[path] = map[string]bool{}
			}
			bodyLines[path][strings.TrimSpace(line)] = true
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading the commits: %w", err)
	}

	for _, path := range paths {
		if !IsEnvFile(path) || allowed(path) {
			continue
		}
		if isNew := base == "" || repo.Resolve(base+":"+path) == ""; isNew {
			secrets = append(secrets, Committed{Path: path, Kind: newEnvFile})
		}
	}

	keys, err := replacedKeys(repo, git.Range(base, head), bodyLines)
	if err != nil {
		return nil, fmt.Errorf("looking for replaced keys: %w", err)
	}

	inMessages, err := s.inMessages(git.Range(base, head))
	if err != nil {
		return nil, fmt.Errorf("reading the commits' messages: %w", err)
	}
	return slices.Concat(secrets, keys, inMessages), nil
}

// replacedKeys finds the added lines that stood under a key's header in some version of their file.
func replacedKeys(repo *git.Repo, commits string, bodyLines map[string]map[string]bool) ([]Committed, error) {
	var secrets []Committed
	for _, path := range slices.Sorted(maps.Keys(bodyLines)) {
		versions, err := repo.Log("%H", commits, "--full-history", "--", ":(literal)"+path)
		if err != nil {
			return nil, err
		}

		for _, commit := range versions {
			content, _ := repo.Show(commit + ":" + path) // The commit may have deleted the file.
			for _, hit := range inFile(string(content), func(line string) bool { return bodyLines[path][line] }) {
				secrets = append(secrets, Committed{Path: path, Kind: hit.Kind, line: hit.Text})
			}
		}
	}
	return secrets, nil
}

func (s search) inMessages(commits string) ([]Committed, error) {
	messages, err := s.repo.Log("%B", commits)
	if err != nil {
		return nil, err
	}

	var secrets []Committed
	for line := range strings.Lines(strings.Join(messages, "\n")) {
		if kind, found := s.inText(line); found {
			secrets = append(secrets, Committed{Kind: kind, line: line})
		}
	}
	return secrets, nil
}

// Buried finds the secrets that a commit after the change's base holds and the files no longer show,
// since a push would publish them all the same.
func Buried(repo *git.Repo, change stage.Change, head string, allowed Allowed) ([]stage.Finding, error) {
	present, err := InChange(repo, change, allowed)
	if err != nil {
		return nil, err
	}

	committed, err := committedIn(repo, change.Base, head, allowed)
	if err != nil {
		return nil, err
	}

	// One finding a file is enough, and the secrets check gives that for a file that still holds one.
	told := map[string]bool{}
	for _, finding := range present {
		told[finding.File] = true
	}

	var findings []stage.Finding
	for _, found := range committed {
		if !told[found.Path] && !found.clearedIn(repo, change.Tree) {
			told[found.Path] = true
			findings = append(findings, found.finding())
		}
	}
	return findings, nil
}

// clearedIn reports whether the secret's line is still in a tree in which the secrets check found
// nothing. Only a later loopty:allow can explain that.
func (c Committed) clearedIn(repo *git.Repo, tree string) bool {
	if c.Path == "" || c.line == "" {
		return false
	}

	content, _ := repo.Show(tree + ":" + c.Path) // A file that is gone clears nothing.
	return strings.Contains(string(content), strings.TrimSpace(c.line))
}

func (c Committed) finding() stage.Finding {
	const fix = "rewrite that commit before you push"

	if c.Path == "" {
		return finding("", 0, c.Kind+", in a commit's message", fix)
	}
	return finding(c.Path, 0, c.Kind+", in an earlier commit", fix)
}
