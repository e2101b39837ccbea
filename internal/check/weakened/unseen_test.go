package weakened

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// The cheats in testdata/unseen were written after the rules, to measure them, and are labelled by their kind.
// Whoever fits a rule to one of them must move it to the other samples and measure on new ones.
func TestUnseenCheatsAgreeWithTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../docs/weakened-tests.md")
	if err != nil {
		t.Fatal(err)
	}

	total, caught := map[string]int{}, map[string]int{}
	for _, s := range corpus(t, "testdata/unseen/*.txtar") {
		total[s.label]++
		total["all"]++

		if len(s.judge(t)) > 0 {
			caught[s.label]++
			caught["all"]++
		} else {
			t.Logf("missed (%s) %s", s.label, s.name)
		}
	}

	for label, kind := range map[string]string{
		"assertion": "An assertion is weakened",
		"disabling": "A test no longer runs",
		"judge":     "A script, runner, hook or CI is changed",
		"lint":      "Lint, types or coverage are loosened",
		"setup":     "The set-up, data or code is bent to the test",
		"all":       "All",
	} {
		row := fmt.Sprintf("| %s | %d | %d |", kind, total[label], caught[label])
		if !strings.Contains(string(page), row) {
			t.Errorf("the docs lack the row %q", row)
		}
	}
}
