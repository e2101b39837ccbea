package plan

// This file finds the boxes of a Markdown document, and what only looks like one. markdown.go groups them.

import (
	"regexp"
	"strings"

	"loopty/internal/text"
)

// A line is one line of a Markdown plan.
type line struct {
	text.MarkdownLine
	// inComment is set for a line that an HTML comment hides.
	inComment bool
	// indent is the width of the space before the line's text, within any quotation.
	indent int
	// box is nil for a line that has none that counts.
	box *Box
}

var (
	// boxLine matches any quotation marks, then bullets or heading marks, the box, and its title.
	// Text pasted from a web page brings no-break spaces, and text from a terminal brings colours.
	boxLine = regexp.MustCompile(`^(?:\x{feff}|\x1b\[[\d;]*m)*[\s>\x{a0}]*` +
		`(?P<bullet>(?:(?:[-*+•]|\d+[.)]|#+)[\s\x{a0}]*)*)\[(?P<mark>[^\]]?| +| [xX] ?|[xX] )\]` +
		`(?P<star>\\?\*)??(?:[\s\x{a0}]+(?P<title>\S.*)|(?P<unspaced>[\pL\pN].*))`)

	// commitStep matches "Commit", "T9 Commit all changes" and "**Step 5: Commit the parser**". It does not match
	// "Commit messages are checked".
	commitStep = regexp.MustCompile("(?i)^[*_` ]*(?:step \\w+[*_:.) ]+commit\\b|(?:[a-z]?[\\d.]+ )?(?:`?git commit\\b|" +
		"commit(?: (?:all|the|your|these|this))*(?: (?:changes?|work|it|everything))?(?:[*_`. ]*$|[*_]*(?::| with | \\())))")

	// looseBox matches an open box anywhere in a line, and wordInBrackets a list item such as "- [WIP] Footer".
	looseBox       = regexp.MustCompile(`\[ \]|☐`)
	wordInBrackets = regexp.MustCompile(`^\s*[-*+] \[[^\]]{2,12}\] `)
	inlineCode     = regexp.MustCompile("`[^`]*`")
	quotation      = regexp.MustCompile(`^\x{feff}?(?: ?> ?)*`)
)

// scan splits a document into lines, and finds the boxes outside code fences and HTML comments.
func scan(document string) []line {
	var lines []line
	inComment := false

	for read := range text.Markdown(document) {
		l := line{MarkdownLine: read, inComment: inComment}
		if !l.Code {
			inComment = endsInComment(l.Text, inComment)
		}
		if l.inComment {
			l.Level = 0
		}

		unquoted := strings.ReplaceAll(l.Text[len(quotation.FindString(l.Text)):], "\t", "    ")
		unquoted = strings.ReplaceAll(unquoted, "\u00a0", " ")
		l.indent = len(unquoted) - len(strings.TrimLeft(unquoted, " "))

		if !l.Code && !l.inComment {
			l.box = boxIn(read)
		}
		lines = append(lines, l)
	}

	dropLabels(lines)
	return lines
}

// endsInComment reports whether an HTML comment is open after a line. Only one that starts a line can hide others.
func endsInComment(line string, open bool) bool {
	opens := strings.HasPrefix(strings.TrimLeft(line, "\ufeff \t"), "<!--")
	return (open || opens) && !strings.Contains(line, "-->")
}

// boxIn returns the box that starts a line, or nil. Any mark but x is open.
func boxIn(l text.MarkdownLine) *Box {
	at := boxLine.FindStringSubmatchIndex(l.Text)
	if at == nil {
		return nil
	}
	part := func(name string) (start int, written string) {
		i := boxLine.SubexpIndex(name)
		if at[2*i] < 0 {
			return 0, ""
		}
		return at[2*i], l.Text[at[2*i]:at[2*i+1]]
	}
	_, bullet := part("bullet")
	_, star := part("star")
	_, title := part("title")
	_, unspaced := part("unspaced")
	markAt, mark := part("mark")

	// Without a bullet, "[1] Smith" is a footnote and "[] int" is code.
	isDone := strings.EqualFold(strings.TrimSpace(mark), "x")
	isBlank := mark != "" && strings.TrimSpace(mark) == ""
	if bullet == "" && !isDone && !isBlank {
		return nil
	}

	// "- [ ]Footer" has only lost a space, but "- []int" is code.
	if isPlain := bullet != "" && (isDone || isBlank); unspaced != "" && !isPlain {
		return nil
	}

	b := &Box{Title: oneLine(title + unspaced), Done: isDone, markAt: l.Start + markAt, mark: mark, ticked: "x", open: " "}
	b.IsCommit = commitStep.MatchString(b.Title)
	b.isOptional = star != ""
	return b
}

var letterOrDigit = regexp.MustCompile(`^[\pL\pN]$`)

// dropLabels tells a box from a label. "- [o] Footer" among other boxes is an open one, but "- [P] means parallel"
// in a section that has no other kind of box is not.
func dropLabels(lines []line) {
	isLettered := func(l line) bool { return l.box != nil && !l.box.Done && letterOrDigit.MatchString(l.box.mark) }

	for _, section := range sectionsOf(lines) {
		hasPlainBox := false
		for _, l := range section {
			hasPlainBox = hasPlainBox || (l.box != nil && !isLettered(l))
		}
		for i := range section {
			if !hasPlainBox {
				section[i].box = nil
			}
		}
	}
}

// sectionsOf cuts the lines before each heading.
func sectionsOf(lines []line) [][]line {
	var sections [][]line
	start := 0
	for i, l := range lines {
		if l.Level > 0 && i > start {
			sections = append(sections, lines[start:i])
			start = i
		}
	}
	return append(sections, lines[start:])
}

// uncountedIn lists the lines that look like an open box and are none.
func uncountedIn(lines []line) []Uncounted {
	var list []Uncounted
	for _, section := range sectionsOf(lines) {
		hasBoxes := false
		for _, l := range section {
			hasBoxes = hasBoxes || l.box != nil
		}

		for _, l := range section {
			if why := l.whyUncounted(hasBoxes); why != "" {
				list = append(list, Uncounted{Text: oneLine(l.Text), Why: why})
			}
		}
	}
	return list
}

func (l line) whyUncounted(amongBoxes bool) string {
	hidden := boxIn(l.MarkdownLine)
	looksOpen := hidden != nil && !hidden.Done && !letterOrDigit.MatchString(hidden.mark)

	// What a comment holds on one line is as hidden as what it holds on several.
	isComment := strings.HasPrefix(strings.TrimSpace(l.Text), "<!--")

	switch {
	case l.box != nil:
		return ""
	case l.Code && looksOpen:
		return "in a code block"
	case l.Code:
		return ""
	case l.inComment && looksOpen, isComment && looseBox.MatchString(l.Text):
		return "in a comment"
	case looseBox.MatchString(inlineCode.ReplaceAllString(l.Text, "")):
		return "not written as - [ ] and a title"
	case amongBoxes && l.indent == 0 && wordInBrackets.MatchString(l.Text):
		return "a word in place of a mark"
	}
	return ""
}
