package command

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// SlashHelp lists the forms of /loopty.
const SlashHelp = `/loopty "GOAL" [10m] [5x] [FLAGS]   work on a goal: ten minutes an iteration, five times
/loopty resume [10m] [5x] [FLAGS]   go on with the saved goal
/loopty feature|bugfix|product "TEXT" [10m] [5x] [FLAGS]
/loopty status [--all] | logs | report | doctor | stop [now] | steer "NOTE"`

// A SlashRequest is the loopty command that the words after /loopty stand for.
type SlashRequest struct {
	// Args is the command line, or nil if the words ask for help.
	Args []string
	// Stdin is the goal, which travels apart from the command line.
	Stdin string
	// Starts is set for a command that leaves a run going in the background.
	Starts bool
}

var (
	slashViews = []string{"status", "logs", "report", "doctor", "stop"}
	slashFlows = []string{"feature", "bugfix", "product"}
	// otherOrders are loopty's other commands, and what people try in place of them.
	otherOrders = strings.Fields(`help wait join init check list ship watch approve spec run version
		abort pause quit kill start`)
	// harmfulAsGoals are first words that, taken for a goal, would do the opposite of what was meant.
	harmfulAsGoals = strings.Fields("stop resume undo status continue cancel")

	firstWord   = regexp.MustCompile(`(?s)^(\S*)\s*(.*)$`)
	endInterval = regexp.MustCompile(`(?:^|\s)((?:\d+(?:\.\d+)?[hms])+)$`)
	endCount    = regexp.MustCompile(`(?:^|\s)(\d+)[x×]$`)
	// frontOptions is a time or a count before a quoted goal, or both before any.
	frontOptions = regexp.MustCompile(
		`(?s)^(?:((?:\d[\d.hms]*[hmsx×]\s+)+)(["'“].*)|((?:\d[\d.hms]*[hmsx×]\s+){2})(.+))$`)
	// strayOption is an unknown flag or a number after a quoted goal, which would otherwise join the goal.
	strayOption = regexp.MustCompile(
		`^(?:"[^"]*"|'[^']*'|“[^”]*”)(?:\s+\d\w*)*\s+(--?[a-zA-Z]\S*|(?:for )?x?\d\w*(?: \w+)?$)`)
)

// ParseSlash reads the words after /loopty. No shell has seen them, so only their outer quotes mean anything.
func ParseSlash(words string) (SlashRequest, error) {
	words = strings.TrimSpace(words)
	verb, rest := cutVerb(words)
	isView := slices.Contains(slashViews, verb)

	switch {
	case rest == "" && slices.Contains([]string{"", "help", "--help", "-h"}, verb):
		return SlashRequest{}, nil
	case rest == "" && isView:
		return SlashRequest{Args: []string{verb}}, nil
	case verb == "stop" && (rest == "now" || rest == "--now"):
		return SlashRequest{Args: []string{"stop", "--now"}}, nil
	case verb == "status" && rest == "--all":
		return SlashRequest{Args: []string{"status", "--all"}}, nil
	case isView && (strings.HasPrefix(rest, "-") || !strings.ContainsAny(rest, " \n")):
		return SlashRequest{}, refuse("/loopty %s takes no %q", verb, text.Line(rest, 40))
	case verb == "steer":
		return SlashRequest{Args: []string{"steer", "--", unquote(rest)}}, nil
	case slices.Contains(slashFlows, verb):
		return parseStart(verb, rest)
	}
	return parseStart("run", words)
}

func cutVerb(words string) (verb, rest string) {
	match := firstWord.FindStringSubmatch(words)
	return strings.ToLower(match[1]), match[2]
}

// parseStart reads the words of a command that starts a run.
func parseStart(verb, words string) (SlashRequest, error) {
	words, flags, err := cutFlags(words)
	if err != nil {
		return SlashRequest{}, err
	}

	optionsLast := frontOptions.ReplaceAllString(words, "$2$4 $1$3")
	goal, options := cutOptions(strings.TrimSpace(optionsLast))
	if stray := strayOption.FindStringSubmatch(goal); stray != nil {
		return SlashRequest{}, refuse("%q is not a time such as 10m, a count such as 5x or one of loopty's flags", stray[1])
	}

	slash := SlashRequest{Args: slices.Concat([]string{verb, "--detach"}, options, flags), Starts: true}
	near := text.Nearest(strings.ToLower(goal), slices.Concat(slashViews, slashFlows, []string{"resume", "steer"}))

	switch {
	case verb == "run" && (goal == "" || strings.EqualFold(goal, "resume")):
		slash.Args = append(slash.Args, "--resume")
	case strings.TrimSpace(unquote(goal)) == "":
		return SlashRequest{}, refuse("there is nothing to work on")
	case verb != "run":
		slash.Args = append(slash.Args, "--", unquote(goal))
	case isOrder(goal):
		return SlashRequest{}, refuse("%q reads like a command, and is none of /loopty's", text.Line(goal, 60))
	case near != "" && unquote(goal) == goal:
		return SlashRequest{}, refuse("%q is no command: did you mean %s?", goal, near)
	default:
		slash.Args = append(slash.Args, "--goal=-")
		slash.Stdin = unquote(goal)
	}
	return slash, nil
}

// isOrder reports whether words that are no form of /loopty are likelier meant as one than as a goal.
func isOrder(words string) bool {
	verb, rest := cutVerb(words)
	if slices.Contains(harmfulAsGoals, verb) {
		return true
	}

	isCommand := slices.Contains(slashViews, verb) || slices.Contains(otherOrders, verb)
	readsLikeOperands := len(strings.Fields(rest)) <= 2 || unquote(rest) != rest
	return isCommand && readsLikeOperands
}

func refuse(format string, args ...any) error {
	return stage.Stopf(stage.Usage, format, args...).
		Hintf("words in quotes are always a goal; /loopty alone lists the forms")
}

// cutOptions takes a time and a count, in either order, off the end.
func cutOptions(words string) (rest string, flags []string) {
	words, count := cutEnd(words, endCount, "--max-iters=")
	words, interval := cutEnd(words, endInterval, "--interval=")
	if count != nil || interval == nil {
		return words, slices.Concat(count, interval)
	}

	words, count = cutEnd(words, endCount, "--max-iters=")
	return words, slices.Concat(interval, count)
}

func cutEnd(words string, option *regexp.Regexp, flag string) (rest string, flags []string) {
	match := option.FindStringSubmatch(words)
	if match == nil {
		return words, nil
	}
	return strings.TrimSpace(strings.TrimSuffix(words, match[0])), []string{flag + match[1]}
}

func unquote(s string) string {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}} {
		inner, opens := strings.CutPrefix(s, pair[0])
		if opens && strings.HasSuffix(inner, pair[1]) {
			return strings.TrimSuffix(inner, pair[1])
		}
	}
	return s
}
