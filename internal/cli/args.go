package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A commandLine is the arguments, sorted out. The command-line library would take a flag after an
// operand for an operand, and knows neither -n5 nor what to suggest.
type commandLine struct {
	command Command
	// named is whether the command's name was typed.
	named bool
	// flags are each in the form --name=value, or --name for a switch.
	flags    []string
	operands []string

	// dirs holds the values of -C.
	dirs    []string
	help    bool
	version bool
	// format is the value of --format, which says how to report an error in the rest.
	format string
}

// sorted returns the arguments in the order that the library reads, with more flags that win over the user's.
func (l *commandLine) sorted(more ...string) []string {
	return slices.Concat([]string{l.command.Name}, l.flags, more, []string{"--"}, l.operands)
}

func sortArgs(args []string, commands table) (commandLine, error) {
	line := commandLine{command: commands[0]}
	args = line.takeCommand(args, commands)

	settings := line.command.declare(new(config.Output))
	for len(args) > 0 {
		rest, err := line.take(args, settings)
		if err != nil {
			return line, err
		}
		args = rest
	}

	if line.help || line.version {
		return line, nil
	}
	return line, checkOperands(line, commands)
}

// takeCommand finds the command's name, which flags may stand before, and returns the other arguments.
func (l *commandLine) takeCommand(args []string, commands table) []string {
	settings := sync.OnceValue(commands.settings)

	var before []string
	for len(args) > 0 && !l.named && args[0] != "--" {
		word := args[0]
		command, isCommand := commands.find(word)

		taken := 1
		switch {
		case isCommand:
			l.command = command
			l.named = true
		case word == "help":
			l.help = true
		case strings.HasPrefix(word, "-"):
			taken = min(wordsOf(word, settings), len(args))
			before = append(before, args[:taken]...)
		default:
			return append(before, args...)
		}
		args = args[taken:]
	}
	return append(before, args...)
}

// wordsOf returns how many arguments a flag takes up, itself included.
func wordsOf(flag string, settings func() config.Set) int {
	name := strings.TrimLeft(flag, "-")
	if slices.Contains([]string{"v", "version", "h", "help"}, name) {
		return 1
	}

	s := settings().Find(name)
	if flag == "-C" || (s != nil && !s.IsSwitch()) {
		return 2
	}
	return 1
}

// take reads one flag or operand, and returns the arguments that are left.
func (l *commandLine) take(args []string, settings config.Set) ([]string, error) {
	word, rest := args[0], args[1:]
	isListItem := strings.HasPrefix(word, "- ")

	switch {
	case word == "--":
		l.operands = append(l.operands, rest...)
		return nil, nil
	case word == "-" || isListItem || !strings.HasPrefix(word, "-"):
		l.operands = append(l.operands, word)
	case word == "-h" || word == "--help":
		l.help = true
	case word == "-v" || word == "--version":
		l.version = true
	default:
		return l.takeFlag(word, rest, settings)
	}
	return rest, nil
}

// A flag is one word that starts with a dash, taken apart.
type flag struct {
	name  string
	value string
	// hasValue is set if the value was in the same word.
	hasValue bool
	// packed is set where more follows a letter with no equals sign, as in -n5 or -qV.
	packed bool
}

func splitFlag(word string) flag {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, hasValue := strings.Cut(long, "=")
		return flag{name: name, value: value, hasValue: hasValue}
	}

	tail := word[2:]
	value, hasEquals := strings.CutPrefix(tail, "=")
	return flag{name: word[1:2], value: value, hasValue: tail != "", packed: tail != "" && !hasEquals}
}

func (l *commandLine) takeFlag(word string, rest []string, settings config.Set) ([]string, error) {
	if err := checkDashes(word, settings); err != nil {
		return nil, err
	}
	f := splitFlag(word)
	s := settings.Find(f.name)
	if f.name != "C" && (s == nil || !s.IsFlag()) {
		return nil, unknownFlag(*l, word, f.name, settings)
	}
	if s != nil && s.IsSwitch() {
		return l.takeSwitch(f, s, rest)
	}

	if !f.hasValue {
		// Only an agent's own argument may look like one of loopty's flags.
		if len(rest) == 0 || (f.name != "agent-arg" && isFlag(rest[0], settings)) {
			return nil, stage.Stopf(stage.Usage, "%s needs a value", word).Hintf("see loopty help %s", l.command.Name)
		}
		f.value = rest[0]
		rest = rest[1:]
	}

	if s == nil {
		l.dirs = append(l.dirs, f.value)
		return rest, nil
	}
	if s.Name == "format" {
		l.format = f.value
	}
	l.flags = append(l.flags, "--"+s.Name+"="+f.value)
	return rest, nil
}

func (l *commandLine) takeSwitch(f flag, s *config.Setting, rest []string) ([]string, error) {
	if f.packed {
		l.flags = append(l.flags, "--"+s.Name)
		return append([]string{"-" + f.value}, rest...), nil
	}

	on, err := text.Bool(cmp.Or(f.value, "yes"))
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "--%s: %v", s.Name, err).Hintf("--%s needs no value", s.Name)
	}
	l.flags = append(l.flags, "--"+s.Name+"="+strconv.FormatBool(on))
	return rest, nil
}

var flagWord = regexp.MustCompile(`^(?:--([\w-]+)(?:=\S*)?|-(\w)(?:=?\d\w*)?)$`)

// isFlag finds the flag that would be taken for a value, as when a script's variable is empty.
func isFlag(word string, settings config.Set) bool {
	m := flagWord.FindStringSubmatch(word)
	return m != nil && settings.Find(m[1]+m[2]) != nil
}
