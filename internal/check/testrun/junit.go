package testrun

import (
	"encoding/xml"
	"io"
	"regexp"
	"strings"

	"loopty/internal/text"
)

// A testCase is one <testcase> of a JUnit report. One with no child element passed.
type testCase struct {
	Name    string    `xml:"name,attr"`
	Class   string    `xml:"classname,attr"`
	Failure *problem  `xml:"failure"`
	Error   *problem  `xml:"error"`
	Skipped *struct{} `xml:"skipped"`
}

// A problem is a <failure> or an <error>.
type problem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// node:test wraps the test's own error in one of its own.
var nodeCause = regexp.MustCompile(`(?m)^\s*cause: (.*)`)

// reason gives the error's type and first line, wherever the writer put them.
func (p problem) reason() string {
	if m := nodeCause.FindStringSubmatch(p.Text); m != nil {
		return m[1]
	}

	message := text.FirstLine(p.Message + "\n" + p.Text)
	if exception.MatchString(p.Type) {
		return p.Type + ": " + message
	}
	return message
}

// ReadJUnit adds the test cases of a JUnit report, at any depth. Other XML adds nothing.
func (r *Report) ReadJUnit(in io.Reader) {
	decoder := xml.NewDecoder(in)
	// Only ASCII decides anything here, so a declared 8-bit encoding need not be converted.
	decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }

	root, ok := nextElement(decoder)
	if !ok || !strings.HasPrefix(root.Name.Local, "testsuite") {
		return
	}

	for {
		element, ok := nextElement(decoder)
		if !ok {
			return
		}

		var test testCase
		if element.Name.Local == "testcase" && decoder.DecodeElement(&test, &element) == nil {
			r.addCase(test)
		}
	}
}

// nextElement returns the next opening tag, or false where the XML ends or breaks off.
func nextElement(decoder *xml.Decoder) (xml.StartElement, bool) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return xml.StartElement{}, false
		}
		if element, ok := token.(xml.StartElement); ok {
			return element, true
		}
	}
}

func (r *Report) addCase(test testCase) {
	r.Known = true
	r.Counted = true
	name := test.Class + " " + test.Name

	switch {
	case test.Skipped != nil:
	case test.Error != nil:
		reason := test.Error.reason()
		r.Failed++
		r.add(name, reason, max(classify(reason), Crash))
	case test.Failure != nil:
		reason := test.Failure.reason()
		kind := classify(reason)
		// A <failure> means an assertion, unless it names another exception.
		if kind == Crash && !exception.MatchString(reason) {
			kind = Assertion
		}
		r.Failed++
		failure := r.add(name, reason, kind)
		// Vitest makes a test case of a file that did not load.
		if kind == Broken && test.Class == test.Name {
			failure.explainUnloaded(reason, kind)
		}
	default:
		r.Passed++
	}
}
