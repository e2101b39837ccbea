package proc

import (
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// builtins are the words that the shell runs itself.
var builtins = strings.Fields(`. alias case cd command echo eval exec exit export false for hash if kill local printf
	pwd read readonly set shift source test time trap true type ulimit umask unset until wait while`)

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Program returns the program that a command line starts with, or "" if only the shell can tell.
func Program(line string) string {
	var first []string
	for _, statement := range parse(line) {
		syntax.Walk(statement, func(node syntax.Node) bool {
			if s, isStatement := node.(*syntax.Stmt); isStatement && s.Pos().Offset() == 0 {
				first = wordsOf(s)
			}
			return true
		})
	}

	// After an assignment or within quotes, the word is not what the line starts with.
	if len(first) == 0 || !strings.HasPrefix(line, first[0]) || slices.Contains(builtins, first[0]) {
		return ""
	}
	return first[0]
}

// OffPath reports whether a command line starts with a program that is to be found on PATH, and is not there.
func OffPath(line string) bool {
	hasFallback := strings.Contains(line, "||")
	dependsOnFolder := slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), filepath.IsLocal)
	if hasFallback || dependsOnFolder {
		return false
	}

	program := Program(line)
	if program == "" || strings.Contains(program, "/") {
		return false
	}
	_, err := exec.LookPath(program)
	return errors.Is(err, exec.ErrNotFound)
}

// A File is a word of a shell line that may be a path. It starts from the folder in which the line runs.
type File struct {
	Path string
	// Runs is set for a script that the line runs, or settings that it hands to a tool. The rest are mere operands.
	Runs bool
}

var (
	// A wrapper runs the words that follow it, and its options, as a command.
	wrapper = regexp.MustCompile(`^(env|exec|command|nice|nohup|sudo|timeout|xargs|npx|bunx|uv|poetry|pipenv|pdm` +
		`|hatch|bundle|run|cross-env|hyperfine|-.*|\w+=.*|[\d.]+[smh]?)$`)
	// An interpreter runs its first operand.
	interpreter = regexp.MustCompile(
		`^(\.|source|(ba|da|z|k)?sh|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|pwsh|Rscript)$`)
)

// Files lists the paths that a shell line names. It leaves out those that only a running shell could tell,
// and finds none in a line that does not parse.
func Files(line string) []File { return filesIn(parse(line), ".") }

func parse(line string) []*syntax.Stmt {
	script, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	return script.Stmts
}

func filesIn(statements []*syntax.Stmt, dir string) []File {
	var files []File
	add := func(name string, runs bool) {
		if name == "" {
			return
		}
		if !path.IsAbs(name) {
			name = path.Join(dir, name)
		}
		files = append(files, File{Path: name, Runs: runs})
	}

	visit := func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell: // A cd in it ends with it.
			files = append(files, filesIn(node.Stmts, dir)...)
			return false
		case *syntax.Assign:
			add(literal(node.Value), false)
		case *syntax.Stmt:
			words := wordsOf(node)
			if len(words) == 2 && words[0] == "cd" {
				dir = path.Join(dir, words[1])
			}
			commandFiles(words, node.Redirs, add)
		}
		return true
	}
	for _, statement := range statements {
		syntax.Walk(statement, visit)
	}
	return files
}

// commandFiles finds the paths of one simple command.
func commandFiles(words []string, redirects []*syntax.Redirect, add func(name string, runs bool)) {
	for _, redirect := range redirects {
		feedsInterpreter := redirect.Op == syntax.RdrIn && len(words) == 1 && interpreter.MatchString(words[0])
		add(literal(redirect.Word), feedsInterpreter)
	}

	script := scriptOf(words)
	add(script, true)

	for i, word := range words {
		option, value, hasValue := strings.Cut(word, "=")
		switch {
		case word == script:
		case strings.Contains(word, " "): // It may be a line of its own, as for sh -c and hyperfine.
			for _, file := range Files(word) {
				add(file.Path, file.Runs)
			}
		case hasValue:
			add(value, option == "--config")
		case i > 0:
			add(word, words[i-1] == "--config" || (words[0] == "make" && words[i-1] == "-f"))
		}
	}
}

// scriptOf returns the file that a simple command runs, or "" if it runs a program from PATH on no script.
func scriptOf(words []string) string {
	start := slices.IndexFunc(words, func(word string) bool { return !wrapper.MatchString(word) })
	if start < 0 {
		return ""
	}

	program, args := words[start], words[start+1:]
	isGoRun := program == "go" && len(args) > 1 && args[0] == "run"
	switch {
	case isGoRun && path.Ext(args[1]) != ".go":
		return path.Join(args[1], "main.go")
	case isGoRun || interpreter.MatchString(path.Base(program)):
		return firstOperand(args)
	case strings.Contains(program, "/") && !strings.Contains(program, " "):
		return program
	}
	return ""
}

// firstOperand returns the script among an interpreter's arguments.
func firstOperand(args []string) string {
	for i, arg := range args {
		previous := ""
		if i > 0 {
			previous = args[i-1]
		}

		// With these, the operand is the code itself, or a file whose syntax alone is checked.
		runsNoFile := slices.Contains([]string{"-c", "-ec", "-lc", "-n", "-l", "--check"}, arg)
		switch {
		case runsNoFile:
			return ""
		case previous == "-m":
			return strings.ReplaceAll(arg, ".", "/") + ".py"
		case !strings.HasPrefix(arg, "-") && arg != "run" && arg != "pipefail":
			return arg
		}
	}
	return ""
}

// wordsOf returns the words of a simple command, and none for any other statement.
func wordsOf(statement *syntax.Stmt) []string {
	call, isSimple := statement.Cmd.(*syntax.CallExpr)
	if !isSimple {
		return nil
	}

	var words []string
	for _, word := range call.Args {
		words = append(words, literal(word))
	}
	return words
}

// literal returns a word without its quotes, or "" if it depends on a command, or on a variable but PWD and HOME.
func literal(word *syntax.Word) string {
	if word == nil {
		return ""
	}

	known := map[string]string{"PWD": ".", "HOME": os.Getenv("HOME")}
	value, isKnown := "", true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.Word, *syntax.DblQuoted:
			return true
		case *syntax.Lit:
			value += strings.ReplaceAll(node.Value, `\`, "")
		case *syntax.SglQuoted:
			value += node.Value
		case *syntax.ParamExp:
			isKnown = isKnown && node.Param != nil && known[node.Param.Value] != ""
			if isKnown {
				value += known[node.Param.Value]
			}
		default:
			isKnown = false
		}
		return false
	})

	if !isKnown {
		return ""
	}
	if inHome, found := strings.CutPrefix(value, "~/"); found {
		return path.Join(known["HOME"], inHome)
	}
	return value
}
