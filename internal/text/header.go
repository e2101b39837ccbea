package text

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/adrg/frontmatter"
	"go.yaml.in/yaml/v3"
)

// ErrUnclosed is returned for a header with keys and no closing line.
var ErrUnclosed = errors.New("the header has no closing --- line")

var (
	keyLine = regexp.MustCompile(`^\s*["']?[A-Za-z][\w-]*["']?\s*:`)
	// tightKey matches `key:value`, which YAML would read as one word.
	tightKey = regexp.MustCompile(`(?m)^([A-Za-z][\w-]*):([^\s/])`)
)

// Split separates a YAML header from the body. The header keeps its place, with blank lines standing
// in for what came before it, so that YAML's line numbers are the file's. Text that merely starts
// with a --- rule has no header.
func Split(s string) (header, body string, err error) {
	start := strings.TrimLeft(s, " \t\n")
	first, rest, _ := strings.Cut(start, "\n")
	if strings.TrimSpace(first) != "---" || !opensHeader(rest) {
		return "", s, nil
	}
	// The library ends a header at any --- line, even one indented inside a value,
	// so it is shown a copy in which those are masked.
	masked := indentedRule.ReplaceAllStringFunc(rest, func(m string) string { return strings.Repeat("#", len(m)) })
	size := -1
	format := frontmatter.NewFormat("---", "---", func(data []byte, _ any) error { size = len(data); return nil })
	if _, err := frontmatter.Parse(strings.NewReader("---\n"+masked), nil, format); err != nil {
		return "", s, err
	}
	if size < 0 {
		return "", s, ErrUnclosed
	}
	_, body, _ = strings.Cut(rest[size:], "\n")
	return strings.Repeat("\n", 1+strings.Count(s[:len(s)-len(start)], "\n")) + rest[:size], body, nil
}

var indentedRule = regexp.MustCompile(`(?m)^[ \t]+---`)

// opensHeader reports whether the lines after a --- begin with a key, or are an empty header.
func opensHeader(s string) bool {
	comment := false
	for line := range strings.Lines(s) {
		switch line = strings.TrimSpace(line); {
		case line == "":
		case strings.HasPrefix(line, "#"):
			comment = true
		case line == "---":
			// Only comments: a header if they are keys commented out, and not a Markdown heading.
			return !comment || commentedKey.MatchString(s[:strings.Index(s, "---")])
		default:
			return keyLine.MatchString(line)
		}
	}
	return false
}

var commentedKey = regexp.MustCompile(`(?m)^#\s*[a-z][\w-]*:`)

// Mapping parses YAML that must be a mapping or empty. It refuses aliases that expand past MaxFile.
func Mapping(s string) (*yaml.Node, error) {
	doc, err := onlyDocument(s)
	if err != nil || (len(doc.Content) > 0 && doc.Content[0].Kind == yaml.ScalarNode) {
		doc, err = onlyDocument(tightKey.ReplaceAllString(s, "$1: $2"))
	}
	if err != nil {
		why := strings.TrimPrefix(err.Error(), "yaml: ")
		if strings.HasPrefix(why, "did not find") || strings.HasPrefix(why, "found ") || strings.HasPrefix(why, "mapping ") {
			why = "line 1: " + why // The library names every other line.
		}
		return nil, errors.New(why)
	}
	if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	root := doc.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected lines of the form `key: value`", root.Line)
	}
	if room := MaxFile; !expand(root, &room, 0) {
		return nil, fmt.Errorf("its aliases expand past the limit of %d KiB", MaxFile>>10)
	}
	return root, nil
}

// onlyDocument refuses a second YAML document, which the library would pass over in silence.
func onlyDocument(s string) (doc yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(s))
	for err = decoder.Decode(&doc); err == nil; {
		var more yaml.Node
		if err = decoder.Decode(&more); err == nil && more.Content[0].Tag != "!!null" {
			err = fmt.Errorf("line %d: a --- line may not stand between keys", more.Line)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return doc, err
}

// expand replaces aliases with what they name, while there is room.
func expand(n *yaml.Node, room *int, depth int) bool {
	const maxDepth = 100
	if *room -= len(n.Value) + 1; *room < 0 || depth > maxDepth {
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !expand(n.Content[i], room, depth+1) {
			return false
		}
	}
	return true
}

// Key gives the one spelling of a key typed in any case, with _, - or a space.
func Key(s string) string { return keySeparators.Replace(strings.ToLower(strings.TrimSpace(s))) }

var keySeparators = strings.NewReplacer("_", "-", " ", "-")

// Strings reads a list, or one string as a list of one.
func Strings(n *yaml.Node) ([]string, error) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	var list []string
	for _, item := range items {
		if item.Kind != yaml.ScalarNode {
			return nil, errors.New("expected text or a list of text; put quotes around a value that holds a colon")
		}
		if item.Tag != "!!null" {
			list = append(list, item.Value)
		}
	}
	return list, nil
}

// Bool reads true and false as people spell them.
func Bool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither yes nor no", s)
}
