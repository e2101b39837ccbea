package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/cli"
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
		Action: func(ctx context.Context, in *cli.Invocation) error {
			if s.Saved {
				return answerSaved(ctx, in)
			}
			return answerHook(ctx, in)
		},
	}
}

type hookRequest struct {
	Words string `json:"command_args"`
}

// A hookAnswer stops the prompt. That shows the answer as it is, and keeps the model from taking the goal for its own.
type hookAnswer struct {
	Continue bool   `json:"continue"`
	Answer   string `json:"stopReason"`
}

func answerHook(ctx context.Context, in *cli.Invocation) error {
	var hook hookRequest
	if err := json.NewDecoder(io.LimitReader(os.Stdin, 8*text.MaxFile)).Decode(&hook); err != nil {
		return stage.Stopf(stage.Usage, "stdin is not a hook's JSON: %v", err).
			Hintf("this command is for Claude Code: type /loopty there")
	}
	return in.UI.JSON(hookAnswer{Answer: "loopty answered, with no call to the model.\n" + answerSlash(ctx, hook.Words)})
}

func answerSaved(ctx context.Context, in *cli.Invocation) error {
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
	slash, err := ParseSlash(words)
	if err != nil {
		return "loopty: " + err.Error() + "\nhint: " + stage.AsStop(err).Advice()
	}
	if slash.Args == nil {
		return SlashHelp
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
