package cli

import (
	"flag"
	"fmt"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/config"
)

// newApp describes every command to the command-line library, which reads the flags, picks the command and prints
// the help.
func newApp(in *Invocation) *urfave.App {
	urfave.HelpFlag = &urfave.BoolFlag{Name: "help", Hidden: true} // The templates have their own word on it.
	in.Layers.Flags = map[string][]string{}
	explain := func(_ *urfave.Context, err error, _ bool) error { return in.line.explain(err) }

	plainLoop := in.commands[0]
	app := &urfave.App{
		Name:                  "loopty",
		Usage:                 tagline,
		Flags:                 append(in.libraryFlags(plainLoop, basicFlags(plainLoop)), urfave.HelpFlag),
		CustomAppHelpTemplate: mainHelp,
		OnUsageError:          explain,
		Writer:                in.UI,
		// Left to itself, the library would end the process.
		ExitErrHandler: func(*urfave.Context, error) {},
	}

	for _, c := range in.commands.inGroups() {
		shown := in.commands.flagsInHelp(c)
		app.Commands = append(app.Commands, &urfave.Command{
			Name:               c.Name,
			Usage:              c.Summary,
			ArgsUsage:          c.Operands,
			Category:           c.Group,
			Hidden:             c.Group == "" || c.Group == GroupLoop,
			Flags:              in.libraryFlags(c, shown),
			Description:        whereTheRestIs(c, shown),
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
