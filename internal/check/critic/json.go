package critic

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"loopty/internal/text"
)

var objectStart = regexp.MustCompile(`(?m)^[ \t]*\{\s*["}]`)

// JSON decodes a reply's last word: an object that starts a line after any fenced blocks, or else the last block.
// A block that was never closed counts, so that a reply cut short cannot fall back on an earlier draft.
func JSON(reply string, into any) error {
	source, rest := text.LastBlock(strings.TrimPrefix(reply, "\ufeff"))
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
