package cli

import (
	"os"
	"slices"
	"strings"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// checkDashes refuses a long flag with one dash, which would otherwise be read as a letter and its value.
func checkDashes(word string, settings config.Set) error {
	typed, _, _ := strings.Cut(word, "=")
	if long := settings.Find(typed[1:]); long != nil && len(typed) > 2 {
		return stage.Stopf(stage.Usage, "unknown flag %s", typed).Hintf("did you mean --%s?", long.Name)
	}
	return nil
}

func unknownFlag(line commandLine, word, name string, settings config.Set) error {
	typed, _, _ := strings.Cut(word, "=")
	stop := stage.Stopf(stage.Usage, "unknown flag %s", text.Line(typed, 60))

	if near := nearestFlag(name, settings); near != "" {
		return stop.Hintf("did you mean --%s?", near)
	}
	if takesText := strings.Contains(line.command.Operands, "..."); takesText && len(line.operands) > 0 {
		return stop.Hintf("if it is part of the text, put all of that in quotes")
	}
	return stop.Hintf("see loopty help %s", line.command.Name)
}

// nearestFlag returns the flag that a name is a slip for, or the start of. It returns "" if there is none.
func nearestFlag(name string, settings config.Set) string {
	names := append(settings.Names(), "help", "version")
	if near := text.Nearest(text.Key(name), names); near != "" {
		return near
	}

	i := slices.IndexFunc(names, func(known string) bool { return strings.HasPrefix(known, name) })
	if i < 0 || len(name) <= 2 {
		return ""
	}
	return names[i]
}

func checkOperands(line commandLine, commands table) error {
	if !line.named && len(line.operands) > 0 && !mayBeFile(line.operands[0]) {
		return unknownCommand(line.operands[0], commands)
	}

	c := line.command
	wanted := strings.Fields(c.Operands)
	required := slices.DeleteFunc(slices.Clone(wanted), func(operand string) bool { return operand[0] == '[' })
	usage := strings.TrimSpace("usage: loopty " + c.Name + " " + c.Operands)

	given := len(line.operands)
	if given < len(required) {
		return stage.Stopf(stage.Usage, "%s needs %s", c.Name, wanted[given]).Hintf("%s", usage)
	}
	if takesMany := strings.Contains(c.Operands, "..."); given > len(wanted) && !takesMany {
		extra := line.operands[len(wanted)]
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
	names := []string{"help", "--version"}
	for _, c := range commands {
		names = append(names, c.Name)
	}

	stop := stage.Stopf(stage.Usage, "%q is neither a command nor a prompt file", text.Line(word, 60))
	if near := text.Nearest(strings.ToLower(word), names); near != "" {
		return stop.Hintf("did you mean loopty %s?", near)
	}
	return stop.Hintf(`give a goal with -g "...", or see loopty --help`)
}
