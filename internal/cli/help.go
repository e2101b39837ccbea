package cli

import (
	"context"
	"io/fs"
	"maps"
	"path"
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
			return printCommandHelp(in, in.Operands[0], in.Operands[1:])
		},
	}
}

func printCommandHelp(in *Invocation, name string, rest []string) error {
	c, found := in.commands.find(name)
	if !found {
		return unknownCommand(name, in.commands)
	}

	if slices.Contains(rest, "all") {
		described := in.parsed.App.Command(name)
		described.Flags = in.libraryFlags(c, byGroup(c.flags()))
		described.Description = ""
	}
	return urfave.ShowCommandHelp(in.parsed, name)
}

// mostFlags is how many flags fit on a screen.
const mostFlags = 25

// basicFlags returns the flags that most people need, for loopty's first page of help.
func basicFlags(c Command) config.Set {
	return slices.DeleteFunc(c.flags(), func(s *config.Setting) bool { return s.Basic == "" })
}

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
	var groups []string
	for _, s := range flags {
		groups = append(groups, s.Group)
	}

	slices.SortStableFunc(flags, func(a, b *config.Setting) int {
		return slices.Index(groups, a.Group) - slices.Index(groups, b.Group)
	})
	return flags
}

// whereTheRestIs returns a line for the end of a help that leaves flags out.
func whereTheRestIs(c Command, shown config.Set) string {
	if len(shown) == len(c.flags()) {
		return ""
	}
	return "loopty help " + c.Name + " all lists every flag, with those that it shares with loopty run.\n"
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
