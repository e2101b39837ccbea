package backlog

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Spec is one entry under `sources:`.
type Spec struct {
	// Type is markdown, github, gitea or jira.
	Type string
	// Name is the source's part of an id.
	Name string
	// Path is the pattern of a Markdown source's files.
	Path string
	// URL is a tracker's address.
	URL string
	// Repo and Label select the issues of GitHub or Gitea.
	Repo  string
	Label string
	// JQL selects the tickets of Jira.
	JQL string
	// Email is the login for Jira Cloud.
	Email string
	// Done names the transition or the status that closes a Jira ticket.
	Done string
	// Comments has a ticket's comments passed on to the agent.
	Comments bool
}

// sourceKeys has the keys that each type takes.
var sourceKeys = map[string][]string{
	"markdown": {"type", "name", "path"},
	"github":   {"type", "name", "url", "repo", "label", "comments"},
	"gitea":    {"type", "name", "url", "repo", "label", "comments"},
	"jira":     {"type", "name", "url", "jql", "email", "done", "comments"},
}

// Specs reads `sources:`. With none, the backlog is the files in backlog/, and in backlog/tasks/ where Backlog.md
// keeps them.
func Specs(node *yaml.Node) ([]Spec, error) {
	const hint = "a source is a list entry such as {type: markdown, path: backlog/*.md} or {type: github, label: loopty}"

	if node.IsZero() || node.Tag == "!!null" {
		return []Spec{{Type: "markdown", Name: "backlog", Path: "backlog/{*,tasks/*}.md"}}, nil
	}

	entries := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		entries = node.Content
	}

	var specs []Spec
	for _, entry := range entries {
		spec, err := readSpec(entry)

		sameName := func(s Spec) bool { return text.Slug(s.Name) == text.Slug(spec.Name) }
		if err == nil && slices.ContainsFunc(specs, sameName) {
			err = fmt.Errorf("%d: two sources are named %s; give one a `name:`", entry.Line, spec.Name)
		}
		if err != nil {
			return nil, stage.Stopf(stage.Usage, ".loopty/config.yaml:%v", err).Hintf(hint)
		}

		specs = append(specs, spec)
	}
	return specs, nil
}

// readSpec reads one entry. Its errors start with a line number.
func readSpec(entry *yaml.Node) (_ Spec, err error) {
	if entry.Kind != yaml.MappingNode {
		return Spec{}, fmt.Errorf("%d: a source needs keys, such as `type:`", entry.Line)
	}

	values := map[string]string{}
	for pair := range slices.Chunk(entry.Content, 2) {
		key := pair[0]

		given, err := text.Strings(pair[1])
		if err != nil || len(given) > 1 {
			return Spec{}, fmt.Errorf("%d: %s takes one value", key.Line, key.Value)
		}
		values[text.Key(key.Value)] = strings.TrimSpace(strings.Join(given, ""))
	}

	kind := strings.ToLower(values["type"])
	if kind == "" && values["path"] != "" {
		kind = "markdown"
	}
	keys, known := sourceKeys[kind]
	if !known {
		return Spec{}, fmt.Errorf("%d: a source's type is markdown, github, gitea or jira, not %q", entry.Line, kind)
	}

	for pair := range slices.Chunk(entry.Content, 2) {
		if key := pair[0]; !slices.Contains(keys, text.Key(key.Value)) {
			takes := strings.Join(keys, ", ")
			return Spec{}, fmt.Errorf("%d: unknown key %q: a %s source takes %s", key.Line, key.Value, kind, takes)
		}
	}

	s := Spec{
		Type:  kind,
		Name:  cmp.Or(values["name"], kind),
		URL:   values["url"],
		Repo:  values["repo"],
		Label: cmp.Or(values["label"], "loopty"),
		JQL:   values["jql"],
		Email: values["email"],
		Done:  values["done"],
	}
	if kind == "markdown" {
		s.Name = cmp.Or(values["name"], "backlog")
		s.Path = filePattern(cmp.Or(values["path"], "backlog"))
	}

	s.Comments, err = text.Bool(cmp.Or(values["comments"], "no"))
	if err != nil {
		return s, fmt.Errorf("%d: comments: %w", entry.Line, err)
	}
	if err := s.check(); err != nil {
		return s, fmt.Errorf("%d: %w", entry.Line, err)
	}
	return s, nil
}

// filePattern takes a path that is neither a pattern nor a Markdown file for a folder.
func filePattern(given string) string {
	given = path.Clean(given)
	if strings.ContainsAny(given, "*?[{") || path.Ext(given) == ".md" {
		return given
	}
	return path.Join(given, "*.md")
}

func (s Spec) check() error {
	switch {
	case strings.ContainsAny(s.Name, ":/# \t"):
		return fmt.Errorf("the name %q is not one word", s.Name)
	case s.Type == "markdown" && !filepath.IsLocal(s.Path):
		return fmt.Errorf("the path %s is not within the repository", s.Path)
	case s.Type == "jira" && (s.URL == "" || s.JQL == ""):
		return errors.New("a jira source needs url and jql")
	}
	return nil
}
