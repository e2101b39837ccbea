package main

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A commandLine is the arguments, sorted out. The command-line library would take a flag after an
// operand for an operand, and knows neither -n5 nor what to suggest.
type commandLine struct {
	command command
	// named is whether the command's name was typed.
	named                 bool
	flags, operands, dirs []string
	help, version         bool
	format                string
}

func (l commandLine) ordered() []string {
	return slices.Concat([]string{"loopty", l.command.name}, l.flags, []string{"--"}, l.operands)
}

func parseArgs(args []string, commands []command) (commandLine, error) {
	line := commandLine{command: commands[0]}
	settings := line.command.declare(new(config.Output))
	// A flag may stand before its command, so the command is looked for first.
	var before []string
	for len(args) > 0 && !line.named && args[0] != "--" {
		word := args[0]
		if i := slices.IndexFunc(commands, func(c command) bool { return c.name == word }); i >= 0 {
			line.command, line.named, args = commands[i], true, args[1:]
			settings = line.command.declare(new(config.Output))
		} else if word == "help" {
			line.help, args = true, args[1:]
		} else if !strings.HasPrefix(word, "-") {
			break
		} else {
			n := min(wordsOf(word, settings), len(args))
			before, args = append(before, args[:n]...), args[n:]
		}
	}
	for args = append(before, args...); len(args) > 0; {
		var err error
		if args, err = line.take(args, settings); err != nil {
			return line, err
		}
	}
	if line.help || line.version {
		return line, nil
	}
	return line, line.checkOperands(commands)
}

// wordsOf returns how many arguments a flag takes up, itself included.
func wordsOf(flag string, settings config.Set) int {
	name := strings.TrimLeft(flag, "-")
	if name == "v" || name == "version" || name == "h" || name == "help" {
		return 1
	}
	s := settings.Find(name)
	if s == nil {
		s = knownSettings().Find(name)
	}
	if flag == "-C" || (s != nil && !s.IsSwitch()) {
		return 2
	}
	return 1
}

// take reads one flag or operand, and returns the arguments that are left.
func (l *commandLine) take(args []string, settings config.Set) ([]string, error) {
	word, rest := args[0], args[1:]
	if word == "--" {
		l.operands = append(l.operands, rest...)
		return nil, nil
	}
	if word == "-" || !strings.HasPrefix(word, "-") || strings.HasPrefix(word, "- ") {
		l.operands = append(l.operands, word)
		return rest, nil
	}
	name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	short := !strings.HasPrefix(word, "--")
	if short {
		if long := settings.Find(name[1:]); len(name) > 2 && long != nil {
			return nil, stage.Stopf(stage.Usage, "unknown flag %s", name).Hintf("did you mean --%s?", long.Name)
		}
		name, value, hasValue = word[1:2], strings.TrimPrefix(word[2:], "="), len(word) > 2
	}
	s := settings.Find(name)
	switch {
	case word == "-h" || word == "--help":
		l.help = true
		return rest, nil
	case word == "-v" || word == "--version":
		l.version = true
		return rest, nil
	case name != "C" && (s == nil || !s.IsFlag()):
		return nil, l.unknownFlag(word, name, settings)
	case s != nil && s.IsSwitch() && short && hasValue && word[2] != '=':
		l.flags = append(l.flags, "--"+s.Name)
		return append([]string{"-" + value}, rest...), nil
	case s != nil && s.IsSwitch():
		on, err := text.Bool(cmp.Or(value, "yes"))
		if err != nil {
			return nil, stage.Stopf(stage.Usage, "--%s: %v", s.Name, err).Hintf("--%s needs no value", s.Name)
		}
		value = strconv.FormatBool(on)
	case !hasValue && (len(rest) == 0 || (name != "agent-arg" && isFlag(rest[0], settings))):
		return nil, stage.Stopf(stage.Usage, "%s needs a value", word).Hintf("see loopty help %s", l.command.name)
	case !hasValue:
		value, rest = rest[0], rest[1:]
	}
	if s == nil {
		l.dirs = append(l.dirs, value)
		return rest, nil
	}
	if l.flags = append(l.flags, "--"+s.Name+"="+value); s.Name == "format" {
		l.format = value
	}
	return rest, nil
}

var flagWord = regexp.MustCompile(`^(?:--([\w-]+)(?:=\S*)?|-(\w)(?:=?\d\w*)?)$`)

// isFlag finds the flag that would be taken for a value, as when a script's variable is empty.
func isFlag(word string, settings config.Set) bool {
	m := flagWord.FindStringSubmatch(word)
	return m != nil && settings.Find(m[1]+m[2]) != nil
}

func (l *commandLine) unknownFlag(word, name string, settings config.Set) error {
	word, _, _ = strings.Cut(word, "=")
	stop := stage.Stopf(stage.Usage, "unknown flag %s", text.Line(word, 60)).Hintf("see loopty help %s", l.command.name)
	names := append(settings.Names(), "help", "version")
	near := text.Nearest(text.Key(name), names)
	if i := slices.IndexFunc(names, func(n string) bool { return strings.HasPrefix(n, name) }); near == "" && i >= 0 && len(name) > 2 {
		near = names[i]
	}
	if near != "" {
		return stop.Hintf("did you mean --%s?", near)
	}
	if strings.Contains(l.command.operands, "...") && len(l.operands) > 0 {
		return stop.Hintf("if it is part of the text, put all of that in quotes")
	}
	return stop
}

func (l *commandLine) checkOperands(commands []command) error {
	if !l.named && len(l.operands) > 0 {
		word, names := l.operands[0], []string{"help", "--version"}
		for _, c := range commands {
			names = append(names, c.name)
		}
		if info, err := os.Stat(word); (err != nil || info.IsDir()) && (!strings.ContainsAny(word, "./") || strings.Contains(word, " ")) {
			stop := stage.Stopf(stage.Usage, "%q is neither a command nor a prompt file", text.Line(word, 60))
			if near := text.Nearest(strings.ToLower(word), names); near != "" {
				return stop.Hintf("did you mean loopty %s?", near)
			}
			return stop.Hintf(`give a goal with -g "...", or see loopty --help`)
		}
	}
	wanted := strings.Fields(l.command.operands)
	least := len(slices.DeleteFunc(slices.Clone(wanted), func(w string) bool { return w[0] == '[' }))
	usage := strings.TrimSpace("usage: loopty " + l.command.name + " " + l.command.operands)
	if len(l.operands) < least {
		return stage.Stopf(stage.Usage, "%s needs %s", l.command.name, wanted[len(l.operands)]).Hintf("%s", usage)
	}
	if len(l.operands) > len(wanted) && !strings.Contains(l.command.operands, "...") {
		return stage.Stopf(stage.Usage, "unexpected argument %q", text.Line(l.operands[len(wanted)], 60)).Hintf("%s", usage)
	}
	return nil
}
