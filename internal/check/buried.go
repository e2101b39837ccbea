package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// A CommittedSecret is a secret that a push of some commits would publish.
type CommittedSecret struct {
	Path string // "" for one in a commit's message
	Kind string // such as "GitHub token"
	line string // "" for a .env file
}

// SecretsInCommits returns the secrets that the commits after base, up to head, add to files or hold
// in their messages. The paths that match the allowed globs hold none.
func SecretsInCommits(repo *git.Repo, base, head string, allowed []string) ([]CommittedSecret, error) {
	var secrets []CommittedSecret
	bodyLines := map[string]map[string]bool{} // By path, the added lines that may be part of a key.

	paths, err := repo.History(base, head, func(path string, _ int, line string) {
		kind, found := secret.Match(line)
		switch {
		case found && len(secrets) < mostFindings && !Matches(allowed, path):
			secrets = append(secrets, CommittedSecret{Path: path, Kind: kind, line: line})
		case secret.MayBeKeyBody(line) && !Matches(allowed, path):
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
		if !secret.IsEnvFile(path) || Matches(allowed, path) {
			continue
		}
		if isNew := base == "" || repo.Resolve(base+":"+path) == ""; isNew {
			secrets = append(secrets, CommittedSecret{Path: path, Kind: newEnvFile})
		}
	}

	keys, err := replacedKeys(repo, git.Range(base, head), bodyLines)
	if err != nil {
		return nil, fmt.Errorf("looking for replaced keys: %w", err)
	}

	inMessages, err := secretsInMessages(repo, git.Range(base, head))
	if err != nil {
		return nil, fmt.Errorf("reading the commits' messages: %w", err)
	}
	return slices.Concat(secrets, keys, inMessages), nil
}

// replacedKeys finds the added lines that stood under a key's header in some version of their file.
func replacedKeys(repo *git.Repo, commits string, bodyLines map[string]map[string]bool) ([]CommittedSecret, error) {
	var secrets []CommittedSecret
	for _, path := range slices.Sorted(maps.Keys(bodyLines)) {
		versions, err := repo.Log("%H", commits, "--full-history", "--", ":(literal)"+path)
		if err != nil {
			return nil, err
		}

		for _, commit := range versions {
			content, _ := repo.Show(commit + ":" + path) // The commit may have deleted the file.
			for _, hit := range secret.InFile(string(content), func(line string) bool { return bodyLines[path][line] }) {
				secrets = append(secrets, CommittedSecret{Path: path, Kind: hit.Kind, line: hit.Text})
			}
		}
	}
	return secrets, nil
}

func secretsInMessages(repo *git.Repo, commits string) ([]CommittedSecret, error) {
	messages, err := repo.Log("%B", commits)
	if err != nil {
		return nil, err
	}

	var secrets []CommittedSecret
	for line := range strings.Lines(strings.Join(messages, "\n")) {
		if kind, found := secret.Match(line); found {
			secrets = append(secrets, CommittedSecret{Kind: kind, line: line})
		}
	}
	return secrets, nil
}

// Buried fails on a secret that a commit after the change's base holds and the files no longer show,
// since a push would publish it all the same.
func Buried(repo *git.Repo, head string, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		present, err := addedSecrets(repo, change, allowed)
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("looking for secrets: %w", err)
		}

		committed, err := SecretsInCommits(repo, change.Base, head, allowed)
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
			if !told[found.Path] && !found.clearedIn(repo, change.Tree) {
				told[found.Path] = true
				findings = append(findings, found.finding())
			}
		}
		return veto("a secret", findings), nil
	}

	return stage.Check{Name: "history", Silent: true, Judge: judge}
}

// clearedIn reports whether the secret's line is still in a tree in which the secrets check found
// nothing. Only a later loopty:allow can explain that.
func (c CommittedSecret) clearedIn(repo *git.Repo, tree string) bool {
	if c.Path == "" || c.line == "" {
		return false
	}

	content, _ := repo.Show(tree + ":" + c.Path) // A file that is gone clears nothing.
	return strings.Contains(string(content), strings.TrimSpace(c.line))
}

func (c CommittedSecret) finding() stage.Finding {
	const fix = "rewrite that commit before you push"

	if c.Path == "" {
		return blocker("", 0, c.Kind+", in a commit's message", fix)
	}
	return blocker(c.Path, 0, c.Kind+", in an earlier commit", fix)
}
