package text

import (
	"iter"
	"regexp"
	"strings"
)

// A MarkdownLine is one line of a document, with the part that it plays there.
type MarkdownLine struct {
	// Text is the line as written, with its line end.
	Text string
	// Start is the offset of the line's first byte in the document.
	Start int
	// Code is set for the lines of a fenced block, the two fences included.
	Code bool
	// Opens is set for the fence that starts a block.
	Opens bool
	// Closes is set for the fence that ends a block.
	Closes bool
	// Level is 1 to 6 for a heading, and 0 for any other line.
	Level int
	// Title is a heading's text, without its # marks.
	Title string
}

var (
	// A fence may open on a bullet's line. Backticks later on the same line would make it inline code.
	openingFence = regexp.MustCompile("^(?:(?:[-*+]|\\d+[.)])\\s+)?(?:(`{3,})([^`]*)|(~{3,})(.*))$")
	headingLine  = regexp.MustCompile(`^ {0,3}(#{1,6})[\s\x{a0}]+(.*?)(?:\s+#+)?\s*$`)
	listItem     = regexp.MustCompile(`^( *)(?:[-*+•]|\d+[.)])\s+(.*)`)
)

// Markdown yields the lines of a document. It is the one reader of headings and code fences.
// A block that is never closed runs to the end of the document.
func Markdown(document string) iter.Seq[MarkdownLine] {
	return func(yield func(MarkdownLine) bool) {
		start := 0
		var fences []fence

		for written := range strings.Lines(document) {
			line := MarkdownLine{Text: written, Start: start}
			start += len(written)

			fences = line.classify(fences, document[start:])
			if !yield(line) {
				return
			}
		}
	}
}

// A fence is the line that opened a block of code.
type fence struct {
	marks    string
	language string
}

// fenceIn returns the fence that a line would open, and whether it is one.
func fenceIn(bare string) (fence, bool) {
	match := openingFence.FindStringSubmatch(bare)
	if match == nil {
		return fence{}, false
	}
	return fence{marks: match[1] + match[3], language: strings.TrimSpace(match[2] + match[4])}, true
}

// unindented returns a line's own text, since a fence counts at any depth of a list or a quotation.
func unindented(line string) string { return strings.TrimSpace(strings.TrimLeft(line, "\ufeff> \t")) }

// leavesOneOpen reports whether a text has an odd number of bare fences before the first that names a language.
func leavesOneOpen(rest, marks string) bool {
	isOpen := false
	for line := range strings.Lines(rest) {
		next, isFence := fenceIn(unindented(line))
		if !isFence || next.marks != marks {
			continue
		}
		if next.language != "" {
			break
		}
		isOpen = !isOpen
	}
	return isOpen
}

// classify fills in a line's part, given the fences that are open before it and the text that follows it.
// It returns the fences that are open after it.
func (l *MarkdownLine) classify(open []fence, rest string) []fence {
	bare := unindented(l.Text)

	if len(open) > 0 {
		l.Code = true
		last := open[len(open)-1]
		if !strings.HasPrefix(bare, last.marks) {
			return open
		}

		// People quote Markdown that has a block of code in it, without making the outer fence longer. A bare fence
		// starts such a block if the fences after it would not pair up otherwise.
		inner, isFence := fenceIn(bare)
		quotesMarkdown := last.language == "markdown" || last.language == "md"
		if isFence && quotesMarkdown && (inner.language != "" || leavesOneOpen(rest, last.marks)) {
			return append(open, inner)
		}

		if strings.Trim(bare, last.marks[:1]) == "" {
			l.Closes = len(open) == 1
			return open[:len(open)-1]
		}
		return open
	}

	// Most lines are neither, and a long journal is read faster without the patterns.
	if !strings.ContainsAny(bare, "`~#") {
		return nil
	}

	if opened, ok := fenceIn(bare); ok {
		l.Code = true
		l.Opens = true
		return []fence{opened}
	}

	if strings.HasPrefix(bare, "#") {
		if match := headingLine.FindStringSubmatch(strings.TrimPrefix(l.Text, "\ufeff")); match != nil {
			l.Level = len(match[1])
			l.Title = match[2]
		}
	}
	return nil
}

// Section returns what stands under the first heading whose title matches, up to the next heading
// of the same level or a higher one. It also reports whether there is such a heading.
func Section(document string, matches func(title string) bool) (string, bool) {
	start, level := 0, 0

	for line := range Markdown(document) {
		switch {
		case line.Level == 0:
		case level == 0 && matches(line.Title):
			start = line.Start + len(line.Text)
			level = line.Level
		case line.Level <= level:
			return document[start:line.Start], true
		}
	}

	if level == 0 {
		return "", false
	}
	return document[start:], true
}

// Titled matches a title that is name, whatever its case, spacing, emphasis or closing colon.
func Titled(name string) func(title string) bool {
	return func(title string) bool {
		words := strings.Fields(strings.Trim(title, "*_: "))
		return strings.EqualFold(strings.Join(words, " "), name)
	}
}

// WithoutCode returns a document less its fenced blocks.
func WithoutCode(document string) string {
	var prose strings.Builder
	for line := range Markdown(document) {
		if !line.Code {
			prose.WriteString(line.Text)
		}
	}
	return prose.String()
}

// LastBlock returns the inside of the last fenced block, closed or not, and what follows it.
// In a document with no block, everything follows.
func LastBlock(document string) (block, rest string) {
	var inside, after strings.Builder

	for line := range Markdown(document) {
		switch {
		case line.Opens:
			inside.Reset()
			after.Reset()
		case line.Closes:
		case line.Code:
			inside.WriteString(line.Text)
		default:
			after.WriteString(line.Text)
		}
	}
	return inside.String(), after.String()
}

// Items returns the items of a list, each on one line and without its bullet. What is nested under an
// item is part of it. A paragraph outside the list is an item too.
func Items(document string) []string {
	var items [][]string
	depth := -1 // The indentation of the current item's bullet, or -1 outside a list.
	afterBlank := true

	for line := range Markdown(document) {
		words := strings.Join(strings.Fields(line.Text), " ")
		if words == "" || line.Opens || line.Closes {
			afterBlank = words == "" && !line.Code
			continue
		}

		bullet := listItem.FindStringSubmatch(line.Text)
		indented := line.Text[0] == ' ' || line.Text[0] == '\t'
		startsItem := bullet != nil && !line.Code && (depth < 0 || len(bullet[1]) <= depth)

		switch {
		case startsItem:
			depth = len(bullet[1])
			items = append(items, strings.Fields(bullet[2]))
		case len(items) == 0, afterBlank && !indented:
			depth = -1
			items = append(items, []string{words})
		default:
			items[len(items)-1] = append(items[len(items)-1], words)
		}
		afterBlank = false
	}

	var joined []string
	for _, parts := range items {
		joined = append(joined, strings.Join(parts, " "))
	}
	return joined
}

var markdownEscapes = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", "&lt;", "[", `\[`, "`", "\\`", "*", `\*`)

// Cell makes s plain text on one line of Markdown, in a table or out of one.
func Cell(s string) string {
	return markdownEscapes.Replace(Line(s, 2000))
}

// Fence wraps s in a Markdown code fence that nothing in s can close.
func Fence(s string) string {
	longest, run := 2, 0
	for i := range len(s) {
		run++
		if s[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}

	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimRight(s, "\n") + "\n" + fence
}
