package coverage

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/tools/cover"
)

// A span is a run of lines that hold code.
type span struct {
	from, to int
	ran      bool
}

// A report has the spans of each file, named as its writer saw it.
type report struct {
	files map[string][]span
	// sources are the folders that Cobertura's names start from.
	sources []string
}

func parse(data []byte) (report, error) {
	r := report{files: map[string][]span{}}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	var err error
	switch {
	case bytes.HasPrefix(data, []byte("mode:")):
		err = r.goProfile(data)
	case bytes.HasPrefix(data, []byte("<")):
		err = r.cobertura(data)
	case bytes.Contains(data, []byte("SF:")):
		err = r.lcov(data)
	default:
		err = errors.New("it is not a Go, LCOV or Cobertura report")
	}
	return r, err
}

func (r *report) goProfile(data []byte) error {
	profiles, err := cover.ParseProfilesFromReader(bytes.NewReader(data))
	for _, p := range profiles {
		for _, b := range p.Blocks {
			if b.NumStmt > 0 {
				r.files[p.FileName] = append(r.files[p.FileName], span{b.StartLine, b.EndLine, b.Count > 0})
			}
		}
	}
	return err
}

func (r *report) lcov(data []byte) error {
	file := ""
	for line := range strings.Lines(string(data)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ":"); key {
		case "SF":
			file = value
			r.files[file] = append(r.files[file], nil...)
		case "DA":
			var number int
			var hits float64
			if _, err := fmt.Sscanf(value, "%d,%g", &number, &hits); err != nil {
				return fmt.Errorf("DA:%.40s is not a line and a count", value)
			}
			r.files[file] = append(r.files[file], span{number, number, hits > 0})
		}
	}
	return nil
}

func (r *report) cobertura(data []byte) error {
	var doc struct {
		XMLName xml.Name `xml:"coverage"`
		Sources []string `xml:"sources>source"`
		Classes []struct {
			File  string `xml:"filename,attr"`
			Lines []struct {
				Number int     `xml:"number,attr"`
				Hits   float64 `xml:"hits,attr"`
			} `xml:"lines>line"`
		} `xml:"packages>package>classes>class"`
	}
	err := xml.Unmarshal(data, &doc)
	r.sources = doc.Sources
	for _, c := range doc.Classes {
		spans := r.files[c.File]
		for _, l := range c.Lines {
			spans = append(spans, span{l.Number, l.Number, l.Hits > 0})
		}
		r.files[c.File] = spans
	}
	return err
}
