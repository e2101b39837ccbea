package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"

	"loopty/internal/config"
	"loopty/internal/stage"
)

// Manual is the hidden command that prints the reference in its several forms.
func Manual() Command {
	return Command{
		Name:     "manual",
		Operands: "man|bash|zsh|fish|flags",
		Summary:  "print the man page, a shell's completions or the flags of the reference",
		Action:   printManual,
	}
}

func printManual(_ context.Context, in *Invocation) error {
	listed := slices.DeleteFunc(slices.Clone(in.commands), func(c Command) bool { return c.Group == "" })

	switch page := in.Operands[0]; page {
	case "man":
		in.UI.Result(manPage(in.Version, listed))
	case "flags":
		in.UI.Result(flagsPage(listed))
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

// flagsPage is a section of docs/reference.md, so its headings go one level down.
func flagsPage(commands []Command) string {
	return strings.ReplaceAll(reference(commands), "\n## ", "\n### ")
}

func manPage(version string, commands []Command) string {
	return string(md2man.Render([]byte(`% LOOPTY 1 "" "loopty ` + version + `"

# NAME
loopty - ` + tagline + `

# SYNOPSIS
**loopty** [*COMMAND*] [*FLAGS*] [*OPERANDS*]

# DESCRIPTION
Write a goal in .loopty/prompt.md and run **loopty -n 5**. Five times over, a fresh agent works on it,
loopty runs your checks, and work that passes is committed. By default the agent may edit any file
and run any command as you.

` + aboutSettings + "\n# COMMANDS\n" + strings.ReplaceAll(reference(commands), "\n## ", "\n### ") + `
# EXIT STATUS
0: done, or ran as long as asked. 1: needs a person. 2: fell short. 70: a fault in loopty or its disk.
75: try later. 130: interrupted.
`)))
}

// ownFlags returns a command's flags, less those of every command.
func ownFlags(c Command) config.Set {
	return c.shown(config.Declare(c.Settings...))
}

// reference describes each flag under the first command that has it.
func reference(commands []Command) string {
	var b strings.Builder
	described := map[string]bool{}

	b.WriteString("\n## Every command\n\nResults go to stdout, and progress to stderr.\n")
	b.WriteString(flagList(config.Declare(new(config.Output)), described))

	for _, c := range commands {
		usage := strings.TrimSpace("loopty " + c.Name + " " + c.Operands)
		fmt.Fprintf(&b, "\n## `%s`\n\n%s%s.\n", usage, strings.ToUpper(c.Summary[:1]), c.Summary[1:])
		b.WriteString(flagList(ownFlags(c), described))
	}
	return b.String()
}

// flagList describes the flags that are not described yet, and names the rest.
func flagList(flags config.Set, described map[string]bool) string {
	const mostNamed = 12

	var items, repeated []string
	for _, s := range flags {
		item := flagItem(s)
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
		list += "\nIt also takes most flags of the commands above; its `--help` lists them.\n"
	} else if repeated != nil {
		list += "\nAs above: " + strings.Join(repeated, ", ") + ".\n"
	}
	return list
}

func flagItem(s *config.Setting) string {
	spelling := strings.TrimSpace("--" + s.Name + " " + s.Arg)
	if s.Short != "" {
		spelling = "-" + s.Short + ", " + spelling
	}
	return fmt.Sprintf("- `%s`: %s%s", spelling, strings.ReplaceAll(s.Help, "*", `\*`), aside(s, "default "))
}
