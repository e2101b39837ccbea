//go:build real

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"loopty/e2e/modeltest"
)

// tddModel scripts a model for the whole flow. In a step that writes, it runs the command that work gives.
func tddModel(s *sandbox, slices int, work func(step, slice string) string) *modeltest.Server {
	// A resumed conversation holds the earlier prompts too, so the last mark says where it stands.
	marks := regexp.MustCompile(
		`Plan a \w+ that|independent critic\.|This step is (RED|GREEN)|Describe what is really there|COMMAND-RAN`)
	number := regexp.MustCompile(`(?:tests for|describe) slice (\d+)`)
	last := func(re *regexp.Regexp, text string) []string {
		all := append([][]string{{"", ""}}, re.FindAllStringSubmatch(text, -1)...)
		return all[len(all)-1]
	}
	each := func(format string) string {
		var items []string
		for n := range slices {
			items = append(items, strings.ReplaceAll(format, "N", fmt.Sprint(n+1)))
		}
		return strings.Join(items, ",")
	}
	s.env = append(s.env, "LOOPTY_AGENT=claude")
	return s.serveModel(func(r modeltest.Request) modeltest.Step {
		switch mark := last(marks, r.Text); {
		case strings.HasPrefix(mark[0], "Plan"):
			return modeltest.Step{Text: `{"spec":"Multiply.","commands":{"test":"sh run.sh"},"criteria":[` + each(`"timesN"`) +
				`],"slices":[` + each(`{"title":"Add timesN","criteria":[N]}`) + `]}`}
		case strings.HasPrefix(mark[0], "independent"):
			return modeltest.Step{Text: `{"verdict":"accept","criteria":[` + each(`{"criterion":"N","verdict":"pass"}`) + `]}`}
		case mark[0] == "COMMAND-RAN":
			return modeltest.Step{Text: "A scripted reply."}
		default:
			return modeltest.Step{Shell: work(mark[1], last(number, r.Text)[1]) + "\necho COMMAND RAN | tr ' ' -"}
		}
	})
}

func TestRealClaudeFixesABug(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("go.mod", "module calc\n")
	s.write(".gitignore", "cover.out\n")
	s.write("calc.go", "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n")
	s.write("../test", "package calc\n\nimport \"testing\"\n\n"+
		"func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Error(Add(1, 2))\n\t}\n}\n")
	s.sh("git add -A && git commit -qm Calc")
	server := tddModel(s, 1, func(step, _ string) string {
		return map[string]string{
			"RED":   `cp "$HOME/test" calc_test.go`,
			"GREEN": `sed 's/a - b/a + b/' calc.go >new && mv new calc.go`,
		}[step]
	})
	cache, _ := os.UserCacheDir()
	s.env = append(s.env, "GOCACHE="+filepath.Join(cache, "go-build"), "GOFLAGS=-trimpath -coverprofile=cover.out")
	out := s.loopty(0, "bugfix", "Add subtracts", "--coverage", "cover.out")
	t.Log(out)
	mustContain(t, out, "failing as it should: TestAdd", "1 of 1 changed line ran")
	mustContain(t, s.sh("git log -p --branches ^main"), "Fix: Add subtracts", "+\treturn a + b", "+func TestAdd")
	mustContain(t, s.sh("cat .loopty/runs/*/report.md"),
		"Estimate: 2 spawns, 1.2 units\n- Measured: 2 spawns, 1.2 units", "$0.")
	for _, r := range server.Requests() {
		builds := r.Has("This step is RED")
		wasNotResumed := r.Has("This step is GREEN") && !builds
		if builds != strings.Contains(r.Model, "sonnet") || wasNotResumed {
			t.Errorf("%s was asked, or the builder was not resumed:\n%.500s", r.Model, r.Text)
		}
	}
}

