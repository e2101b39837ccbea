package text

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/adrg/frontmatter"
	"go.yaml.in/yaml/v3"
)

const nullTag = "!!null"

// tightKey matches `key:value`, which YAML would read as one word.
var tightKey = regexp.MustCompile(`(?m)^([A-Za-z][\w-]*):([^\s/])`)

// Mapping parses YAML that must be a mapping or empty. It refuses aliases that expand past MaxFile.
func Mapping(s string) (*yaml.Node, error) {
	root, err := onlyDocument(s)
	if err != nil || root.Kind == yaml.ScalarNode {
		root, err = onlyDocument(tightKey.ReplaceAllString(s, "$1: $2"))
	}
	if err != nil {
		return nil, withLineNumber(err)
	}

	if root.Tag == nullTag {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected lines of the form `key: value`", root.Line)
	}

	room := MaxFile
	if !expand(root, &room, 0) {
		return nil, fmt.Errorf("its aliases expand past the limit of %d KiB", MaxFile>>10)
	}
	return root, nil
}

// withLineNumber rewords an error of the YAML library, which names every line but the first.
func withLineNumber(err error) error {
	why := strings.TrimPrefix(err.Error(), "yaml: ")
	for _, start := range []string{"did not find", "found ", "mapping "} {
		if strings.HasPrefix(why, start) {
			return errors.New("line 1: " + why)
		}
	}
	return errors.New(why)
}

// onlyDocument returns the root of a YAML document. It refuses a second document, which the library
// would pass over in silence.
func onlyDocument(s string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(s))
	var root *yaml.Node

	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return cmp.Or(root, &yaml.Node{Tag: nullTag}), nil
		}
		if err != nil {
			return nil, err
		}

		if root == nil {
			root = document.Content[0]
		} else if document.Content[0].Tag != nullTag {
			return nil, fmt.Errorf("line %d: a --- line may not stand between keys", document.Line)
		}
	}

}

// expand replaces aliases with what they name, while there is room.
func expand(n *yaml.Node, room *int, depth int) bool {
	const maxDepth = 100

	*room -= len(n.Value) + 1
	if *room < 0 || depth > maxDepth {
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

var keySeparators = strings.NewReplacer("_", "-", " ", "-")

// Key gives the one spelling of a key typed in any case, with _, - or a space.
func Key(s string) string {
	return keySeparators.Replace(strings.ToLower(strings.TrimSpace(s)))
}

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
		if item.Tag != nullTag {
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

// ErrUnclosed is returned for a header with keys and no closing line.
var ErrUnclosed = errors.New("the header has no closing --- line")

const (
	rule = "---"
	// maskedRule stands in for an indented rule, which is part of a value and at which the library
	// would end the header. No text holds a NUL byte.
	maskedRule = "\x00" + rule
)

var (
	keyLine      = regexp.MustCompile(`^\s*["']?[A-Za-z][\w-]*["']?\s*:`)
	commentedKey = regexp.MustCompile(`^#\s*[a-z][\w-]*:`)
	indentedRule = regexp.MustCompile(`(?m)^([ \t]+)---`)
)

// DecodeHeader hands the YAML at the top of a journal, a prompt file or a ticket to decode, and returns the body.
// Blank lines stand in for what came before that YAML, so that its line numbers are the file's.
//
// The document is text as Read returns it. One that has no header, or merely starts with a --- rule, is all body.
// So is one whose header gives an error.
func DecodeHeader(document string, decode func(header string) error) (body string, err error) {
	start := strings.TrimLeft(document, " \t\n")
	if !opensHeader(start) {
		return document, nil
	}

	linesBefore := 1 + strings.Count(document[:len(document)-len(start)], "\n")
	format := frontmatter.NewFormat(rule, rule, func(data []byte, _ any) error {
		return decode(strings.Repeat("\n", linesBefore) + unmask(data))
	})

	// Parse would take a header with no closing line for no header.
	masked := indentedRule.ReplaceAllString(start, "${1}"+maskedRule)
	rest, err := frontmatter.MustParse(strings.NewReader(masked), nil, format)
	if errors.Is(err, frontmatter.ErrNotFound) {
		return document, ErrUnclosed
	}
	if err != nil {
		return document, err
	}
	return unmask(rest), nil
}

func unmask(data []byte) string {
	return strings.ReplaceAll(string(data), maskedRule, rule)
}

// opensHeader reports whether a text starts with a --- line and then a key, or with an empty header.
func opensHeader(s string) bool {
	first, rest, _ := strings.Cut(s, "\n")
	if strings.TrimSpace(first) != rule {
		return false
	}

	hasComment, hasCommentedKey := false, false
	for line := range strings.Lines(rest) {
		line = strings.TrimSpace(line)
		switch {
		case line == "":
		case strings.HasPrefix(line, "#"):
			hasComment = true
			hasCommentedKey = hasCommentedKey || commentedKey.MatchString(line)
		case line == rule:
			// Comments alone are a header if they are keys commented out, and not Markdown headings.
			return !hasComment || hasCommentedKey
		default:
			return keyLine.MatchString(line)
		}
	}
	return false
}
