package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// savedWords is where the model puts the words of /loopty when the hook cannot run; see plugin/SKILL.md.
const savedWords = ".loopty/slash-words"

type slashSettings struct {
	Saved bool `flag:"saved" file:"no" help:"read the words from .loopty/slash-words, not from a hook's JSON on stdin"`
}

// Slash answers Claude Code's /loopty.
func Slash() cli.Command {
	s := new(slashSettings)
	return cli.Command{
		Name:     "slash",
		Summary:  "answer Claude Code's /loopty",
		Settings: []any{s},
		Action:   s.answer,
	}
}

// A hookAnswer stops the prompt. That shows the answer as it is, and keeps the model from taking the goal for its own.
type hookAnswer struct {
	Continue bool   `json:"continue"`
	Answer   string `json:"stopReason"`
}

func (s *slashSettings) answer(ctx context.Context, in *cli.Invocation) error {
	if !s.Saved {
		var hook struct {
			Words string `json:"command_args"`
		}
		if err := json.NewDecoder(io.LimitReader(os.Stdin, 8*text.MaxFile)).Decode(&hook); err != nil {
			return stage.Stopf(stage.Usage, "stdin is not a hook's JSON: %v", err).
				Hintf("this command is for Claude Code: type /loopty there")
		}
		return in.UI.JSON(hookAnswer{Answer: "loopty answered, with no call to the model.\n" + answerSlash(ctx, hook.Words)})
	}

	words, err := text.ReadFile(savedWords, text.MaxFile)
	if err != nil {
		return stage.Stopf(stage.Usage, "%v", err).Hintf("save the words of /loopty there first")
	}
	if err := os.Remove(savedWords); err != nil {
		return fmt.Errorf("removing the saved words: %w", err)
	}
	_ = os.Remove(filepath.Dir(savedWords)) // It goes only if it was made for the words alone.

	in.UI.Result(answerSlash(ctx, words))
	return nil
}

// answerSlash runs the command that the words stand for, and returns all that it printed.
func answerSlash(ctx context.Context, words string) string {
	slash, err := parseSlash(words)
	if err != nil {
		return "loopty: " + err.Error() + "\nhint: " + stage.AsStop(err).Advice()
	}
	if slash.Args == nil {
		return slashHelp
	}

	answer, result := runSelf(ctx, slash.Stdin, 9*time.Minute, slash.Args...)
	if !slash.Starts || result.Exit != 0 {
		return cmp.Or(answer, "loopty "+slash.Args[0]+" printed nothing.")
	}

	// A missing login shows only once the agent has been tried, and nobody is watching the run.
	if ending, result := runSelf(ctx, "", 4*time.Second, "wait"); !result.TimedOut {
		return answer + "\n" + ending
	}

	hasCount := slices.ContainsFunc(slash.Args, func(arg string) bool { return strings.HasPrefix(arg, "--max-iters=") })
	if !hasCount {
		answer += "\nNo count such as 5x was given, so unless the settings cap it, it ends after 50 iterations or $100."
	}
	return answer + "\nFrom here: /loopty status, /loopty steer \"NOTE\", /loopty stop"
}

func runSelf(ctx context.Context, stdin string, budget time.Duration, args ...string) (string, proc.Result) {
	failed := proc.Result{Exit: stage.ExitInternal}
	self, err := os.Executable()
	if err != nil {
		return "loopty: " + err.Error(), failed
	}

	out := &text.Buffer{Limit: 8000} // Claude Code shows 10,000 characters of a hook's answer.
	result, err := proc.Run(ctx, proc.Cmd{
		Args:   append([]string{self}, args...),
		Env:    clis.OuterVariables(),
		Stdin:  strings.NewReader(stdin),
		Stdout: out,
		Stderr: out,
		Budget: budget,
	})
	if err != nil {
		return "loopty: " + err.Error(), failed
	}
	return strings.TrimSpace(out.String()), result
}

// slashHelp lists the forms of /loopty.
const slashHelp = `/loopty "GOAL" [10m] [5x] [FLAGS]   work on a goal: ten minutes an iteration, five times
/loopty resume [10m] [5x] [FLAGS]   go on with the saved goal
/loopty feature|bugfix|product "TEXT" [10m] [5x] [FLAGS]
/loopty status [--all] | logs | report | doctor | stop [now] | steer "NOTE"`

