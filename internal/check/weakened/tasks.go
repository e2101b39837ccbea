package weakened

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// A taskRunner runs named entries of a file.
type taskRunner struct {
	noun     string   // what it calls an entry
	files    []string // the first of them that exists is used
	dirFlags []string // the options that name another folder
	fileFlag string   // the option that names another file

	// entry returns the text of an entry, and the names of those that run with it. For the name "",
	// it returns no text and the name of the default entry.
	entry func(content, name string) (text string, others []string)
}

var (
	packageScripts = taskRunner{
		noun:     "script",
		files:    []string{"package.json"},
		dirFlags: []string{"--prefix", "-C", "--dir", "--cwd"},
		entry:    jsonScript,
	}

	taskRunners = map[string]taskRunner{
		"make": {
			noun:     "target",
			files:    []string{"GNUmakefile", "makefile", "Makefile"},
			dirFlags: []string{"-C", "--directory"},
			fileFlag: "-f",
			entry:    makeRule,
		},
		"just":     {noun: "recipe", files: []string{"justfile", "Justfile", ".justfile"}, fileFlag: "-f", entry: makeRule},
		"task":     {noun: "task", files: []string{"Taskfile.yml", "Taskfile.yaml"}, entry: yamlTask},
		"composer": {noun: "script", files: []string{"composer.json"}, entry: jsonScript},
		"deno":     {noun: "task", files: []string{"deno.json"}, entry: jsonScript},

		"npm":         packageScripts,
		"yarn":        packageScripts,
		"pnpm":        packageScripts,
		"bun":         packageScripts,
		"run-s":       packageScripts,
		"run-p":       packageScripts,
		"npm-run-all": packageScripts,
	}
)

// parse returns the folder, the possible files and the entries that a runner's arguments name.
func (r taskRunner) parse(args []string, dir string) (folder string, files, names []string) {
	files = r.files
	for i := 0; i < len(args); i++ {
		option, value, joined := strings.Cut(args[i], "=")
		takesValue := slices.Contains(r.dirFlags, option) || option == r.fileFlag
		if takesValue && !joined && i+1 < len(args) {
			i++
			value = args[i]
		}

		switch {
		case takesValue && option == r.fileFlag:
			files = []string{value}
		case takesValue:
			dir = path.Join(dir, value)
		case !joined && option[0] != '-' && !duration.in(option):
			names = append(names, option)
		}
	}

	if len(names) == 0 {
		names = []string{""}
	}
	return dir, files, names
}

func (t *trace) runTasks(r taskRunner, args []string, at place) {
	dir, files, names := r.parse(args, at.dir)

	for _, name := range files {
		file := path.Join(dir, name)
		if content := t.tree(file); content != nil {
			book := taskFile{runner: r, path: file, content: strings.ReplaceAll(string(content), "\r", "")}
			t.runEntries(book, names, place{dir: dir, caller: at.caller})
			return
		}
	}
}

// A taskFile is a file of entries, with what runs them.
type taskFile struct {
	runner  taskRunner
	path    string
	content string
}

func (t *trace) runEntries(book taskFile, names []string, at place) {
	for _, name := range names {
		text, others := book.runner.entry(book.content, name)
		id := partName{kind: book.runner.files[0], dir: at.dir, name: name}
		label := "the " + book.runner.noun + " " + name

		switch {
		case name == "":
			t.runEntries(book, others, at)
		case text != "" && t.add(id, part{path: book.path, label: label, text: text, caller: at.caller}):
			t.follow(text, place{dir: at.dir, caller: id})
			t.runEntries(book, others, place{dir: at.dir, caller: id})
		}
	}
}

// jsonScript reads a script of package.json or its like, with the ones that npm runs before and after it.
func jsonScript(content, name string) (text string, others []string) {
	var manifest struct {
		Scripts map[string]json.RawMessage
		Tasks   map[string]json.RawMessage
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &manifest) != nil {
		return "", nil // The command cannot run it either.
	}

	scripts := map[string]json.RawMessage{}
	maps.Copy(scripts, manifest.Scripts)
	maps.Copy(scripts, manifest.Tasks)
	if name == "t" {
		return string(scripts["test"]), []string{"test"}
	}
	if scripts[name] == nil {
		return "", nil
	}

	var commands []string
	for _, step := range []string{"pre" + name, name, "post" + name} {
		commands = append(commands, commandsOf(scripts[step])...)
	}

	// Composer calls another script as @name.
	for _, command := range commands {
		if other, calls := strings.CutPrefix(command, "@"); calls && other != "" {
			others = append(others, other)
		}
	}
	return strings.Join(commands, "\n"), others
}

