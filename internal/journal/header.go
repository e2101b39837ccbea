package journal

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"loopty/internal/check/secret"
	"loopty/internal/text"
)

// encode writes a file that has a YAML header. No field and no body can bring a secret into it.
func encode(fields any, body string) ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(fields); err != nil {
		return nil, err
	}
	redact(&root)
	body = secret.Redact(body)

	data, err := yaml.Marshal(&root)
	if err != nil {
		return nil, err
	}

	// In quotes, no reader takes the timestamp for a date.
	if before, after, found := strings.Cut(string(data), "\ntimestamp: 2"); found {
		data = []byte(before + "\ntimestamp: \"2" + strings.Replace(after, "\n", "\"\n", 1))
	}
	return fmt.Appendf(nil, "---\n%s---\n\n%s\n", data, strings.TrimSpace(body)), nil
}

func redact(node *yaml.Node) {
	if node.Tag == "!!str" {
		node.Value = secret.Redact(node.Value)
	}
	for _, child := range node.Content {
		redact(child)
	}
}

// A header is the YAML at the top of a journal or a summary.
type header struct {
	// fields points to the struct that the keys are read into.
	fields any
}

// UnmarshalHeader implements text.Header. It reads a key however it is spelled.
func (h *header) UnmarshalHeader(source string) error {
	root, err := text.Mapping(source)
	if err != nil {
		return err
	}

	for pair := range slices.Chunk(root.Content, 2) {
		if err := normalize(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return root.Decode(h.fields)
}

// normalize turns a key and its value, as loopty.sh or a person wrote them, into what loopty would write.
func normalize(key, value *yaml.Node) error {
	key.Value = strings.ReplaceAll(text.Key(key.Value), "-", "_")

	switch key.Value {
	case "iteration", "work_agent_exit", "duration_seconds", "files_changed", "insertions", "deletions",
		"iterations", "elapsed_minutes":
		*value = wholeNumber(value.Value)
	case "cost_usd", "metric", "baseline":
		lower := strings.ToLower(value.Value)
		if strings.HasSuffix(lower, ".nan") || strings.HasSuffix(lower, ".inf") {
			return fmt.Errorf("line %d: %s is not a finite number", value.Line, key.Value)
		}
	case "warnings", "steering":
		if value.Kind == yaml.ScalarNode && value.Tag != "!!null" {
			*value = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{new(*value)}}
		}
	}
	return nil
}

// wholeNumber takes a word such as loopty.sh's "signal" for a number that is unknown.
func wholeNumber(word string) yaml.Node {
	n, err := strconv.Atoi(word)
	if err != nil {
		return yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(n)}
}
