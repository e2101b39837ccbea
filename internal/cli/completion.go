package cli

import (
	"fmt"
	"slices"
	"strings"
)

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