// commandsOf reads a command or a list of them.
func commandsOf(script json.RawMessage) []string {
	var one string
	if json.Unmarshal(script, &one) == nil {
		return []string{one}
	}

	var several []string
	if json.Unmarshal(script, &several) == nil {
		return several
	}
	return nil
}

var (
	ruleLine     = lazy(`^@?([^\s:=#][^:=#]*):(?::|$|[^=])`)
	variableLine = lazy(`^(?:export |override )?([\w.]+)\s*[:?+!]*=`)
	variableUse  = lazy(`\$[({](\w+)[)}]`, `\{\{ *(\w+) *\}\}`)

	// These change how every recipe runs.
	makeSwitch = lazy(`^(\.IGNORE|\.ONESHELL|\.SHELLFLAGS|\.DEFAULT_GOAL|SHELL|MAKEFLAGS)\b`)

	// What builds the program is part of the program, though a check may need it first.
	buildStep = lazy(`[./$%]`, `^(all|build|compile|install|deps|setup|generate|clean)\b`)
)

// makeRule reads the rules for a target of a Makefile or a justfile, with the variables that they use.
func makeRule(content, name string) (text string, others []string) {
	var rule, switches []string
	variables := map[string]string{}
	inRule := false

	for line := range strings.Lines(strings.ReplaceAll(content, "\\\n", " ")) {
		line = strings.TrimRight(line, "\n")
		targets, prerequisites, isRule := splitRule(line)

		switch {
		case makeSwitch.in(line):
			switches = append(switches, line)
		case variableLine.in(line):
			head := variableLine.regexp().FindStringSubmatch(line)
			variables[head[1]] += " " + line[len(head[0]):]
		case isRule && name == "" && targets[0][0] != '.':
			return "", targets[:1]
		case isRule:
			inRule = slices.Contains(targets, name)
			if inRule {
				needs, recipe, _ := strings.Cut(prerequisites, ";")
				needs, _, _ = strings.Cut(needs, "#")
				followed := slices.DeleteFunc(strings.Fields(needs), buildStep.in)
				others = append(others, followed...)
				rule = append(rule, "needs "+strings.Join(followed, " "), recipe)
			}
		case inRule:
			rule = append(rule, line)
		}
	}

	if rule == nil {
		return "", nil
	}
	return expand(strings.Join(append(rule, switches...), "\n"), variables), others
}

func splitRule(line string) (targets []string, prerequisites string, ok bool) {
	match := ruleLine.regexp().FindStringSubmatch(line)
	if match == nil {
		return nil, "", false
	}

	_, prerequisites, _ = strings.Cut(line, ":")
	targets = strings.Fields(match[1])
	return targets, strings.TrimPrefix(prerequisites, ":"), len(targets) > 0
}

// expand puts in the values of variables, and of the variables in those.
func expand(text string, variables map[string]string) string {
	const deepest, longest = 3, 64 << 10

	for range deepest {
		if len(text) > longest {
			break
		}

		text = variableUse.regexp().ReplaceAllStringFunc(text, func(use string) string {
			if value, defined := variables[strings.Trim(use, "$(){} ")]; defined {
				return strings.TrimSpace(value)
			}
			return use
		})
	}
	return text
}

var otherTasks = lazy(`\btask: *([\w:-]+)`, `\bdeps: *\[([^\]]*)`)

// yamlTask reads a task of a Taskfile: the lines under its name.
func yamlTask(content, name string) (text string, others []string) {
	if name == "" {
		return "", []string{"default"}
	}

	_, after, found := strings.Cut(content, "\n  "+name+":")
	if !found {
		return "", nil
	}

	for line := range strings.Lines(after) {
		if text != "" && strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "   ") {
			break
		}
		if !strings.HasPrefix(strings.TrimSpace(line), "desc:") {
			text += line
		}
	}

	for _, match := range otherTasks.regexp().FindAllStringSubmatch(text, -1) {
		others = append(others, strings.Fields(strings.ReplaceAll(match[1]+match[2], ",", " "))...)
	}
	return text, others
}
