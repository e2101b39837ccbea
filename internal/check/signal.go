package check

import (
	"regexp"
	"strings"

	"loopty/internal/text"
)

// emphasis is the Markdown that a model puts around the marker, or around the whole line.
// A done line in backticks may be a quotation, and is no claim.
var emphasis = regexp.MustCompile("^(?:\\*\\*(LOOPTY: .*?)\\*\\*|`(LOOPTY: BLOCKED.*?)`)")

// Signal reads the last line of a reply, the only place where the done and blocked lines count.
func Signal(reply string) (done bool, question string) {
	const separators = " :\t"

	last := strings.TrimSpace(emphasis.ReplaceAllString(text.LastLine(reply), "$1$2"))

	rest, hasMarker := strings.CutPrefix(last, "LOOPTY: BLOCKED")
	markerEnds := rest == "" || strings.ContainsRune(separators, rune(rest[0]))

	if !hasMarker || !markerEnds {
		return last == "LOOPTY: DONE", ""
	}

	question = strings.TrimLeft(rest, separators)
	if question == "" {
		question = "(no question was given)"
	}

	return false, question
}
