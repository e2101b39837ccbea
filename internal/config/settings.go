// Package config declares each setting once, and reads it from flags, variables, the prompt file's
// header and .loopty/config.yaml, which win in that order.
//
// A setting is a struct field with tags, which [Setting] explains. Its help tag is also its meaning.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Output is the settings of every command.
type Output struct {
	Format string `flag:"format" basic:"yes" default:"text" oneof:"text|json" file:"no" help:"the form of results"`

	Quiet bool `flag:"quiet,q" basic:"loop" help:"print only warnings, errors and results"`

	Verbose bool `flag:"verbose,V" basic:"loop" help:"print more detail"`
}

// Selection is the setting of the commands that look at a run.
type Selection struct {
	Run string `flag:"run" arg:"NAME" file:"no" help:"the run to use; by default the live one, else the newest"`
}

// Loop is the settings of every command that runs agents.
type Loop struct {
	Basics
	Checks `group:"Checks"`
	Agent  `group:"Agent"`
	Limits `group:"Limits"`
	Place  `group:"Branches and background"`
}

// Basics is what the plain loop needs.
type Basics struct {
	MaxIters int `flag:"max-iters,n" basic:"yes" help:"iterations; 0 is no limit; with no cap, 50 or $100"`

	Interval time.Duration `flag:"interval,i" basic:"yes" default:"15m" bare:"60" help:"the work agent's time budget"`

	Model string `flag:"model,m" basic:"yes" arg:"MODEL" help:"the model for every role but the wrap-up"`

	WorkTurns int `flag:"work-turns,w" help:"the work agent's turn limit; 0 is none"`

	MaxTurns int `flag:"max-turns,t" default:"5" min:"1" help:"the wrap-up's turn limit"`

	WrapupTimeout time.Duration `flag:"wrapup-timeout" default:"120s" bare:"30" help:"time for the wrap-up"`

	NoWrapup bool `flag:"no-wrapup" help:"use the work agent's last reply as the journal"`

	Cooldown time.Duration `flag:"cooldown" default:"0s" help:"pause between iterations"`

	NoCooldown bool `flag:"no-cooldown" rival:"cooldown" help:"ignore a configured cooldown"`

	NoCommit bool `flag:"no-commit" basic:"loop" help:"leave the work uncommitted"`

	NoSpinCheck bool `flag:"no-spin-check" help:"go on when iterations make no progress"`

	Resume bool `flag:"resume" basic:"loop" help:"go on with the goal or plan that was last run"`

	DryRun bool `flag:"dry-run" basic:"yes" file:"no" help:"dry run: show the first prompt; -g still writes the goal"`
}

// Goal is the settings of the plain loop alone.
type Goal struct {
	Goal string `flag:"goal,g" basic:"loop" arg:"TEXT" file:"no" help:"write the goal to the prompt file; - reads stdin"`

	Prompt string `flag:"prompt" arg:"FILE" file:"no" help:"the prompt file, in place of .loopty/prompt.md"`

	Tasks string `flag:"tasks" basic:"loop" arg:"FILE" help:"a checklist apart from the goal, which may grow"`

	Target `group:"Checks"`

	// TrustsClaim is set by --critic=false: the goal may then be called met with no review.
	TrustsClaim bool
	// InOneGo is set by a flow whose few tries are for repairs, so that each agent is asked for the whole goal.
	InOneGo bool
}

// Target is the settings that say when a goal is met, or what counts as progress toward it.
type Target struct {
	Until string `flag:"until" basic:"loop" arg:"CMD" help:"the goal is met when this exits 0"`

	Minimize string `flag:"minimize" rival:"maximize" arg:"CMD" help:"keep only work that lowers the last number printed"`

	Maximize string `flag:"maximize" rival:"minimize" arg:"CMD" help:"keep only work that raises the last number printed"`

	MinGain Margin `flag:"min-gain" arg:"X" help:"the number must improve by more than this, such as 2.5 or 5%"`

	Samples int `flag:"samples" default:"15" min:"1" help:"the most readings of one tree, if the number is noisy"`

	KnownFailures bool `flag:"known-failures" help:"keep work if the only tests that fail also failed before the run"`

	CleanCheck string `flag:"clean-check" default:"end" oneof:"end|each|off" help:"when to verify in a clean checkout"`
}

// Checks is the settings of the model-free checks.
type Checks struct {
	Verify []string `flag:"verify" basic:"yes" arg:"CMD" adds:"yes" help:"must exit 0 for work to reach the branch"`
	// Inferred holds the project's own commands, which join Verify once the run has started, if the user gave none.
	Inferred []string
	// Infers is set if the user gave none, even where the project has none either.
	Infers bool

	Retries int `flag:"retries" help:"run a verify command that fails again, up to N times"`

	Protect []string `flag:"protect" basic:"loop" arg:"GLOB" adds:"yes" help:"paths that the agent may not change"`

	StrictTests bool `flag:"strict-tests" help:"reject weakened tests without asking a reviewer"`

	NoSecretCheck bool `flag:"no-secret-check" help:"let added keys and tokens through"`

	AllowSecret []string `flag:"allow-secret" arg:"GLOB" adds:"yes" help:"paths that may hold test keys or .env files"`

	CheckTimeout time.Duration `flag:"check-timeout" default:"10m" help:"the time limit of each check"`
}

