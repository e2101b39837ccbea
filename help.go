package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/config"
)

const tagline = "run a coding agent in a loop, and keep only what passes your checks"

// help is short for loopty itself, with only what the plain loop needs, and whole for one command.
func help(line commandLine) string {
	var b strings.Builder
	settings := line.command.shown(line.command.declare(new(config.Output)))
	if line.named {
		fmt.Fprintf(&b, "loopty %s: %s\n\nUsage: loopty %s [flags] %s\n", line.command.name, line.command.summary, line.command.name, line.command.operands)
		var groups []string
		for _, s := range settings {
			if !slices.Contains(groups, s.Group) {
				groups = append(groups, s.Group)
			}
		}
		for _, group := range groups {
			writeFlags(&b, cmp.Or(group, "Flags"), settings, func(s *config.Setting) bool { return s.Group == group })
		}
		return b.String() + "\n-C DIR runs as if started there. --max-iters is also LOOPTY_MAX_ITERS, and so on.\n"
	}
	fmt.Fprintf(&b, "loopty: %s\n\nWrite a goal in .loopty/prompt.md, then: loopty -n 5\n", tagline)
	writeFlags(&b, "Usage: loopty [flags] [PROMPT_FILE]", settings, func(s *config.Setting) bool { return s.Basic })
	fmt.Fprintf(&b, helpRow, "-v, --version", "print the version")
	for _, group := range []string{groupControl, groupSetup, groupFlows} {
		fmt.Fprintf(&b, "\n%s\n", group)
		for _, c := range commands() {
			if c.group == group {
				fmt.Fprintf(&b, helpRow, c.name+" "+c.operands, c.summary)
			}
		}
	}
	return b.String() + "\n`loopty help run` lists every flag of the loop, `loopty help COMMAND` those of a command.\n"
}

const helpRow = "  %-26s %s\n"

func writeFlags(b *strings.Builder, heading string, settings config.Set, wanted func(*config.Setting) bool) {
	fmt.Fprintf(b, "\n%s\n", heading)
	for _, s := range settings {
		if !wanted(s) {
			continue
		}
		short, about := "    ", s.Help
		if s.Short != "" {
			short = "-" + s.Short + ", "
		}
		if s.IsList() {
			about += " (repeats)"
		} else if s.Default != "" && s.Default != "0s" {
			about += " (" + s.Default + ")"
		}
		fmt.Fprintf(b, helpRow, short+"--"+s.Name+" "+s.Arg, about)
	}
}
