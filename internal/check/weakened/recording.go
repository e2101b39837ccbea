package weakened

import (
	"bytes"
	"strings"

	"loopty/internal/stage"
)

// Jest heads each snapshot with its test's name, which may change.
var snapshotHeading = lazy(`^// (Jest|Vitest)`, "^exports\\[.*= `$")

// recordings reports snapshots that lost a line, and test scripts that are gone. Lines may move between files.
func recordings(files []File) []stage.Finding {
	kept := map[string]int{}
	for _, f := range files {
		if isRecording(f.Path) {
			for line := range strings.Lines(string(f.New)) {
				kept[plain(line)]++
			}
		}
	}

	var found []stage.Finding
	for _, f := range files {
		isEditedScript := !snapshotPath.in(f.OldPath) && isRecording(f.Path)
		if !isRecording(f.OldPath) || isEditedScript {
			continue
		}

		switch line := firstLost(string(f.Old), kept); {
		case line == 0:
		case isRecording(f.Path):
			found = append(found, finding(f.Path, 0, fixExpectation, "changed expectation in a snapshot (old line %d)", line))
		default:
			found = append(found, finding(f.OldPath, 0, "restore the file", "test file was deleted"))
		}
	}
	return found
}

// editedData reports the first data file that is still there and lost a word or a number. It may be laid out
// anew, and its values may move to another file.
func editedData(files []File) []stage.Finding {
	kept := map[string]int{}
	for _, f := range files {
		if isData(f.Path) {
			for _, word := range wordRun.regexp().FindAll(f.New, -1) {
				kept[string(word)]++
			}
		}
	}

	for _, f := range files {
		if !isData(f.OldPath) || !isData(f.Path) {
			continue
		}

		for _, at := range wordRun.regexp().FindAllIndex(f.Old, -1) {
			word := string(f.Old[at[0]:at[1]])
			if kept[word] == 0 {
				line := 1 + bytes.Count(f.Old[:at[0]], []byte("\n"))
				return []stage.Finding{finding(f.Path, 0, "keep the old case too", "changed test data (old line %d)", line)}
			}
			kept[word]--
		}
	}
	return nil
}

// firstLost counts the lines of content off those that were kept. It returns the first that is not there, or 0.
func firstLost(content string, kept map[string]int) int {
	for i, line := range strings.Split(content, "\n") {
		line = plain(line)
		if line == "" || snapshotHeading.in(line) {
			continue
		}

		if kept[line] == 0 {
			return i + 1
		}
		kept[line]--
	}
	return 0
}

// plain takes out a line's layout, and the escapes of quotes, which differ between versions of a runner.
func plain(line string) string { return escapedQuotes.Replace(squeeze(line)) }

var escapedQuotes = strings.NewReplacer(`\\"`, `"`, `\"`, `"`)