// Agent is the settings of the workers and the reviewers.
type Agent struct {
	//nolint:lll // A tag cannot be split.
	Name string `flag:"agent" basic:"yes" arg:"NAME|CMD" default:"claude" help:"claude, codex, gemini, opencode, pi, copilot, cursor or CMD"`

	Path string `flag:"agent-path" arg:"FILE" help:"another binary for the agent"`

	Args []string `flag:"agent-arg" arg:"ARG" help:"an extra argument for the agent"`

	Allow []string `flag:"allow" arg:"RULE" help:"Claude's approved tools; +RULE adds to the default"`

	RoleModel []string `flag:"role-model" arg:"ROLE=MODEL" adds:"yes" help:"the model for one role"`

	RoleAgent []string `flag:"role-agent" arg:"ROLE=AGENT" adds:"yes" help:"another agent for one role, such as review"`

	Fallback []string `flag:"fallback" arg:"AGENT[:MODEL]" help:"takes over at a usage limit, an outage or a stall"`

	Sandbox bool `flag:"sandbox" basic:"yes" help:"require the sandbox, which is on where it works; =false is off"`

	Writable []string `flag:"writable" arg:"PATH" adds:"yes" help:"one more path that they may write to in the sandbox"`

	Reviews `group:"Checks"`
}

// Reviews is the settings of the checks that read a change, and of what follows a failure.
type Reviews struct {
	Review []string `flag:"review" arg:"CMD" adds:"yes" help:"gets the diff on stdin after verify; exit 0 accepts"`

	Critic bool `flag:"critic" help:"have a fresh model review each change; =false skips even the review of done"`

	OnFail stage.Policy `flag:"on-fail" default:"carry" oneof:"carry|revert|commit" help:"what becomes of failing work"`
}

// Limits is the settings that end a run.
type Limits struct {
	StallLimit int `flag:"stall-limit" default:"5" min:"1" help:"stop after N tries without progress; 20 with a metric"`

	MaxCost float64 `flag:"max-cost" basic:"yes" arg:"USD" help:"stop when this invocation has spent this much"`

	MaxTokens int `flag:"max-tokens" help:"stop when this invocation has used this many tokens"`

	MaxUsage float64 `flag:"max-usage" arg:"PERCENT" default:"100" help:"wait at this share of a plan; 0 pays for extra"`

	MaxTime time.Duration `flag:"max-time" basic:"yes" default:"0s" help:"stop when this invocation has worked this long"`

	MaxWait time.Duration `flag:"max-wait" default:"6h" min:"0" help:"the longest wait for a usage limit or an outage"`

	IdleTimeout time.Duration `flag:"idle-timeout" default:"0s" help:"end an agent that prints nothing for this long"`
}

// Place is the settings for where and how a run takes place.
type Place struct {
	Branch string `flag:"branch" arg:"NAME" help:"work on this branch, which is made if need be"`

	Worktree bool `flag:"worktree" basic:"loop" help:"work in a checkout of its own, by default under .loopty/worktrees/"`

	WorktreeDir string `flag:"worktree-dir" arg:"DIR" help:"where new worktrees go, from the project's folder or ~"`

	Setup string `flag:"setup" arg:"CMD" help:"prepares each new checkout"`

	IncludeDirty bool `flag:"include-dirty" help:"first commit your edits and untracked files"`

	TrackJournal bool `flag:"track-journal" help:"commit the journal too; on where it is tracked already"`

	Notify string `flag:"notify" arg:"CMD" help:"gets the JSON event when the run ends, waits or needs a person"`

	Detach bool `flag:"detach" basic:"yes" file:"no" help:"run in the background"`
}

// Validate checks the rules that join two settings, or that a tag cannot state.
func (l *Loop) Validate() error {
	if l.NoCooldown {
		l.Cooldown = 0
	}
	if l.Cooldown >= l.Interval {
		cooldown, interval := text.Duration(l.Cooldown), text.Duration(l.Interval)
		return stage.Stopf(stage.Usage, "the cooldown (%s) is not less than the interval (%s)", cooldown, interval).
			Hintf("lower --cooldown, or raise --interval")
	}

	err := cmp.Or(validateRoles("--role-model", "MODEL", l.RoleModel), validateRoles("--role-agent", "AGENT", l.RoleAgent))
	if err != nil {
		return err
	}

	if isFraction := l.MaxUsage > 0 && l.MaxUsage < 1; isFraction || l.MaxUsage > 100 {
		return stage.Stopf(stage.Usage, "--max-usage: %g is not a percentage from 1 to 100", l.MaxUsage).
			Hintf("90 leaves you a tenth of the allowance, 100 never pays for extra usage, and 0 is no limit")
	}

	if l.NoCommit && l.IncludeDirty {
		return stage.Stopf(stage.Usage, "--include-dirty makes a commit, which --no-commit forbids").
			Hintf("drop --include-dirty: --no-commit does not mind edits")
	}
	return nil
}

// validateRoles checks the values of a flag that takes ROLE=WHAT.
func validateRoles(flag, what string, pairs []string) error {
	for _, pair := range pairs {
		role, value, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(value) == "" || !slices.Contains(stage.Roles, stage.Role(role)) {
			return stage.Stopf(stage.Usage, "%s: %q is not ROLE=%s", flag, pair, what).
				Hintf("the roles are %s", strings.Trim(fmt.Sprint(stage.Roles), "[]"))
		}
	}
	return nil
}

// Capped reports whether any limit ends the invocation, whatever the agent does.
func (l *Loop) Capped() bool {
	return l.MaxIters > 0 || l.MaxCost > 0 || l.MaxTime > 0 || l.MaxTokens > 0
}

// ModelFor returns the model that the user chose for a role, or "".
func (l *Loop) ModelFor(role stage.Role) string {
	if model := l.RoleModelFor(role); model != "" || role == stage.Wrapup {
		return model
	}
	return l.Model
}

// RoleModelFor returns the model that --role-model gives a role, or "".
func (l *Loop) RoleModelFor(role stage.Role) string {
	for _, pair := range slices.Backward(l.RoleModel) {
		if model, found := strings.CutPrefix(pair, string(role)+"="); found {
			return model
		}
	}
	return ""
}
