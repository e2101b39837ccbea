package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	shellBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```")
	localLink    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	headingLine  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

	// looptyCommand matches from the word loopty to the end of its arguments.
	looptyCommand = regexp.MustCompile(`(?m)(?:^|&& )(loopty(?: (?:'[^']*'|"[^"]*"|[^|&;<>'"#\n])*|$))`)

	// needsAService matches a command that would talk to a forge, or that never ends. The tests of ship run those.
	needsAService = regexp.MustCompile(`://|--forge|--repo\b|--ship|--pick|'#\d+'`)
)

// readDoc returns the text of a file of the project.
func readDoc(t *testing.T, path string) string {
	t.Helper()

	data, err := os.ReadFile(inSource(path))
	if err != nil {
		t.Fatal(err)
	}

	return string(data)
}

// docPages lists the pages under docs/.
func docPages(t *testing.T) []string {
	t.Helper()

	pages, err := fs.Glob(os.DirFS(inSource(".")), "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}

	return pages
}

// anchors lists what a link can name in a page, by GitHub's rule.
func anchors(page string) []string {
	var found []string
	for _, heading := range captures(headingLine, 1, page) {
		words := notInAnchors.ReplaceAllString(strings.ToLower(heading), "")
		found = append(found, strings.ReplaceAll(words, " ", "-"))
	}

	return found
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()

	for _, page := range append(docPages(t), "README.md", "CHANGELOG.md") {
		for _, link := range localLink.FindAllStringSubmatch(readDoc(t, page), -1) {
			file, anchor := link[1], link[2]

			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}

			if _, err := os.Stat(inSource(target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(readDoc(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %s", page, target, anchor)
			}
		}
	}
}

func TestDocsAreAllListedInTheReadme(t *testing.T) {
	t.Parallel()
	readme := readDoc(t, "README.md")

	for _, page := range docPages(t) {
		if !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}

// TestDocsCommandsRun runs the loopty commands of each sh block, in order, in the project that
// testdata/docs-project.sh makes. Each must exit 0, or get as far as starting the agent, which shows that its flags,
// its operands and the programs that it names were all accepted.
func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	project := newSandbox(t)
	project.sh("sh '" + inSource("e2e/testdata/docs-project.sh") + "'")

	for _, page := range docPages(t) {
		for _, block := range captures(shellBlock, 1, readDoc(t, page)) {
			commands := captures(looptyCommand, 1, strings.ReplaceAll(block, "\\\n", " "))
			if len(commands) == 0 {
				continue
			}

			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				s := newEmptySandbox(t)
				project.sh("cp -R ../. '" + s.home + "'")

				// A metric never improves here, and would take twenty iterations to stall.
				s.env = append(s.env, "LOOPTY_STALL_LIMIT=2")

				for _, command := range commands {
					runDocumented(s, command)
				}
			})
		}
	}
}

// runDocumented runs one command from the docs, and waits for what it starts in the background.
func runDocumented(s *sandbox, command string) {
	s.t.Helper()

	if needsAService.MatchString(command) {
		s.t.Logf("only parsed: %s", command)
		s.sh(strings.Replace(command, "loopty", "loopty --help", 1))
		return
	}

	s.sh("rm -f ../called")
	out, err := s.command("sh", "-c", command).CombinedOutput()
	code := exitCode(err)

	if strings.Contains(command, "--detach") {
		_ = s.command(binary, "wait").Run()
	}

	// The agent is no real one, so the run may well need a person or fall short.
	reachedAgent := s.exists("../called") && (code == 1 || code == 2)
	if code != 0 && !reachedAgent {
		s.t.Errorf("%s: exit %d\n%s", command, code, out)
	}
}