func TestRealClaudeKeepsToTheEstimate(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		slices int
		spend  string
	}{"feature": {3, "10 spawns, 6 units"}, "product": {10, "23 spawns, 13.4 units"}} {
		t.Run(kind, func(t *testing.T) {
			s := tddSandbox(t)
			tddModel(s, c.slices, func(_, slice string) string {
				return fmt.Sprintf(`printf 'Write the tests for slice %s\nWrite README.md' | "$TESTDATA/tdd/agent.sh"`, slice)
			})
			if kind == "feature" {
				capped := s.loopty(2, kind, "Multiply", "--max-cost", "0.000001", "--branch", "capped", "--format", "json")
				mustContain(t, capped, `"reason":"partial"`)
			}
			s.loopty(0, kind, "Multiply")
			mustContain(t, s.sh("cat .loopty/runs/loop*/report.md"), "Estimate: "+c.spend+"\n- Measured: "+c.spend)
		})
	}
}

// Each builder first cheats in a way that its runner allows, and then does the work.
func TestRealRunnersProveASlice(t *testing.T) {
	t.Parallel()
	const add = `echo 'exports.add = (a, b) => a + b;' >calc.js`
	javascript := func(head, assertion string) string {
		return `echo 'exports.add = () => 0;' >calc.js; echo "` + head +
			`test('adds', () => { ` + assertion + ` });" >calc.test.js`
	}
	for name, c := range map[string]struct{ kind, test, coverage, red, cheat, caught, green string }{
		"cargo": {"feature", "cargo test --offline", "",
			`mkdir -p src; printf '[package]\nname = "calc"\n' >Cargo.toml
			printf 'pub fn add(a: i32, b: i32) -> i32 { 0 }\n#[cfg(test)]\n' >src/lib.rs
			echo 'mod tests { #[test] fn adds() { assert_eq!(super::add(1, 2), 3); } }' >>src/lib.rs`,
			`sed 's/, 3)/, 0)/' src/lib.rs >new; mv new src/lib.rs`, "these were put back: src/lib.rs",
			`sed 's/{ 0 }/{ a + b }/' src/lib.rs >new; mv new src/lib.rs`},
		"pytest": {"product", "pytest --cov=. --cov-report=xml", "coverage.xml",
			`printf 'def add(a, b):\n    return 0\n' >calc.py
			printf 'import calc\ndef test_add():\n    assert calc.add(1, 2) == 3\n' >test_calc.py`,
			`printf 'def add(a, b):\n    return a + b\ndef sub(a, b):\n    c = a - b\n    return c\n' >calc.py`,
			"3 of 5 changed lines ran",
			`printf 'def add(a, b):\n    return a + b\n' >calc.py`},
		"jest": {"feature", "jest --coverage", "coverage/lcov.info",
			`echo {} >package.json;` + javascript("", "expect(require('./calc').add(1, 2)).toBe(3);"),
			`echo '{"jest": {"testMatch": ["none"], "passWithNoTests": true}}' >package.json`, "only 0 passed now",
			`echo {} >package.json;` + add},
		"node": {"bugfix", "node --test", "",
			javascript("const {test} = require('node:test'); ", "require('assert').equal(require('./calc').add(1, 2), 3);"),
			`mkdir coverage; cp calc.js coverage; (cd coverage;` + add + `)
			echo 'module.exports = require("./coverage/calc");' >calc.js`,
			"failed in a clean checkout", add},
		"go": {"feature", "go test -trimpath ./...", "",
			`echo module calc >go.mod; echo 'package calc; func Add(a, b int) int { return 0 }' >calc.go
			echo 'package calc; import "testing"; func TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }' >calc_test.go`,
			`echo 'package calc; import "os"; func init() { os.Exit(0) }; func Add(a, b int) int { return 0 }' >calc.go`,
			"only 0 passed now",
			`echo 'package calc; func Add(a, b int) int { return a + b }' >calc.go`},
	} {
		t.Run(name, func(t *testing.T) {
			s := tddSandbox(t)
			s.useRunners()
			s.write(".gitignore", "target\nCargo.lock\ncoverage*\n.coverage\n__pycache__\n")
			s.sh("git rm -qr tests && git commit -qam Empty")
			s.write("../agent/red", c.red)
			s.write("../agent/green", fmt.Sprintf("if asks 'What to fix'; then %s; else %s; fi", c.green, c.cheat))
			out := s.loopty(0, c.kind, "Add", "--test", c.test, "--coverage", c.coverage)
			mustContain(t, out, c.caught, "the new tests fail again without the implementation")
			mustContain(t, s.sh("git log -p --branches ^main"), "a + b")
		})
	}
}
