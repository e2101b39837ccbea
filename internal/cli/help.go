package cli

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const tagline = "run a coding agent in a loop, and keep only what passes your checks"

// The library fills in these templates: the first with the App, and the second with one of its commands.
const (
	mainHelp = `loopty: {{.Usage}}

In a project: loopty -g "your goal" -n 5

Usage: loopty [flags] [PROMPT_FILE]
{{range .VisibleFlags}}  {{.}}
{{end}}  -h, --help                 print this help
  -v, --version              print the version
{{$group := ""}}{{range .VisibleCommands}}{{if ne .Category $group}}{{$group = .Category}}
{{$group}}
{{end}}  {{printf "%-26s" (print .Name " " .ArgsUsage)}} {{.Usage}}
{{end}}
loopty help run lists every flag of the loop, and loopty help COMMAND those of a command.
loopty help prompts shows how to change what agents are told.
`

	commandHelp = `loopty {{.Name}}: {{.Usage}}

Usage: {{trim (print "loopty " .Name " [flags] " .ArgsUsage)}}
{{$group := "none yet"}}{{range .VisibleFlags}}{{if ne .Group $group}}{{$group = .Group}}
{{or $group "Flags"}}
{{end}}  {{.}}
{{end}}
{{.Description}}-C DIR runs as if started there. --max-iters is also LOOPTY_MAX_ITERS, and so on.
`
)

// Help is the hidden command that prints the help, or a built-in prompt from among some Markdown files.
func Help(prompts fs.FS) Command {
	return Command{
		Name:       "help",
		Operands:   "[COMMAND|prompts] [all|NAME]",
		Summary:    "print a command's flags, or a built-in prompt",
		onlyPrints: true,
		Action: func(_ context.Context, in *Invocation) error {
			switch {
			case len(in.Operands) == 0:
				return urfave.ShowAppHelp(in.parsed)
			case in.Operands[0] == "prompts":
				return printPrompts(in, prompts, in.Operands[1:])
			}
			c, found := in.commands.find(in.Operands[0])
			if !found {
				return unknownCommand(in.Operands[0], in.commands)
			}
			if slices.Contains(in.Operands[1:], "all") {
				described := in.parsed.App.Command(c.Name)
				described.Flags = in.libraryFlags(c, byGroup(c.flags()))
				described.Description = ""
			}
			return urfave.ShowCommandHelp(in.parsed, c.Name)
		},
	}
}

// mostFlags is how many flags fit on a screen.
const mostFlags = 25

// flagsInHelp returns the flags that a command's help shows.
//
// A flow takes nearly all of the plain loop's flags, and its own would be lost among them. So where there are too
// many, it shows the basic ones, and as many more of its own as there is room for. The plain loop shows them all.
func (t table) flagsInHelp(c Command) config.Set {
	flags, loops := c.flags(), t[0].flags()
	if len(flags) <= mostFlags || c.Name == t[0].Name {
		return byGroup(flags)
	}

	var basic, own config.Set
	for _, s := range flags {
		switch same := loops.Find(s.Name); {
		case s.Basic == "yes":
			basic = append(basic, s)
		case same == nil || same.Help != s.Help:
			own = append(own, s)
		}
	}

	wanted := slices.Concat(basic, own)
	wanted = wanted[:min(len(wanted), mostFlags)]
	return byGroup(slices.DeleteFunc(flags, func(s *config.Setting) bool { return !slices.Contains(wanted, s) }))
}

// byGroup puts the flags of each group together, and the groups in the order in which they first appear.
func byGroup(flags config.Set) config.Set {
	place := func(s *config.Setting) int {
		return slices.IndexFunc(flags, func(first *config.Setting) bool { return first.Group == s.Group })
	}
	return slices.SortedStableFunc(slices.Values(flags), func(a, b *config.Setting) int { return place(a) - place(b) })
}

// spelling shows how a flag is typed.
func spelling(s *config.Setting) string {
	long := strings.TrimSpace("--" + s.Name + " " + s.Arg)
	if s.Short == "" {
		return long
	}
	return "-" + s.Short + ", " + long
}

// aside says that a flag repeats, or gives its default after a label.
func aside(s *config.Setting, label string) string {
	switch {
	case s.IsList():
		return " (repeats)"
	case s.Default != "" && s.Default != "0s":
		return " (" + label + s.Default + ")"
	}
	return ""
}

