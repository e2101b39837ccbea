package text

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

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
			break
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

	if root == nil {
		return &yaml.Node{Tag: nullTag}, nil
	}
	return root, nil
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