// A slashRequest is the loopty command that the words after /loopty stand for.
type slashRequest struct {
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

// parseSlash reads the words after /loopty. No shell has seen them, so only their outer quotes mean anything.
func parseSlash(words string) (slashRequest, error) {
	words = strings.TrimSpace(words)
	verb, rest := cutVerb(words)
	isView := slices.Contains(slashViews, verb)

	switch {
	case rest == "" && slices.Contains([]string{"", "help", "--help", "-h"}, verb):
		return slashRequest{}, nil
	case rest == "" && isView:
		return slashRequest{Args: []string{verb}}, nil
	case verb == "stop" && (rest == "now" || rest == "--now"):
		return slashRequest{Args: []string{"stop", "--now"}}, nil
	case verb == "status" && rest == "--all":
		return slashRequest{Args: []string{"status", "--all"}}, nil
	case isView && (strings.HasPrefix(rest, "-") || !strings.ContainsAny(rest, " \n")):
		return slashRequest{}, refuse("/loopty %s takes no %q", verb, text.Line(rest, 40))
	case verb == "steer":
		return slashRequest{Args: []string{"steer", "--", unquote(rest)}}, nil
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
func parseStart(verb, words string) (slashRequest, error) {
	words, flags, err := cutFlags(words)
	if err != nil {
		return slashRequest{}, err
	}

	optionsLast := frontOptions.ReplaceAllString(words, "$2$4 $1$3")
	goal, options := cutOptions(strings.TrimSpace(optionsLast))
	if stray := strayOption.FindStringSubmatch(goal); stray != nil {
		return slashRequest{}, refuse("%q is not a time such as 10m, a count such as 5x or one of loopty's flags", stray[1])
	}

	slash := slashRequest{Args: slices.Concat([]string{verb, "--detach"}, options, flags), Starts: true}
	near := text.Nearest(strings.ToLower(goal), slices.Concat(slashViews, slashFlows, []string{"resume", "steer"}))

	switch {
	case verb == "run" && (goal == "" || strings.EqualFold(goal, "resume")):
		slash.Args = append(slash.Args, "--resume")
	case strings.TrimSpace(unquote(goal)) == "":
		return slashRequest{}, refuse("there is nothing to work on")
	case verb != "run":
		slash.Args = append(slash.Args, "--", unquote(goal))
	case isOrder(goal):
		return slashRequest{}, refuse("%q reads like a command, and is none of /loopty's", text.Line(goal, 60))
	case near != "" && unquote(goal) == goal:
		return slashRequest{}, refuse("%q is no command: did you mean %s?", goal, near)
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

var (
	// slashWord is a word and the space after it. Quotes hold one together, also after a flag's = sign.
	slashWord = regexp.MustCompile(`(?s)(?:--[\w-]+=)?(?:".*?"|'.*?'|“.*?”)(?:\s+|$)|\S+\s*`)
	longFlag  = regexp.MustCompile(`(?s)^--([A-Za-z][\w-]*)(?:=(.*))?$`)
	shortFlag = regexp.MustCompile(`^-([A-Za-z])=?(\d\S*)?$`)

	// notForSlash are the flags that /loopty sets itself, or whose output it could not show.
	notForSlash = []string{"goal", "detach", "dry-run"}
)

// cutFlags takes loopty's flags from before and after a goal. It refuses what may be meant as a flag
// and cannot be one, so that no flag ever becomes the goal's text.
func cutFlags(words string) (rest string, flags []string, err error) {
	known := config.Declare(new(config.Goal), new(config.Loop))
	goalHasEnded := false

	for left := slashWord.FindAllString(words, -1); len(left) > 0; {
		flag, used, err := readFlag(left, known)
		if err != nil {
			return "", nil, err
		}

		if used > 0 {
			flags = append(flags, flag)
			goalHasEnded = hasGoal(rest)
			left = left[used:]
			continue
		}

		if goalHasEnded && hasGoal(left[0]) {
			return "", nil, refuse("%q stands after a flag: put quotes around the goal, and around a value with spaces",
				text.Line(left[0], 40))
		}
		rest += left[0]
		left = left[1:]
	}
	return strings.TrimSpace(rest), flags, nil
}

// hasGoal reports whether words are more than a time and a count.
func hasGoal(words string) bool {
	goal, _ := cutOptions(strings.TrimSpace(words))
	return goal != ""
}

// readFlag returns the flag that some words start with, as --name=value, and how many words it takes.
// That is none if the first word is plain text.
func readFlag(words []string, known config.Set) (flag string, used int, err error) {
	word := strings.TrimSpace(words[0])
	match := longFlag.FindStringSubmatch(word)
	isLong := match != nil
	if !isLong {
		match = shortFlag.FindStringSubmatch(word)
	}
	if match == nil {
		return "", 0, nil
	}

	name, value := config.SettingName(match[1]), match[2]
	if !isLong {
		name = match[1]
	}
	setting := known.Find(name)

	// In "a --json flag for the CLI", two plain words follow. A flag would have one at most, as its value.
	isPlain := func(word string) bool { return hasGoal(word) && !strings.HasPrefix(word, "-") }
	isInSentence := len(words) >= 3 && isPlain(words[1]) && isPlain(words[2])

	switch {
	case setting == nil && (!isLong || isInSentence):
		return "", 0, nil
	case setting == nil || slices.Contains(notForSlash, setting.Name):
		return "", 0, refuse("/loopty cannot take %s", text.Line(word, 40))
	case value != "":
		return "--" + setting.Name + "=" + unquote(value), 1, nil
	case setting.IsSwitch():
		return "--" + setting.Name, 1, nil
	case len(words) == 1:
		return "", 0, refuse("%s needs a value", word)
	}
	return "--" + setting.Name + "=" + unquote(strings.TrimSpace(words[1])), 2, nil
}
