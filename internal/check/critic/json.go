package critic

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var objectStart = regexp.MustCompile(`(?m)^[ \t]*\{\s*["}]`)

// JSON decodes a reply's last word: an object that starts a line after any fenced blocks, or else the last block.
func JSON(reply string, into any) error {
	source, rest := lastBlock(strings.TrimPrefix(reply, "\ufeff"))
	if at := objectStart.FindStringIndex(rest); at != nil {
		source = rest[at[0]:]
	}
	if !strings.HasPrefix(strings.TrimSpace(source), "{") {
		return errors.New("neither the reply nor its last fenced block is a JSON object")
	}
	d := json.NewDecoder(strings.NewReader(source))
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("its JSON cannot be read: %w", err)
	}
	// What follows might take the object back, or be the half of it that a stray brace cut off.
	if strings.ContainsAny(source[d.InputOffset():], "{}") {
		return errors.New("its JSON cannot be read: there is more after the object")
	}
	return nil
}

// lastBlock returns the last fenced block and what follows it. It counts a block that was never closed, so that
// a reply cut short cannot fall back on an earlier draft. No line of JSON starts with a fence.
func lastBlock(reply string) (block, rest string) {
	var inside, after strings.Builder
	fence := ""
	for line := range strings.Lines(reply) {
		mark := strings.TrimSpace(line)
		switch opens := openingFence.FindStringSubmatch(mark); {
		case fence != "" && strings.HasPrefix(mark, fence) && strings.Trim(mark, fence[:1]) == "":
			fence = ""
		case fence != "":
			inside.WriteString(line)
		case opens != nil:
			fence = opens[1]
			inside.Reset()
			after.Reset()
		default:
			after.WriteString(line)
		}
	}
	return inside.String(), after.String()
}

// Backticks again on the same line would make it inline code.
var openingFence = regexp.MustCompile("^(`{3,}|~{3,})[^`]*$")

// A Number may be quoted, or be a range such as "41-45", of which the first counts. Without digits it is 0.
type Number int

var digits = regexp.MustCompile(`-?\d{1,9}`)

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	first, _ := strconv.Atoi(digits.FindString(string(data)))
	*n = Number(first)
	return nil
}

// A List may be written as its only item.
type List []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// prose is only shown, never acted on, so any value will do: a criterion's number, or a list of tests.
type prose string

func (p *prose) UnmarshalJSON(data []byte) error {
	var items List
	if json.Unmarshal(data, &items) != nil {
		items = List{string(data)}
	}
	*p = prose(strings.Join(items, "; "))
	return nil
}
