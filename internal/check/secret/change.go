package secret

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// mostFindings bounds the memory that a file full of tokens can take.
const mostFindings = 1000

// The agent reads these, so they do not tell it how to clear a finding itself.
const (
	newEnvFile = "a new .env file"
	fixEnvFile = "delete it, or list it in .gitignore; if it holds no secret, the user can pass --allow-secret for it"
	fixShape   = "take it out, or use a placeholder with x in place of its characters; " +
		"if a test key must stay, the user can pass --allow-secret"
	fixCopy  = "delete it, or put placeholders in it; if it holds no secret, the user can pass --allow-secret for it"
	fixValue = "take it out, and have the code read it from the environment; in an example, use a placeholder"
)

// A search looks for the secrets that were added since a commit or a tree.
type search struct {
	repo *git.Repo
	// globs are those of --allow-secret: the paths that may hold test keys, and so have nothing to hide.
	globs []string
	// base says which of the user's values were there before.
	base *tracked
}

func newSearch(repo *git.Repo, base string, allowed []string) search {
	return search{repo: repo, globs: allowed, base: &tracked{repo: repo, commit: base}}
}

func (s search) allowed(path string) bool { return text.MatchesAny(s.globs, path) }

// inLine reports whether a line of a file holds a secret, of what kind, and what to do about it.
// An allowed path may hold test keys, but not the user's own secrets. A line that is in no file has the path "".
func (s search) inLine(path, line string) (kind, fix string, found bool) {
	if value, found := ownIn(line, s.base); found {
		return value.kind(), fixValue, true
	}

	kind, found = matchShape(line)
	return kind, fixShape, found && (path == "" || !s.allowed(path))
}

func finding(file string, line int, kind, fix string) stage.Finding {
	return stage.Finding{Severity: stage.Blocker, File: file, Line: line, Evidence: kind, Fix: fix}
}

// Check fails a change that adds a secret or a .env file, except in the paths that match the allowed globs.
func Check(repo *git.Repo, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := newSearch(repo, change.Base, allowed).inChange(change)
		return stage.Veto("a secret", findings), err
	}
	return stage.Check{Name: "secrets", Silent: true, Judge: judge}
}

// inChange finds the secrets and the .env files that a change adds. It names the place, never the value.
func (s search) inChange(change stage.Change) ([]stage.Finding, error) {
	var findings []stage.Finding
	hasFinding, mayHoldKey := map[string]bool{}, map[string]bool{}
	err := change.Added(func(path string, number int, line string) {
		kind, fix, found := s.inLine(path, line)
		if found && len(findings) < mostFindings {
			findings = append(findings, finding(path, number, kind, fix))
			hasFinding[path] = true
		}
		if !mayHoldKey[path] && mayBeKeyBody(line) {
			mayHoldKey[path] = true
		}
	})
	if err != nil {
		return nil, fmt.Errorf("looking for secrets: %w", err)
	}

	// The added lines do not tell the whole story of every file.
	var whole []stage.File
	for _, file := range change.Files {
		if file.Path == "" {
			continue
		}
		if original := s.originalOf(file); original != "" && !hasFinding[file.Path] {
			findings = append(findings, finding(file.Path, 0, "a copy of the private file "+original, fixCopy))
		}
		if file.Path != file.OldPath {
			findings = append(findings, s.inNewPath(file.Path)...)
		}

		// git shows no lines for a file that is binary, in UTF-16, or marked -diff.
		undiffed := file.Insertions+file.Deletions == 0 && file.Blob != file.OldBlob
		leftAllowedPath := file.OldPath != "" && s.allowed(file.OldPath)
		if leftAllowedPath {
			file.OldBlob = ""
		}
		if !hasFinding[file.Path] && (undiffed || leftAllowedPath || mayHoldKey[file.Path]) {
			whole = append(whole, file)
		}
	}

	// A few at a time, since a change may bring any number of large files.
	for batch := range slices.Chunk(whole, 16) {
		more, err := s.inWholeFiles(batch)
		if err != nil {
			return nil, fmt.Errorf("looking for secrets: %w", err)
		}
		findings = append(findings, more...)
	}
	return findings, nil
}

// originalOf names the private file of which a changed file is an exact copy, or returns "". What the repository held
// already is no secret: the private file may itself be a copy of an example.
func (s search) originalOf(file stage.File) string {
	known.Lock()
	original := known.private[file.Blob]
	known.Unlock()

	if original == "" || s.allowed(file.Path) || s.allowed(original) || s.repo.HoldsBlob(s.base.commit, file.Blob) {
		return ""
	}
	return original
}

func (s search) inNewPath(path string) []stage.Finding {
	if value, found := ownIn(path, s.base); found {
		return []stage.Finding{finding(path, 0, value.kind()+", in the file's name", "rename the file")}
	}
	if IsEnvFile(path) && !s.allowed(path) {
		return []stage.Finding{finding(path, 0, newEnvFile, fixEnvFile)}
	}
	return nil
}

