package backlog

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Spec is one entry under `sources:`. The keys that each type takes are in sourceKeys.
type Spec struct {
	Type, Name, Path, URL, Repo, Label, JQL, Email, Done string
	Comments                                             bool
}

func sourceKeys(kind string) []string {
	switch kind {
	case "markdown":
		return []string{"type", "name", "path"}
	case "github", "gitea":
		return []string{"type", "name", "url", "repo", "label", "comments"}
	case "jira":
		return []string{"type", "name", "url", "jql", "email", "done", "comments"}
	}
	return nil
}

// Specs reads `sources:`. With none, the backlog is backlog/*.md.
func Specs(node *yaml.Node) ([]Spec, error) {
	entries := node.Content
	if node.IsZero() || node.Tag == "!!null" {
		return []Spec{{Type: "markdown", Name: "backlog", Path: "backlog/*.md"}}, nil
	} else if node.Kind != yaml.SequenceNode {
		entries = []*yaml.Node{node}
	}
	var specs []Spec
	for _, entry := range entries {
		spec, err := readSpec(entry)
		if err == nil && slices.ContainsFunc(specs, func(s Spec) bool { return text.Slug(s.Name) == text.Slug(spec.Name) }) {
			err = fmt.Errorf("%d: two sources are named %s; give one a `name:`", entry.Line, spec.Name)
		}
		if err != nil {
			return nil, stage.Stopf(stage.Usage, ".loopty/config.yaml:%v", err).Hintf("a source is a list entry such as {type: markdown, path: backlog/*.md} or {type: github, label: loopty}")
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func readSpec(entry *yaml.Node) (s Spec, err error) {
	var comments string
	fields := map[string]*string{"type": &s.Type, "name": &s.Name, "path": &s.Path, "url": &s.URL, "repo": &s.Repo,
		"label": &s.Label, "jql": &s.JQL, "email": &s.Email, "done": &s.Done, "comments": &comments}
	if entry.Kind != yaml.MappingNode {
		return s, fmt.Errorf("%d: a source needs keys, such as `type:`", entry.Line)
	}
	for pair := range slices.Chunk(entry.Content, 2) {
		values, err := text.Strings(pair[1])
		if err != nil || len(values) > 1 {
			return s, fmt.Errorf("%d: %s takes one value", pair[0].Line, pair[0].Value)
		}
		if field := fields[text.Key(pair[0].Value)]; field != nil {
			*field = strings.TrimSpace(strings.Join(values, ""))
		}
	}
	if s.Type = strings.ToLower(s.Type); s.Type == "" && s.Path != "" {
		s.Type = "markdown"
	}
	keys := sourceKeys(s.Type)
	if keys == nil {
		return s, fmt.Errorf("%d: a source's type is markdown, github, gitea or jira, not %q", entry.Line, s.Type)
	}
	for pair := range slices.Chunk(entry.Content, 2) {
		if !slices.Contains(keys, text.Key(pair[0].Value)) {
			return s, fmt.Errorf("%d: unknown key %q: a %s source takes %s", pair[0].Line, pair[0].Value, s.Type, strings.Join(keys, ", "))
		}
	}
	if s.Type == "markdown" {
		s.Name, s.Path = cmp.Or(s.Name, "backlog"), path.Clean(cmp.Or(s.Path, "backlog"))
		if !strings.ContainsAny(s.Path, "*?[{") && path.Ext(s.Path) != ".md" {
			s.Path = path.Join(s.Path, "*.md")
		}
	}
	s.Name, s.Label = cmp.Or(s.Name, s.Type), cmp.Or(s.Label, "loopty")
	s.Comments, err = text.Bool(cmp.Or(comments, "no"))
	switch {
	case err != nil:
		return s, fmt.Errorf("%d: comments: %w", entry.Line, err)
	case strings.ContainsAny(s.Name, ":/# \t"):
		return s, fmt.Errorf("%d: the name %q is not one word", entry.Line, s.Name)
	case s.Type == "markdown" && !filepath.IsLocal(s.Path):
		return s, fmt.Errorf("%d: the path %s is not within the repository", entry.Line, s.Path)
	case s.Type == "jira" && (s.URL == "" || s.JQL == ""):
		return s, fmt.Errorf("%d: a jira source needs url and jql", entry.Line)
	}
	return s, nil
}
