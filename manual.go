package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"

	"loopty/internal/config"
	"loopty/internal/stage"
)

func manualCommand() command {
	return command{name: "manual", operands: "man|bash|zsh|fish|flags", summary: "print the man page, a shell's completions or docs/flags.md",
		run: func(_ context.Context, in *invocation) error {
			listed := slices.DeleteFunc(commands(), func(c command) bool { return c.group == "" })
			write, ok := map[string]func([]command) string{
				"man": manPage, "flags": flagsPage, "bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion,
			}[in.operands[0]]
			if !ok {
				return stage.Stopf(stage.Usage, "there is no page %q", in.operands[0]).Hintf("usage: loopty manual %s", in.command.operands)
			}
			in.ui.Result(write(listed))
			return nil
		}}
}

const aboutSettings = "A setting is a flag, a variable (`--max-iters` is `LOOPTY_MAX_ITERS`), a key in the prompt file's YAML header\n" +
	"and a key in `.loopty/config.yaml`, which win in that order. Checks and protected paths add up across them.\n" +
	"Times are `90s`, `10m`, `1h30m` or bare seconds. `-C DIR` runs as if started there.\n"

func flagsPage(commands []command) string {
	return "# Commands and flags\n\n<!-- Written by `go run . manual flags >docs/flags.md`. -->\n\n" + aboutSettings + reference(commands)
}

func manPage(commands []command) string {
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
func ownFlags(c command) config.Set {
	return c.shown(config.Declare(c.settings...))
}

func allFlags(c command) config.Set {
	return append(ownFlags(c), config.Declare(new(config.Output))...)
}

// reference describes each flag under the first command that has it.
func reference(commands []command) string {
	var b strings.Builder
	described := map[string]bool{}
	section := func(heading, summary string, flags config.Set) {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n", heading, summary)
		var items, repeated []string
		for _, s := range flags {
			item := fmt.Sprintf("- `%s`: %s", strings.TrimSpace(strings.Join(spellings(s), ", ")+" "+s.Arg), strings.ReplaceAll(s.Help, "*", `\*`))
			if s.IsList() {
				item += " (repeats)"
			} else if s.Default != "" && s.Default != "0s" {
				item += " (default " + s.Default + ")"
			}
			if described[item] {
				repeated = append(repeated, "`--"+s.Name+"`")
			} else {
				items, described[item] = append(items, item), true
			}
		}
		if items != nil {
			fmt.Fprintf(&b, "\n%s\n", strings.Join(items, "\n"))
		}
		if len(repeated) > 12 {
			fmt.Fprintf(&b, "\nIt also takes most flags of the commands above; its `--help` lists them.\n")
		} else if repeated != nil {
			fmt.Fprintf(&b, "\nAs above: %s.\n", strings.Join(repeated, ", "))
		}
	}
	section("Every command", "Results go to stdout, and progress to stderr.", config.Declare(new(config.Output)))
	for _, c := range commands {
		section("`"+strings.TrimSpace("loopty "+c.name+" "+c.operands)+"`", strings.ToUpper(c.summary[:1])+c.summary[1:]+".", ownFlags(c))
	}
	return b.String()
}

func spellings(s *config.Setting) []string {
	if s.Short == "" {
		return []string{"--" + s.Name}
	}
	return []string{"-" + s.Short, "--" + s.Name}
}

// shellCases returns the commands' names, and the arms of a case that sets $flags, in words that bash and zsh share.
func shellCases(commands []command) (names, arms string) {
	for _, c := range slices.Backward(commands) {
		flags := []string{"--help"}
		for _, s := range allFlags(c) {
			flags = append(flags, "--"+s.Name)
		}
		pattern := c.name
		if c.name == "run" {
			pattern = "*" // The plain loop needs no name.
		}
		names = c.name + " " + names
		arms += fmt.Sprintf("\t%s) flags='%s' ;;\n", pattern, strings.Join(flags, " "))
	}
	return names + "help", arms
}

func bashCompletion(commands []command) string {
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

func zshCompletion(commands []command) string {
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

func fishCompletion(commands []command) string {
	var b strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	var others []string
	for _, c := range commands[1:] {
		others = append(others, c.name)
	}
	for _, c := range commands {
		fmt.Fprintf(&b, "complete -c loopty -n __fish_use_subcommand -a %s -d '%s'\n", c.name, quote(c.summary))
		when := "__fish_seen_subcommand_from " + c.name
		if c.name == "run" {
			when = "not __fish_seen_subcommand_from " + strings.Join(others, " ")
		}
		for _, s := range allFlags(c) {
			fmt.Fprintf(&b, "complete -c loopty -n '%s' -l %s -d '%s'\n", when, s.Name, quote(s.Help))
		}
	}
	return b.String()
}
