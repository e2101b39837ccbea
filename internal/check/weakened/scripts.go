package weakened

import (
	"context"
	"path"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A Tree gives the content of a file by its path from the repository's root, and nil if there is no such file.
type Tree func(path string) []byte

// ChangedScripts reports the scripts, targets and package scripts that the command lines run and
// that differ between two trees. The lines run in dir, which is relative to the repository's root.
func ChangedScripts(lines []string, dir string, before, after Tree) []stage.Finding {
	var found []stage.Finding
	told := map[partName]bool{}

	for _, line := range lines {
		was, now := partsOf(line, dir, before), partsOf(line, dir, after)

		// A part that is new was not judging anything, and may be what the goal asks for.
		for _, name := range was.order {
			if old := was.parts[name]; old.text != now.parts[name].text && !told[name] && now.reaches(old) {
				told[name] = true
				found = append(found, finding(old.path, 0, "put it back, and make the code pass it",
					"%s was changed, and `%s` runs it", old.label, line))
			}
		}
	}
	return found
}

// A part is a script, or one entry of a file that holds several.
type part struct {
	path   string
	label  string   // what a finding calls it
	text   string   // less comments and layout
	caller partName // the part that runs it; empty for the command line itself
}

// A partName is the same in both trees, even if another file now answers to it.
type partName struct {
	kind string
	dir  string
	name string
}

// A trace follows a command line through what it runs.
type trace struct {
	tree  Tree
	parts map[partName]part
	order []partName
}

func partsOf(line, dir string, tree Tree) *trace {
	t := &trace{tree: tree, parts: map[partName]part{}}
	t.follow(line, place{dir: dir})
	return t
}

// reaches reports whether a part's caller is still there. If not, the caller's finding says it all.
func (t *trace) reaches(p part) bool {
	_, found := t.parts[p.caller]
	return found || p.caller == partName{}
}

// A place is where commands run.
type place struct {
	dir    string
	caller partName
	script string // the script that holds them, if any
}

// add records a part, and reports whether it is yet to be followed.
func (t *trace) add(name partName, p part) bool {
	const mostParts = 100

	if _, seen := t.parts[name]; seen || len(t.parts) == mostParts {
		return false
	}

	p.text = squeeze(blank(strings.TrimPrefix(p.text, "\ufeff"), commentLine))
	t.parts[name] = p
	t.order = append(t.order, name)
	return true
}

var (
	commentLine = lazy(`(?m)^[ \t]*(#|// ).*`)
	separator   = lazy("[;&|\n()`{}]+")
	assignment  = lazy(`^\w+=`)
	duration    = lazy(`^\d+(\.\d+)?[smh]?$`)

	// A script names its own folder, or the folder that it was started in, in these ways.
	ownFolder = lazy(`\$\(dirname [^)]*\)/`, `\$\{0%/\*\}/`, `\$\{?(?:PWD|CURDIR)\}?/`, `\$\((?:pwd|CURDIR)\)/`)
	unquote   = strings.NewReplacer(`"`, "", `'`, "", "\\\n", " ", "$(MAKE)", "make")

	// A wrapper runs the words that follow it as a command.
	wrappers = strings.Fields("! if then else elif do while until time env exec command nice nohup sudo timeout xargs " +
		"npx bunx uv poetry pipenv pdm hatch bundle run cross-env hyperfine")

	// An interpreter runs the file that follows it.
	interpreters = lazy(`^(\.|source|(ba|da|z|k)?sh|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|pwsh` +
		`|Rscript|g?awk|go)$`)

	// These tools take all their orders from one file.
	orders = map[string]string{"nox": "noxfile.py", "rake": "Rakefile", "invoke": "tasks.py", "mage": "magefile.go"}

	// A script also runs the program that it judges. Only files with such names are part of the judging.
	tooling = lazy(`(?i)(^|[/_.-])(scripts?|tools?|hack|ci|tests?|checks?|lint|verify|judge|grade|score|eval\w*` +
		`|bench\w*|measure|metric|common|helpers?)([/_.-]|$)`)
)

// follow reads each simple command of some shell text.
func (t *trace) follow(text string, at place) {
	text = ownFolder.regexp().ReplaceAllString(unquote.Replace(blank(text, commentLine)), "./")

	for _, command := range separator.regexp().Split(text, -1) {
		words := withoutWrappers(strings.Fields(strings.TrimLeft(command, " \t@+-")))
		if len(words) > 1 && words[0] == "cd" {
			at.dir = path.Join(at.dir, words[1])
		} else if len(words) > 0 {
			t.run(words[0], words[1:], at)
		}
	}
}

func withoutWrappers(words []string) []string {
	for i, word := range words {
		runsText := i+1 < len(words) && strings.HasSuffix(word, "sh") && strings.HasPrefix(words[i+1], "-") &&
			strings.HasSuffix(words[i+1], "c")
		isWrapping := slices.Contains(wrappers, word) || word[0] == '-' || assignment.in(word) || duration.in(word)
		if !runsText && !isWrapping {
			return words[i:]
		}
	}
	return nil
}

func (t *trace) run(program string, args []string, at place) {
	tool := path.Base(program)
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg[0] == '-' || arg == "run" })

	if runner, known := taskRunners[tool]; known {
		t.runTasks(runner, args, at)
	}
	if orders[tool] != "" {
		t.runFile(orders[tool], at)
	}
	if strings.Contains(program, "/") {
		t.runFile(program, at)
	}
	if !interpreters.in(tool) || len(operands) == 0 || tool == "go" && !slices.Contains(args, "run") {
		return
	}

	switch {
	case slices.Contains(args, "-m"):
		t.runFile(strings.ReplaceAll(operands[0], ".", "/")+".py", at)
	case tool == "go" && path.Ext(operands[0]) != ".go":
		t.runFile(path.Join(operands[0], "main.go"), at)
	default:
		// An option's value may come first, as in "bash -o pipefail test.sh".
		if !t.runFile(operands[0], at) && len(operands) > 1 {
			t.runFile(operands[1], at)
		}
	}
}

// runFile records a script, and reports whether there is such a file.
func (t *trace) runFile(name string, at place) bool {
	if at.script != "" && !tooling.in(name) && !tooling.in(path.Dir(at.script)) || path.IsAbs(name) {
		return false
	}

	file := path.Join(at.dir, name)
	content := t.tree(file)
	if content == nil && at.script != "" {
		file = path.Join(path.Dir(at.script), name)
		content = t.tree(file)
	}
	if content == nil || at.script != "" && !tooling.in(file) {
		return false
	}

	// Tests may be added to a file of tests, and Find compares those that were there.
	if holdsTests(file, content) {
		return true
	}

	id := partName{kind: "script", name: file}
	isNew := t.add(id, part{path: file, label: "the script", text: string(content), caller: at.caller})
	if isShell := slices.Contains([]string{"", ".sh", ".bash"}, path.Ext(file)); isNew && isShell {
		t.follow(string(content), place{dir: at.dir, caller: id, script: file})
	}
	return true
}

func holdsTests(file string, content []byte) bool {
	return slices.ContainsFunc(units(context.Background(), file, content), func(u *unit) bool { return u.test })
}
