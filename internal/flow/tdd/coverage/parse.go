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
	// from is its first line.
	from int
	// to is its last line.
	to int
	// ran is set if a test ran it.
	ran bool
}

// A report is the content of a coverage file.
type report struct {
	// files has the spans of each file, named as the report's writer saw it.
	files map[string][]span
	// sources are the folders that Cobertura's names start from.
	sources []string
}

func parse(data []byte) (report, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))

	switch {
	case bytes.HasPrefix(data, []byte("mode:")):
		return parseGoProfile(data)
	case bytes.HasPrefix(data, []byte("<")):
		return parseCobertura(data)
	case bytes.Contains(data, []byte("SF:")):
		return parseLCOV(data)
	}

	return report{}, errors.New("it is not a Go, LCOV or Cobertura report")
}

func parseGoProfile(data []byte) (report, error) {
	profiles, err := cover.ParseProfilesFromReader(bytes.NewReader(data))
	if err != nil {
		return report{}, err
	}

	files := map[string][]span{}

	for _, profile := range profiles {
		for _, block := range profile.Blocks {
			if block.NumStmt > 0 {
				lines := span{from: block.StartLine, to: block.EndLine, ran: block.Count > 0}
				files[profile.FileName] = append(files[profile.FileName], lines)
			}
		}
	}

	return report{files: files}, nil
}

func parseLCOV(data []byte) (report, error) {
	files := map[string][]span{}
	file := ""

	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")

		switch key {
		case "SF":
			file = value

			// A file with no lines of code is listed all the same.
			if _, listed := files[file]; !listed {
				files[file] = nil
			}
		case "DA":
			var number int
			var hits float64

			if _, err := fmt.Sscanf(value, "%d,%g", &number, &hits); err != nil {
				return report{}, fmt.Errorf("DA:%.40s is not a line and a count", value)
			}

			files[file] = append(files[file], span{from: number, to: number, ran: hits > 0})
		}
	}

	return report{files: files}, nil
}

func parseCobertura(data []byte) (report, error) {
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

	if err := xml.Unmarshal(data, &doc); err != nil {
		return report{}, err
	}

	files := map[string][]span{}

	for _, class := range doc.Classes {
		spans := files[class.File]
		for _, line := range class.Lines {
			spans = append(spans, span{from: line.Number, to: line.Number, ran: line.Hits > 0})
		}

		files[class.File] = spans
	}

	return report{files: files, sources: doc.Sources}, nil
}