// inWholeFiles reads both versions of each file, and finds the secrets that only the new one has.
func (s search) inWholeFiles(files []stage.File) ([]stage.Finding, error) {
	var ids []string
	for _, file := range files {
		ids = append(ids, file.OldBlob, file.Blob)
	}

	blobs := map[string]blob{}
	err := s.repo.EachBlob(ids, func(id string, _ int, content io.Reader) (err error) {
		blobs[id], err = s.read(content)
		return err
	})
	if err != nil {
		return nil, err
	}

	var findings []stage.Finding
	for _, file := range files {
		before, now := blobs[file.OldBlob], blobs[file.Blob]
		if now.own.value != "" && now.own.value != before.own.value {
			findings = append(findings, finding(file.Path, 0, now.own.kind(), fixValue))
			continue
		}
		if s.allowed(file.Path) {
			continue
		}

		had := map[string]bool{}
		for line := range strings.Lines(before.text) {
			had[strings.TrimSpace(line)] = true
		}
		hits := inFile(now.text, func(line string) bool { return !had[line] })
		for _, hit := range hits[:min(len(hits), mostFindings)] {
			findings = append(findings, finding(file.Path, hit.Line, hit.Kind, fixShape))
		}
	}
	return findings, nil
}

// A blob is what matters of one version of a file.
type blob struct {
	// text is "" for a binary file.
	text string
	// own is the first of the user's secrets in it, if there is one.
	own spelling
}

// read keeps all of a text, whatever its size. A binary file, such as a database, is searched a piece at a time.
func (s search) read(content io.Reader) (blob, error) {
	const piece = 1 << 20

	decoded, isText := text.Sniff(content)
	if isText {
		data, err := io.ReadAll(decoded)
		own, _ := ownIn(string(data), s.base)
		return blob{text: string(data), own: own}, err
	}

	for held := ""; ; {
		data, err := io.ReadAll(io.LimitReader(decoded, piece))
		joined := held + string(data)

		own, found := ownIn(joined, s.base)
		if found || err != nil || len(data) < piece {
			return blob{own: own}, err
		}
		held = joined[unfinished(joined):]
	}
}

// Committed is a secret that a push of some commits would publish.
type Committed struct {
	Path string // "" for one in a commit's message
	Kind string // such as "GitHub token"
	line string // "" for a .env file
}

// InCommits returns the secrets that the commits after base, up to head, add to files or hold
// in their messages.
func InCommits(repo *git.Repo, base, head string, allowed []string) ([]Committed, error) {
	s := newSearch(repo, base, allowed)

	var secrets []Committed
	bodyLines := map[string]map[string]bool{} // By path, the added lines that may be part of a key.

	paths, err := repo.History(base, head, func(path string, _ int, line string) {
		kind, _, found := s.inLine(path, line)
		switch {
		case found && len(secrets) < mostFindings:
			secrets = append(secrets, Committed{Path: path, Kind: kind, line: line})
		case mayBeKeyBody(line) && !s.allowed(path):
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
		if !IsEnvFile(path) || s.allowed(path) {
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
	secrets = append(secrets, keys...)

	messages, err := repo.Log("%B", git.Range(base, head))
	if err != nil {
		return nil, fmt.Errorf("reading the commits' messages: %w", err)
	}
	for line := range strings.Lines(strings.Join(messages, "\n")) {
		if kind, _, found := s.inLine("", line); found {
			secrets = append(secrets, Committed{Kind: kind, line: line})
		}
	}
	return secrets, nil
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

// HistoryCheck fails on a secret that a commit between the change's base and head holds and the files no longer
// show, since a push would publish it all the same.
func HistoryCheck(repo *git.Repo, head string, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		present, err := newSearch(repo, change.Base, allowed).inChange(change)
		if err != nil {
			return stage.Verdict{}, err
		}
		committed, err := InCommits(repo, change.Base, head, allowed)
		if err != nil {
			return stage.Verdict{}, err
		}

		// One finding a file is enough, and the secrets check gives that for a file that still holds one.
		told := map[string]bool{}
		for _, finding := range present {
			told[finding.File] = true
		}

		var findings []stage.Finding
		for _, found := range committed {
			if told[found.Path] || found.clearedIn(repo, change.Tree) {
				continue
			}
			told[found.Path] = true

			where := ", in an earlier commit"
			if found.Path == "" {
				where = ", in a commit's message"
			}
			findings = append(findings, finding(found.Path, 0, found.Kind+where, "rewrite that commit before you push"))
		}
		return stage.Veto("a secret", findings), nil
	}
	return stage.Check{Name: "history", Silent: true, Judge: judge}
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
