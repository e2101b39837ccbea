package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// writtenFlags matches the part of the reference that `loopty manual flags` prints, up to the next section.
var writtenFlags = regexp.MustCompile(`(?s)<!-- Written by [^\n]*\n(.*?)\n## `)

func TestReferenceHasEveryFlag(t *testing.T) {
	t.Parallel()
	const file = "docs/reference.md"
	page := readDoc(t, file)

	at := writtenFlags.FindStringSubmatchIndex(page)
	if at == nil {
		t.Fatalf("%s has no place for the flags", file)
	}
	current := page[:at[2]] + newSandbox(t).loopty(0, "manual", "flags") + page[at[3]:]

	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(inSource(file), []byte(current), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if page != current {
		t.Errorf("%s is out of date: UPDATE=1 go test ./e2e -run %s", file, t.Name())
	}
}

var (
	// helpCommand and helpFlag match the rows of --help.
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) `)
	helpFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z-]+)`)

	// manTitle matches the heading of a command, manFlag an entry that describes a flag, and manShared the
	// paragraph that names flags which an earlier section describes.
	manTitle  = regexp.MustCompile(`^\\fBloopty ([a-z]+)`)
	manFlag   = regexp.MustCompile(`(?m)^\.IP .*\n\\fB(?:-\w, )?(--[a-z-]+)[^\n]*?\\fR: \S`)
	manShared = regexp.MustCompile(`(?m)^As above: .*`)

	longFlag = regexp.MustCompile(`--[a-z-]+`)
)

// captures returns one group of every match.
func captures(pattern *regexp.Regexp, group int, text string) []string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[group])
	}

	return found
}

// commandsInHelp lists the commands of `loopty --help`, and run, which it shows as the default.
func commandsInHelp(help string) []string {
	return append([]string{"run"}, captures(helpCommand, 1, help)...)
}

// A manSection is what the man page says of one command.
type manSection struct {
	flags []string // those that it describes, or names as described above
	above []string // those that earlier sections describe, if it says that it takes most of them
}

// parseManPage returns the flags of every command, and the section of each command by its name.
func parseManPage(page string) (common []string, sections map[string]manSection) {
	sections = map[string]manSection{}
	var described []string

	for _, text := range strings.Split(page, "\n.SS ")[1:] {
		own := captures(manFlag, 1, text)

		title := manTitle.FindStringSubmatch(text)
		if title == nil {
			common = append(common, own...)
			continue
		}

		section := manSection{flags: slices.Concat(own, longFlag.FindAllString(manShared.FindString(text), -1))}
		if strings.Contains(text, "most flags of the commands above") {
			section.above = slices.Clone(described)
		}

		sections[title[1]] = section
		described = append(described, own...)
	}

	return common, sections
}

func TestManPageDescribesEachFlagUnderItsCommand(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	page := s.loopty(0, "manual", "man")
	common, sections := parseManPage(page)

	headings := captures(regexp.MustCompile(`(?m)^\.SH (.*)`), 1, page)
	for _, heading := range []string{"NAME", "SYNOPSIS", "DESCRIPTION", "COMMANDS", "EXIT STATUS"} {
		if !slices.Contains(headings, heading) {
			t.Errorf("the page has no %s among %q", heading, headings)
		}
	}

	commands := slices.Sorted(slices.Values(commandsInHelp(s.loopty(0, "--help"))))
	if inPage := slices.Sorted(maps.Keys(sections)); !slices.Equal(inPage, commands) {
		t.Fatalf("the page has the commands %q, and --help has %q", inPage, commands)
	}

	for command, section := range sections {
		taken := captures(helpFlag, 2, s.loopty(0, "help", command, "all"))
		promised := slices.Concat(common, section.flags)

		for _, flag := range promised {
			if !slices.Contains(taken, flag) {
				t.Errorf("the page gives %s the flag %s, which it does not take", command, flag)
			}
		}
		for _, flag := range taken {
			if !slices.Contains(promised, flag) && !slices.Contains(section.above, flag) {
				t.Errorf("the page does not describe %s for %s", flag, command)
			}
		}
	}
}