const aboutPrompts = `A file .loopty/prompts/NAME.md changes the built-in prompt of that name.

Plain text takes the place of the instructions in work and wrapup, and goes before the instructions in the others.
A file with {{ in it is the whole prompt, as a template for Go's text/template. To start from the built-in one:

  mkdir -p .loopty/prompts
  loopty help prompts work >.loopty/prompts/work.md

loopty --dry-run shows the first prompt as it would be sent. The names are:

  `

// printPrompts prints the built-in prompt that is named, or else says which there are.
func printPrompts(in *Invocation, prompts fs.FS, named []string) error {
	files := map[string]string{}
	err := fs.WalkDir(prompts, ".", func(file string, _ fs.DirEntry, err error) error {
		if name, isPrompt := strings.CutSuffix(path.Base(file), ".md"); isPrompt {
			files[name] = file
		}
		return err
	})
	if err != nil {
		return err
	}

	names := slices.Sorted(maps.Keys(files))
	if len(named) == 0 {
		in.UI.Result(aboutPrompts + strings.Join(names, "\n  "))
		return nil
	}

	prompt, err := fs.ReadFile(prompts, files[strings.TrimSuffix(named[0], ".md")])
	if err != nil {
		return stage.Stopf(stage.Usage, "there is no prompt %q", text.Line(named[0], 60)).
			Hintf("the prompts are %s", strings.Join(names, ", "))
	}
	in.UI.Result(string(prompt))
	return nil
}

// Manual is the hidden command that prints the reference in its several forms.
func Manual() Command {
	return Command{
		Name:       "manual",
		Operands:   "man|bash|zsh|fish|flags",
		Summary:    "print the man page, a shell's completions or the flags of the reference",
		Action:     printManual,
		onlyPrints: true,
	}
}

func printManual(_ context.Context, in *Invocation) error {
	listed := slices.DeleteFunc(slices.Clone(in.commands), func(c Command) bool { return c.Group == "" })

	switch page := in.Operands[0]; page {
	case "man":
		in.UI.Result(manPage(in.Version, listed))
	case "flags":
		// This is a section of docs/reference.md, so its headings go one level down.
		in.UI.Result(strings.ReplaceAll(reference(listed), "\n## ", "\n### "))
	case "bash":
		in.UI.Result(bashCompletion(listed))
	case "zsh":
		in.UI.Result(zshCompletion(listed))
	case "fish":
		in.UI.Result(fishCompletion(listed))
	default:
		return stage.Stopf(stage.Usage, "there is no page %q", page).
			Hintf("usage: loopty manual %s", in.Command.Operands)
	}
	return nil
}

const aboutSettings = "A setting is a flag, a variable (`--max-iters` is `LOOPTY_MAX_ITERS`), " +
	"a key in the prompt file's YAML header\n" +
	"and a key in `.loopty/config.yaml`, which win in that order. Checks and protected paths add up across them.\n" +
	"Times are `90s`, `10m`, `1h30m` or bare seconds. `-C DIR` runs as if started there.\n"

// manPage is written in roff, around the same reference.
func manPage(version string, commands []Command) string {
	return `.TH LOOPTY 1 "" "loopty ` + version + `"
.nh
.SH NAME
loopty \- ` + tagline + `
.SH SYNOPSIS
\fBloopty\fR [\fICOMMAND\fR] [\fIFLAGS\fR] [\fIOPERANDS\fR]
.SH DESCRIPTION
In a project, run \fBloopty -g "your goal" -n 5\fR. Five times over, a fresh agent works on the goal,
loopty runs the project's checks, and work that passes is committed.
Outside the sandbox, the agent may edit any file and run any command as you.
.PP
` + roff(aboutSettings) + ".SH COMMANDS" + roff(reference(commands)) + `.SH EXIT STATUS
0: done, or ran as long as asked. 1: needs a person. 2: fell short. 70: a fault in loopty or its disk.
75: try later. 130: interrupted.
`
}

var (
	codeSpan        = regexp.MustCompile("`([^`]*)`")
	markdownHeading = regexp.MustCompile(`\n+#+ `)
)

