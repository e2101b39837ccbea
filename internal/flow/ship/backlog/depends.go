package backlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

var (
	// dependsLine allows for a bullet, a heading or bold type, in Markdown or in Jira's markup.
	// Its groups are the colon and what follows.
	dependsLine = regexp.MustCompile(
		`(?i)^[\s*_+#-]*(?:h\d\.\s*)?(?:depends[ _-]?on|blocked[ _-]?by)[\s*_]*(:?)[\s*_]*(.*)$`)
	bullet = regexp.MustCompile(`^\s*(?:[-*+]|\d+\.)\s+(?:\[[ xX]\]\s+)?(.*)$`)
	// link matches one in Markdown or in Jira's markup. One of its groups is the address.
	link = regexp.MustCompile(`\[[^\]]*\]\(([^)\s]+)\)|\[(?:[^\]|]*\|)?(https?://[^\]|]+)[^\]]*\]`)
	// wikiLink matches [[name]], [[name#heading]] and [[name|label]]. Its group is all that is in the brackets.
	wikiLink = regexp.MustCompile(`\[\[([^\[\]\n]+)\]\]`)
	// remark matches words in brackets, after a dash or in a comment.
	remark    = regexp.MustCompile(`(^|\s)\([^)]*\)|\s[-–—]\s.*|<!--.*`)
	reference = regexp.MustCompile(`^(?:(?:[\w.-]+/[\w.-]+)?#\d+|[A-Z][A-Z0-9_]+-\d+|[\w-]+:[^\s:]\S*)$`)
	jiraKey   = regexp.MustCompile(`^[A-Z][A-Z0-9_]+-\d+$`)
	// jiraCode matches a block of code in Jira's markup, closed or not.
	jiraCode = regexp.MustCompile(`(?ms)^[ \t]*(?:\{code[^}\n]*\}.*?(?:\{code\}|\z)|\{noformat\}.*?(?:\{noformat\}|\z))`)
)

// IsReference reports whether s can only be meant as an item: #12, PROJ-7, source:name or a URL.
func IsReference(s string) bool { return reference.MatchString(s) }

func isNumber(s string) bool { return s != "" && len(s) < 10 && strings.Trim(s, "0123456789") == "" }

// dependsOn reads a text's `depends on:` and `blocked by:` lines, and the list under one that ends at its colon.
func dependsOn(body string) (needs []Need) {
	prose := jiraCode.ReplaceAllString(text.WithoutCode(plainSpaces(body)), "")

	listing := false
	for line := range strings.Lines(prose) {
		line = strings.TrimSpace(line)
		announcement := dependsLine.FindStringSubmatch(line)
		entry := bullet.FindStringSubmatch(line)

		switch {
		case announcement != nil:
			needs = append(needs, announced(announcement[1] != "", announcement[2])...)
			listing = announcement[2] == ""
		case listing && entry != nil:
			needs = append(needs, references(entry[1])...)
		case line != "":
			listing = false
		}
	}
	return needs
}

// announced reads the rest of a `depends on` line. Without its colon, "depends on the weather" is prose.
func announced(hasColon bool, rest string) []Need {
	found := references(rest)
	if hasColon || strings.HasPrefix(rest, "[[") || (len(found) > 0 && standsAlone(found[0].Ref)) {
		return found
	}
	return nil
}

// plainSpaces undoes the no-break spaces that come with text pasted from a web page.
func plainSpaces(s string) string { return strings.ReplaceAll(s, "\u00a0", " ") }

// standsAlone reports whether a word ends a reference by its shape.
func standsAlone(word string) bool { return IsReference(word) || strings.HasSuffix(word, ".md") }

// fillers are the words that may stand in a list of references without being one.
var fillers = []string{"", "none", "null", "nothing", "n/a", "-", "—", "and", "&"}

// references splits a list. Words that are not references by their shape stay together as one name,
// which is then either an item or reported: only a remark in brackets or after a dash is dropped.
func references(list string) (needs []Need) {
	for _, found := range wikiLink.FindAllStringSubmatch(list, -1) {
		needs = append(needs, Need{Ref: wikiTarget(found[1])})
	}

	list = wikiLink.ReplaceAllString(list, ",")
	list = link.ReplaceAllString(list, " $1$2 ")
	list = remark.ReplaceAllString(list, " ")

	for _, piece := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' }) {
		for _, name := range namesIn(piece) {
			if !slices.Contains(fillers, strings.ToLower(name)) {
				needs = append(needs, Need{Ref: name})
			}
		}
	}
	return needs
}

// wikiTarget returns the note that a wiki link points to. One with no name stays whole, and is reported.
func wikiTarget(inside string) string {
	target, _, _ := strings.Cut(inside, "|")
	if !IsReference(target) {
		target, _, _ = strings.Cut(target, "#")
	}
	return cmp.Or(strings.TrimSpace(target), "[["+inside+"]]")
}

// namesIn splits the words between two commas at each "and", and around each word that is a reference by itself.
func namesIn(piece string) (names []string) {
	var words []string
	endName := func() {
		names = append(names, strings.Join(words, " "))
		words = nil
	}

	for word := range strings.FieldsSeq(piece) {
		word = strings.TrimLeft(strings.TrimRight(word, "`*\"'>]."), "`*\"'<[")

		if word == "and" || IsReference(word) {
			endName()
		}
		if word != "" {
			words = append(words, word)
		}
		if word == "and" || standsAlone(word) {
			endName()
		}
	}

	endName()
	return names
}
