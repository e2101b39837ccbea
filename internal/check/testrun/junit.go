package testrun

import (
	"encoding/xml"
	"io"
	"regexp"
	"strings"

	"loopty/internal/text"
)

type problem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

var (
	nodeCause = regexp.MustCompile(`(?m)^\s*cause: (.*)`)
	exception = regexp.MustCompile(`^[\w.]*(Error|Exception)\b`)
)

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
	d := xml.NewDecoder(in)
	// Only ASCII decides anything here, so a declared 8-bit encoding need not be converted.
	d.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }
	for inReport := false; ; {
		token, err := d.Token()
		if err != nil {
			return
		}
		start, ok := token.(xml.StartElement)
		if inReport = inReport || strings.HasPrefix(start.Name.Local, "testsuite"); ok && !inReport {
			return
		}
		var test struct {
			Name    string    `xml:"name,attr"`
			Class   string    `xml:"classname,attr"`
			Failure *problem  `xml:"failure"`
			Error   *problem  `xml:"error"`
			Skipped *struct{} `xml:"skipped"`
		}
		if start.Name.Local != "testcase" || d.DecodeElement(&test, &start) != nil {
			continue
		}
		r.Known, r.Counted = true, true
		name := test.Class + " " + test.Name
		switch {
		case test.Skipped != nil:
		case test.Error != nil:
			r.Failed++
			r.add(name, test.Error.reason(), max(classify(test.Error.reason()), Crash))
		case test.Failure != nil:
			r.Failed++
			reason := test.Failure.reason()
			kind := classify(reason)
			if kind == Crash && !exception.MatchString(reason) {
				kind = Assertion // what <failure> means, unless it names another exception
			}
			r.add(name, reason, kind)
		default:
			r.Passed++
		}
	}
}