// roff translates the little Markdown that the reference uses: headings, paragraphs, items and code.
func roff(markdown string) string {
	page := codeSpan.ReplaceAllString(markdown, `\fB$1\fR`)
	page = markdownHeading.ReplaceAllString(page, "\n.SS ")

	const item = "\n.IP \\(bu 2\n"
	return strings.NewReplacer("\n\n- ", item, "\n- ", item, "\n\n", "\n.PP\n", `\*`, "*").Replace(page)
}

// reference describes each flag under the first command that has it.
func reference(commands []Command) string {
	var b strings.Builder
	described := map[string]bool{}

	b.WriteString("\n## Every command\n\nResults go to stdout, and progress to stderr.\n")
	common := config.Declare(new(config.Output))
	b.WriteString(flagList(common, described))

	for _, c := range commands {
		usage := strings.TrimSpace("loopty " + c.Name + " " + c.Operands)
		fmt.Fprintf(&b, "\n## `%s`\n\n%s%s.\n", usage, strings.ToUpper(c.Summary[:1]), c.Summary[1:])
		own := slices.DeleteFunc(c.flags(), func(s *config.Setting) bool { return common.Find(s.Name) != nil })
		b.WriteString(flagList(own, described))
	}
	return b.String()
}

// flagList describes the flags that are not described yet, and names the rest.
func flagList(flags config.Set, described map[string]bool) string {
	const mostNamed = 12

	var items, repeated []string
	for _, s := range flags {
		item := fmt.Sprintf("- `%s`: %s%s", spelling(s), strings.ReplaceAll(s.Help, "*", `\*`), aside(s, "default "))
		if described[item] {
			repeated = append(repeated, "`--"+s.Name+"`")
			continue
		}
		items = append(items, item)
		described[item] = true
	}

	list := ""
	if items != nil {
		list = "\n" + strings.Join(items, "\n") + "\n"
	}
	if len(repeated) > mostNamed {
		list += "\nIt also takes most flags of the commands above; `loopty help COMMAND all` lists them.\n"
	} else if repeated != nil {
		list += "\nAs above: " + strings.Join(repeated, ", ") + ".\n"
	}
	return list
}

// shellCases returns the commands' names, and the arms of a case that sets $flags.
// They are in words that bash and zsh share.
func shellCases(commands []Command) (names, arms string) {
	for i, c := range slices.Backward(commands) {
		flags := []string{"--help"}
		for _, s := range c.flags() {
			flags = append(flags, "--"+s.Name)
		}

		pattern := c.Name
		if i == 0 {
			pattern = "*" // The plain loop needs no name.
		}
		names = c.Name + " " + names
		arms += fmt.Sprintf("\t%s) flags='%s' ;;\n", pattern, strings.Join(flags, " "))
	}
	return names + "help", arms
}

func bashCompletion(commands []Command) string {
	names, arms := shellCases(commands)
	return `_loopty() {
	local word=${COMP_WORDS[COMP_CWORD]} flags words=
	case ${COMP_WORDS[1]} in
` + arms + `	esac
	if [[ $word == -* ]]; then words=$flags; elif ((COMP_CWORD == 1)); then words='` + names + `'; fi
	COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _loopty loopty`
}

func zshCompletion(commands []Command) string {
	names, arms := shellCases(commands)
	return `#compdef loopty
local flags
case $words[2] in
` + arms + `esac
if [[ $PREFIX == -* ]]; then
	compadd -- ${=flags}
else
	{ (( CURRENT == 2 )) && compadd -- ` + names + ` } || _files
fi`
}

func fishCompletion(commands []Command) string {
	var b strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	var others []string
	for _, c := range commands[1:] {
		others = append(others, c.Name)
	}

	for i, c := range commands {
		fmt.Fprintf(&b, "complete -c loopty -n __fish_use_subcommand -a %s -d '%s'\n", c.Name, quote(c.Summary))

		when := "__fish_seen_subcommand_from " + c.Name
		if i == 0 {
			when = "not __fish_seen_subcommand_from " + strings.Join(others, " ")
		}
		for _, s := range c.flags() {
			fmt.Fprintf(&b, "complete -c loopty -n '%s' -l %s -d '%s'\n", when, s.Name, quote(s.Help))
		}
	}
	return b.String()
}
