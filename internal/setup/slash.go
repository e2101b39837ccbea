package setup

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// SlashHelp lists the forms of /loopty.
const SlashHelp = `/loopty "GOAL" [10m] [5x]     work on a goal: ten minutes an iteration, five times
/loopty resume [10m] [5x]     go on with the saved goal
/loopty feature|bugfix|product "TEXT" [10m] [5x]
/loopty status | logs | report | doctor | stop [now] | steer "NOTE"`

// A Slash is the loopty command that the words after /loopty stand for.
type Slash struct {
	Args  []string
	Stdin string
	// Starts is set for a command that leaves a run going in the background.
	Starts bool
}

var (
	slashViews = []string{"status", "logs", "report", "doctor", "stop"}
	slashFlows = []string{"feature", "bugfix", "product"}
	// otherOrders are loopty's other commands, and what people try in place of them.
	otherOrders = strings.Fields("help wait join init check list ship watch approve spec run version abort pause quit kill start")

	firstWord   = regexp.MustCompile(`(?s)^(\S*)\s*(.*)$`)
	endInterval = regexp.MustCompile(`(?:^|\s)((?:\d+(?:\.\d+)?[hms])+)$`)
	endCount    = regexp.MustCompile(`(?:^|\s)(\d+)[x×]$`)
	// frontOptions is a time or a count before a quoted goal, or both before any.
	frontOptions = regexp.MustCompile(`(?s)^(?:((?:\d[\d.hms]*[hmsx×]\s+)+)(["'“].*)|((?:\d[\d.hms]*[hmsx×]\s+){2})(.+))$`)
	// strayOption is a flag or a number after a quoted goal, which would otherwise join the goal.
	strayOption = regexp.MustCompile(`^(?:"[^"]*"|'[^']*'|“[^”]*”)(?:\s+\d\w*)*\s+(--?[a-zA-Z]\S*|(?:for )?x?\d\w*(?: \w+)?$)`)
)

// ParseSlash reads the words after /loopty. No shell has seen them, so only their outer quotes mean anything.
func ParseSlash(words string) (Slash, error) {
	words = strings.TrimSpace(words)
	m := firstWord.FindStringSubmatch(words)
	verb, rest := strings.ToLower(m[1]), m[2]
	switch {
	case rest == "" && slices.Contains([]string{"", "help", "--help", "-h"}, verb):
		return Slash{}, nil
	case rest == "" && slices.Contains(slashViews, verb):
		return Slash{Args: []string{verb}}, nil
	case verb == "stop" && (rest == "now" || rest == "--now"):
		return Slash{Args: []string{"stop", "--now"}}, nil
	case slices.Contains(slashViews, verb) && (strings.HasPrefix(rest, "-") || !strings.ContainsAny(rest, " \n")):
		return Slash{}, refuse("/loopty %s takes no %q", verb, text.Line(rest, 40))
	case verb == "steer":
		return Slash{Args: []string{"steer", "--", unquote(rest)}}, nil
	case slices.Contains(slashFlows, verb):
		words = rest
	default:
		verb = "run"
	}

	goal, options := cutOptions(strings.TrimSpace(frontOptions.ReplaceAllString(words, "$2$4 $1$3")))
	if stray := strayOption.FindStringSubmatch(goal); stray != nil {
		return Slash{}, refuse("%q is not a time such as 10m or a count such as 5x; other settings go in .loopty/config.yaml", stray[1])
	}
	s := Slash{Args: append([]string{verb, "--detach"}, options...), Starts: true}
	near := text.Nearest(strings.ToLower(goal), slices.Concat(slashViews, slashFlows, []string{"resume", "steer"}))
	switch {
	case verb == "run" && (goal == "" || strings.EqualFold(goal, "resume")):
		s.Args = append(s.Args, "--resume")
	case strings.TrimSpace(unquote(goal)) == "":
		return Slash{}, refuse("there is nothing to work on")
	case verb != "run":
		s.Args = append(s.Args, "--", unquote(goal))
	case isOrder(goal):
		return Slash{}, refuse("%q reads like a command, and is none of /loopty's", text.Line(goal, 60))
	case near != "" && unquote(goal) == goal:
		return Slash{}, refuse("%q is no command: did you mean %s?", goal, near)
	case strings.HasPrefix(goal, "--") && !strings.HasPrefix(goal, "---"):
		return Slash{}, refuse("/loopty takes no flags; settings go in .loopty/config.yaml")
	default:
		s.Args, s.Stdin = append(s.Args, "--goal=-"), unquote(goal)
	}
	return s, nil
}

// isOrder reports whether words that are no form of /loopty are likelier meant as one than as a goal.
func isOrder(words string) bool {
	m := firstWord.FindStringSubmatch(words)
	verb, rest := strings.ToLower(m[1]), m[2]
	if slices.Contains(strings.Fields("stop resume undo status continue cancel"), verb) {
		return true // Taken for a goal, these would do the opposite of what was meant.
	}
	return slices.Contains(slices.Concat(slashViews, otherOrders), verb) && (len(strings.Fields(rest)) <= 2 || unquote(rest) != rest)
}

func refuse(format string, args ...any) error {
	return stage.Stopf(stage.Usage, format, args...).Hintf("words in quotes are always a goal; /loopty alone lists the forms")
}

// cutOptions takes a time and a count, in either order, off the end.
func cutOptions(words string) (rest string, flags []string) {
	cut := func(option *regexp.Regexp, flag string) bool {
		m := option.FindStringSubmatch(words)
		if m != nil {
			words, flags = strings.TrimSpace(strings.TrimSuffix(words, m[0])), append(flags, flag+m[1])
		}
		return m != nil
	}
	counted := cut(endCount, "--max-iters=")
	if cut(endInterval, "--interval=") && !counted {
		cut(endCount, "--max-iters=")
	}
	return words, flags
}

func unquote(s string) string {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}} {
		if inner, opens := strings.CutPrefix(s, pair[0]); opens && strings.HasSuffix(inner, pair[1]) {
			return strings.TrimSuffix(inner, pair[1])
		}
	}
	return s
}
