package stage

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

const (
	doneLine    = "LOOPTY: DONE"
	blockedLine = "LOOPTY: BLOCKED"
	// closingLines is how far from the end of a reply a question may start, or a near claim be found.
	closingLines = 30
	// signOffLines is how much a model may add after its question, as in "I changed nothing."
	signOffLines = 3
)

// emphasis is the Markdown that a model puts around the marker, or around the whole line.
// A done line in backticks may be a quotation, and is no claim.
var emphasis = regexp.MustCompile("^(?:\\*\\*(LOOPTY: .*?)\\*\\*|`(LOOPTY: BLOCKED.*?)`)")

// Signal reads the end of a reply. The done line counts only as the last line. The blocked line counts there too,
// and also where the lines after it are its question or a short closing.
func Signal(reply string) (done bool, question string) {
	lines := closing(reply)
	if len(lines) == 0 {
		return false, ""
	}
	if unmarked(lines[len(lines)-1].Text) == doneLine {
		return true, ""
	}

	for i, line := range slices.Backward(lines) {
		opening, isBlocked := cutBlocked(line.Text)
		if !isBlocked {
			continue
		}

		isLast := i == len(lines)-1
		if isLast && opening == "" {
			return false, "(no question was given)"
		}
		if isLast {
			return false, opening
		}

		// An agent that quotes the line, or goes on to other things at length, asks nothing.
		following := strings.TrimSpace(reply[line.Start+len(line.Text):])
		goesOn := opening == "" || strings.HasSuffix(opening, ":") || strings.Contains(following, "?") ||
			(strings.HasSuffix(opening, "?") && listStart.MatchString(following))
		closesSoon := len(lines)-1-i <= signOffLines
		if line.Code || (!goesOn && !closesSoon) {
			return false, ""
		}
		return false, strings.TrimSpace(opening + "\n" + following)
	}
	return false, ""
}

var listStart = regexp.MustCompile(`^(?:[-*•]|\(?\w[.)])\s`)

// closing returns the last lines of a reply that are not blank.
func closing(reply string) []text.MarkdownLine {
	var lines []text.MarkdownLine
	for line := range text.Markdown(reply) {
		if strings.TrimSpace(line.Text) != "" {
			lines = append(lines[max(0, len(lines)+1-closingLines):], line)
		}
	}
	return lines
}

func unmarked(line string) string {
	return strings.TrimSpace(emphasis.ReplaceAllString(strings.TrimSpace(line), "$1$2"))
}

// cutBlocked returns what follows the marker on a blocked line.
func cutBlocked(line string) (rest string, isBlocked bool) {
	const separators = " :\t"

	rest, hasMarker := strings.CutPrefix(unmarked(line), blockedLine)
	markerEnds := rest == "" || strings.ContainsRune(separators, rune(rest[0]))
	return strings.TrimLeft(rest, separators), hasMarker && markerEnds
}

var (
	// almostDone is the done line in any case and markup, alone or as the end of a sentence of its own.
	almostDone = regexp.MustCompile(`(?i)(?:^|[.!]\s)\W*loopty\W*done\W*$`)
	// endingWord is in the phrases by which other loop runners are told to stop.
	endingWord = regexp.MustCompile(`DONE|COMPLETE|FINISHED|EXIT_SIGNAL`)
	tagged     = regexp.MustCompile(`<[\w-]+>([^<>]{1,80})</[\w-]+>`)
)

// NearClaim returns the line with which a reply seems to say that the goal is met, though not in the way
// that counts: the done line in backticks or before the end, or a completion phrase that the goal asks for.
// It returns "" if there is none, or if the reply has a real signal.
func NearClaim(reply, goal string) string {
	if done, question := Signal(reply); done || question != "" {
		return ""
	}

	for _, line := range slices.Backward(closing(reply)) {
		written := strings.TrimSpace(line.Text)
		if almostDone.MatchString(written) || isGoalsPhrase(written, goal) {
			return text.Line(written, 100)
		}
	}
	return ""
}

func isGoalsPhrase(line, goal string) bool {
	if tag := tagged.FindStringSubmatch(line); tag != nil {
		isPromise := strings.HasPrefix(tag[0], "<promise>") || endingWord.MatchString(tag[1])
		return isPromise && strings.Contains(goal, strings.TrimSpace(tag[1]))
	}

	phrase := strings.Trim(line, "`*\"' .!")
	return len(phrase) <= 60 && endingWord.MatchString(phrase) && strings.Contains(goal, phrase)
}
