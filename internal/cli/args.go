package cli

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A commandLine is the arguments, with the flags parted from the operands.
//
// People put flags anywhere, and the command-line library wants the command's name, then the flags, then the operands.
type commandLine struct {
	command Command
	// named is whether the command's name was typed.
	named bool
	// flags are as they were typed, each followed by its value, except that -qn5 is taken apart.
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

func sortArgs(args []string, commands table) (line commandLine, err error) {
	line.command = commands[0]

	// Flags may stand before the command's name, so until it is seen they may be any command's.
	settings := commands.settings()

	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		command, isCommand := commands.find(word)
		isListItem := strings.HasPrefix(word, "- ")
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")

		switch {
		case isCommand && !line.named && len(line.operands) == 0:
			line.command = command
			line.named = true
			settings = command.declare(new(config.Output))
		case word == "--":
			line.operands = append(line.operands, args...)
			args = nil
		case word == "-" || isListItem || !strings.HasPrefix(word, "-"):
			line.operands = append(line.operands, word)
		case name == "h" || name == "help":
			line.help = true
		case name == "v" || name == "version":
			line.version = true
		default:
			if args, err = line.takeFlag(slices.Concat(unpack(word, settings), args), settings); err != nil {
				return line, err
			}
		}
	}
	return line, nil
}

// unpack parts a flag's letter from what follows it in the same word: -n5 is -n=5, and -qn5 is -q and -n5.
func unpack(word string, settings config.Set) []string {
	name, _, _ := strings.Cut(word[1:], "=")
	letter, rest := word[:2], word[2:]
	s := settings.Find(letter[1:])

	switch {
	case len(name) <= 1 || settings.Find(name) != nil:
		return []string{word}
	case s != nil && s.IsSwitch():
		return []string{letter, "-" + rest}
	case s != nil || letter == "-C":
		return []string{letter + "=" + rest}
	}
	return []string{word}
}

// takeFlag takes the flag that args starts with, and its value, and returns the arguments that are left.
// A flag that no setting has is left for the library to refuse.
func (l *commandLine) takeFlag(args []string, settings config.Set) ([]string, error) {
	name, value, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
	s := settings.Find(name)
	takesValue := name == "C" || (s != nil && !s.IsSwitch())

	taken := 1
	if takesValue && !hasValue {
		// When a script's variable is empty, the next flag would be taken for the value. Only an agent's own argument
		// may look like one of loopty's flags.
		isFlag := func(word string) bool {
			m := flagWord.FindStringSubmatch(word)
			return m != nil && settings.Find(m[1]+m[2]) != nil
		}
		if len(args) == 1 || (name != "agent-arg" && isFlag(args[1])) {
			return nil, stage.Stopf(stage.Usage, "%s needs a value", args[0]).Hintf("see loopty help %s", l.command.Name)
		}
		value = args[1]
		taken = 2
	}

	switch name {
	case "C":
		l.dirs = append(l.dirs, value)
		return args[taken:], nil
	case "format":
		l.format = value
	}
	l.flags = append(l.flags, args[:taken]...)
	return args[taken:], nil
}

var flagWord = regexp.MustCompile(`^(?:--([\w-]+)(?:=\S*)?|-(\w)(?:=?\d\w*)?)$`)

// explain turns the library's complaint about the flags into one with a hint.
func (l *commandLine) explain(err error) error {
	name, isUnknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !isUnknown {
		return stage.Stopf(stage.Usage, "%s", text.Line(err.Error(), 200)).Hintf("see loopty help %s", l.command.Name)
	}

	typed := "-" + name
	if len(name) > 1 {
		typed = "--" + name
	}
	stop := stage.Stopf(stage.Usage, "unknown flag %s", text.Line(typed, 60))

	names := append(l.command.flags().Names(), "help", "version")
	if near := text.Nearest(text.Key(name), names); near != "" {
		return stop.Hintf("did you mean --%s?", near)
	}
	longer := slices.IndexFunc(names, func(known string) bool { return strings.HasPrefix(known, name) })
	if longer >= 0 && len(name) > 2 {
		return stop.Hintf("did you mean --%s?", names[longer])
	}

	if takesText := strings.Contains(l.command.Operands, "..."); takesText && len(l.operands) > 0 {
		return stop.Hintf("if it is part of the text, put all of that in quotes")
	}
	return stop.Hintf("see loopty help %s", l.command.Name)
}

// checkOperands refuses too many operands or too few, and a first word that is neither a command nor a file.
func (l *commandLine) checkOperands(commands table) error {
	if !l.named && len(l.operands) > 0 && !mayBeFile(l.operands[0]) {
		return unknownCommand(l.operands[0], commands)
	}

	c := l.command
	wanted := strings.Fields(c.Operands)
	required := slices.DeleteFunc(slices.Clone(wanted), func(operand string) bool { return operand[0] == '[' })
	usage := strings.TrimSpace("usage: loopty " + c.Name + " " + c.Operands)

	given := len(l.operands)
	if given < len(required) {
		return stage.Stopf(stage.Usage, "%s needs %s", c.Name, wanted[given]).Hintf("%s", usage)
	}
	if takesMany := strings.Contains(c.Operands, "..."); given > len(wanted) && !takesMany {
		extra := l.operands[len(wanted)]
		return stage.Stopf(stage.Usage, "unexpected argument %q", text.Line(extra, 60)).Hintf("%s", usage)
	}
	return nil
}

