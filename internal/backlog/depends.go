package backlog

import (
	"regexp"
	"strings"
	"sync"
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	// dependsLine allows for a bullet, a heading or bold type, in Markdown or in Jira's markup.
	dependsLine = lazy(`(?i)^[\s*_+#-]*(?:h\d\.\s*)?depends[ _-]on[\s*_]*(:?)[\s*_]*(.*)$`)
	bullet      = lazy(`^\s*(?:[-*+]|\d+\.)\s+(?:\[[ xX]\]\s+)?(.*)$`)
	link        = lazy(`\[[^\]]*\]\(([^)\s]+)\)|\[(?:[^\]|]*\|)?(https?://[^\]|]+)[^\]]*\]`)
	remark      = lazy(`(^|\s)\([^)]*\)|\s[-–—]\s.*|<!--.*`)
	reference   = lazy(`^(?:(?:[\w.-]+/[\w.-]+)?#\d+|[A-Z][A-Z0-9_]+-\d+|[\w-]+:[^\s:]\S*)$`)
	jiraKey     = lazy(`^[A-Z][A-Z0-9_]+-\d+$`)
)

// IsReference reports whether s can only be meant as an item: #12, PROJ-7, source:name or a URL.
func IsReference(s string) bool { return reference().MatchString(s) }

func isNumber(s string) bool { return s != "" && len(s) < 10 && strings.Trim(s, "0123456789") == "" }

// dependsOn reads the `depends on:` lines of a text, and the list under one that ends at its colon.
func dependsOn(body string) (needs []Need) {
	if !strings.Contains(strings.ToLower(body), "depends") {
		return nil
	}
	fenced, listing := false, false
	for line := range strings.Lines(plainSpaces(body)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") || strings.HasPrefix(line, "{code") || line == "{noformat}" {
			fenced = fenced != (strings.Count(line, "```") < 2 && strings.Count(line, "{code") < 2)
		}
		if fenced || line == "" {
			continue
		}
		if m := dependsLine().FindStringSubmatch(line); m != nil {
			found := references(m[2])
			// Without its colon, "depends on the weather" is prose.
			if listing = m[2] == ""; m[1] != "" || (len(found) > 0 && standsAlone(found[0].Ref)) {
				needs = append(needs, found...)
			}
		} else if m := bullet().FindStringSubmatch(line); listing && m != nil {
			needs = append(needs, references(m[1])...)
		} else {
			listing = false
		}
	}
	return needs
}

// plainSpaces undoes the no-break spaces that come with text pasted from a web page.
func plainSpaces(s string) string { return strings.ReplaceAll(s, "\u00a0", " ") }

func standsAlone(word string) bool { return IsReference(word) || strings.HasSuffix(word, ".md") }

// references splits a list. Words that are not references by their shape stay together as one name,
// which is then either an item or reported: only a remark in brackets or after a dash is dropped.
func references(list string) (needs []Need) {
	list = remark().ReplaceAllString(link().ReplaceAllString(list, " $1$2 "), " ")
	var words []string
	flush := func() {
		name := strings.Join(words, " ")
		switch words = nil; strings.ToLower(name) {
		case "", "none", "nothing", "n/a", "-", "—", "and", "&":
		default:
			needs = append(needs, Need{Ref: name})
		}
	}
	for _, piece := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' }) {
		for word := range strings.FieldsSeq(piece) {
			word = strings.TrimLeft(strings.TrimRight(word, "`*\"'>]."), "`*\"'<[")
			if word == "and" || IsReference(word) {
				flush()
			}
			if word != "" {
				words = append(words, word)
			}
			if word == "and" || standsAlone(word) {
				flush()
			}
		}
		flush()
	}
	return needs
}
