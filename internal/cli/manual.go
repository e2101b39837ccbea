package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/config"
	"loopty/internal/stage"
)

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

// ownFlags returns a command's flags, less those of every command.
func ownFlags(c Command) config.Set {
	common := config.Declare(new(config.Output))
	return slices.DeleteFunc(c.flags(), func(s *config.Setting) bool { return common.Find(s.Name) != nil })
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
		list += "\nIt also takes most flags of the commands above; `loopty help COMMAND all` lists them.\n"
	} else if repeated != nil {
		list += "\nAs above: " + strings.Join(repeated, ", ") + ".\n"
	}
	return list
}

func flagItem(s *config.Setting) string {
	return fmt.Sprintf("- `%s`: %s%s", spelling(s), strings.ReplaceAll(s.Help, "*", `\*`), aside(s, "default "))
}