// mayBeFile reports whether a word names a file, or looks like a path.
func mayBeFile(word string) bool {
	if info, err := os.Stat(word); err == nil && !info.IsDir() {
		return true
	}
	return strings.ContainsAny(word, "./") && !strings.Contains(word, " ")
}

func unknownCommand(word string, commands table) error {
	names := []string{"--version"}
	for _, c := range commands {
		names = append(names, c.Name)
	}

	stop := stage.Stopf(stage.Usage, "%q is neither a command nor a prompt file", text.Line(word, 60))
	if near := text.Nearest(strings.ToLower(word), names); near != "" {
		return stop.Hintf("did you mean loopty %s?", near)
	}
	return stop.Hintf(`give a goal with -g "...", or see loopty --help`)
}

// newApp describes every command to the command-line library, which reads the flags, picks the command and prints
// the help.
func (in *Invocation) newApp() *urfave.App {
	urfave.HelpFlag = &urfave.BoolFlag{Name: "help", Hidden: true} // The templates have their own word on it.
	in.Layers.Flags = map[string][]string{}
	explain := func(_ *urfave.Context, err error, _ bool) error { return in.line.explain(err) }

	// The first page of help shows the flags that most people need.
	plainLoop := in.commands[0]
	basic := slices.DeleteFunc(plainLoop.flags(), func(s *config.Setting) bool { return s.Basic == "" })
	app := &urfave.App{
		Name:                  "loopty",
		Usage:                 tagline,
		Flags:                 append(in.libraryFlags(plainLoop, basic), urfave.HelpFlag),
		CustomAppHelpTemplate: mainHelp,
		OnUsageError:          explain,
		Writer:                in.UI,
		// Left to itself, the library would end the process.
		ExitErrHandler: func(*urfave.Context, error) {},
	}

	groups := []string{GroupLoop, GroupControl, GroupSetup, GroupFlows}
	inHelpOrder := func(a, b Command) int { return slices.Index(groups, a.Group) - slices.Index(groups, b.Group) }
	for _, c := range slices.SortedStableFunc(slices.Values(in.commands), inHelpOrder) {
		shown, whereTheRestIs := in.commands.flagsInHelp(c), ""
		if len(shown) < len(c.flags()) {
			whereTheRestIs = "loopty help " + c.Name + " all lists every flag, with those that it shares with loopty run.\n"
		}
		app.Commands = append(app.Commands, &urfave.Command{
			Name:               c.Name,
			Usage:              c.Summary,
			ArgsUsage:          c.Operands,
			Category:           c.Group,
			Hidden:             c.Group == "" || c.Group == GroupLoop,
			Flags:              in.libraryFlags(c, shown),
			Description:        whereTheRestIs,
			CustomHelpTemplate: commandHelp,
			HideHelpCommand:    true, // Or `loopty steer help` would never reach the agent.
			OnUsageError:       explain,
			Action:             func(parsed *urfave.Context) error { return in.run(c, parsed) },
		})
	}
	return app
}

// libraryFlags returns the flags that a command takes: first those for its help, in their order, then the rest.
func (in *Invocation) libraryFlags(c Command, shown config.Set) []urfave.Flag {
	var flags []urfave.Flag
	for _, s := range shown {
		flags = append(flags, &settingFlag{Setting: s, given: in.Layers.Flags, visible: true})
	}

	for _, s := range c.declare(new(config.Output)) {
		if s.IsFlag() && shown.Find(s.Name) == nil {
			flags = append(flags, &settingFlag{Setting: s, given: in.Layers.Flags})
		}
	}
	return flags
}

// A settingFlag is a setting as the library sees it.
//
// It only collects what was typed. Package config reads the value, so that it means the same as in a variable or a
// file. The library's own flags would take -n 010 for octal, and refuse -n and --max-iters in one command line.
type settingFlag struct {
	*config.Setting
	given   map[string][]string
	visible bool
}

// Apply implements urfave.Flag.
func (f *settingFlag) Apply(set *flag.FlagSet) error {
	define := set.Func
	if f.IsSwitch() {
		define = set.BoolFunc
	}

	define(f.Name, f.Help, f.collect)
	if f.Short != "" {
		define(f.Short, f.Help, f.collect)
	}
	return nil
}

// collect adds to a list. Of any other flag's values, the last one counts.
func (f *settingFlag) collect(typed string) error {
	if !f.IsList() {
		delete(f.given, f.Name)
	}
	f.given[f.Name] = append(f.given[f.Name], typed)
	return nil
}

// Names implements urfave.Flag.
func (f *settingFlag) Names() []string { return []string{f.Name} }

// IsSet implements urfave.Flag.
func (f *settingFlag) IsSet() bool { return f.given[f.Name] != nil }

// IsVisible implements urfave.VisibleFlag.
func (f *settingFlag) IsVisible() bool { return f.visible }

// String is the flag's line in the help.
func (f *settingFlag) String() string {
	indent := ""
	if f.Short == "" {
		indent = "    "
	}
	return fmt.Sprintf("%-26s %s%s", indent+spelling(f.Setting), f.Help, aside(f.Setting, ""))
}
