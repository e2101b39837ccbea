package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/config"
)

const (
	tagline = "run a coding agent in a loop, and keep only what passes your checks"
	helpRow = "  %-26s %s\n"
)

// help is short for loopty itself, with only what the plain loop needs, and whole for one command.
func help(line commandLine, commands table) string {
	settings := line.command.shown(line.command.declare(new(config.Output)))
	if line.named {
		return commandHelp(line.command, settings)
	}

	var b strings.Builder
	fmt.Fprintf(&b, "loopty: %s\n\nWrite a goal in .loopty/prompt.md, then: loopty -n 5\n", tagline)
	writeFlags(&b, "Usage: loopty [flags] [PROMPT_FILE]", settings, func(s *config.Setting) bool { return s.Basic })
	fmt.Fprintf(&b, helpRow, "-h, --help", "print this help")
	fmt.Fprintf(&b, helpRow, "-v, --version", "print the version")

	for _, group := range []string{GroupControl, GroupSetup, GroupFlows} {
		fmt.Fprintf(&b, "\n%s\n", group)
		for _, c := range commands {
			if c.Group == group {
				fmt.Fprintf(&b, helpRow, c.Name+" "+c.Operands, c.Summary)
			}
		}
	}

	b.WriteString("\n`loopty help run` lists every flag of the loop, `loopty help COMMAND` those of a command.\n")
	return b.String()
}

func commandHelp(c Command, settings config.Set) string {
	var b strings.Builder
	fmt.Fprintf(&b, "loopty %s: %s\n\nUsage: loopty %[1]s [flags] %[3]s\n", c.Name, c.Summary, c.Operands)

	var groups []string
	for _, s := range settings {
		if !slices.Contains(groups, s.Group) {
			groups = append(groups, s.Group)
		}
	}
	for _, group := range groups {
		writeFlags(&b, cmp.Or(group, "Flags"), settings, func(s *config.Setting) bool { return s.Group == group })
	}

	b.WriteString("\n-C DIR runs as if started there. --max-iters is also LOOPTY_MAX_ITERS, and so on.\n")
	return b.String()
}

func writeFlags(b *strings.Builder, heading string, settings config.Set, wanted func(*config.Setting) bool) {
	fmt.Fprintf(b, "\n%s\n", heading)
	for _, s := range settings {
		if !wanted(s) {
			continue
		}

		short := "    "
		if s.Short != "" {
			short = "-" + s.Short + ", "
		}
		fmt.Fprintf(b, helpRow, short+"--"+s.Name+" "+s.Arg, s.Help+aside(s, ""))
	}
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
