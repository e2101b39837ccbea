package clis

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A FailureKind says what to do about a failure.
type FailureKind int

// The kinds.
const (
	Unknown   FailureKind = iota
	Limit                 // Wait for the reset.
	Transient             // Back off and retry.
	Fatal                 // A person has to act.
)

// A Failure is why a call failed, in the CLI's own words.
type Failure struct {
	Kind    FailureKind
	Message string
	// ResetAt is when a Limit lifts, or zero if that is unknown.
	ResetAt time.Time

	cure string // what a person can do, where the words alone would not tell
}

// The wording changes every few months, so it is matched loosely, and only in a CLI's error channel.
var (
	throttleWords = anyOf(`not your usage limit`)
	spendWords    = anyOf(`spend(ing)? (limit|cap)`)
	adminWords    = anyOf(`by your (org\w*.?s? )?admin`, `(ask|contact) (your|an) (\w+ )?(admin|owner)`,
		`(account|organi[sz]ation) (has been|is) (disabled|suspended)`)
	cloudLoginWords = anyOf(`could not load (\w+ )?(default )?credentials`, `ExpiredToken`, `sso session\b.{0,80}expired`,
		`security token\b.{0,40}(invalid|expired)`, `invalid_grant`)
	quotaWords  = anyOf(`quota exceeded`)
	statusWords = anyOf(`\b(?:status|http|api error|error code|rejected)\W{1,3}([45]\d\d)\b`)

	limitWords = anyOf(`usage.limit`, `(hit|reached) your [\w -]{0,30}limit`, `(hour|session|daily|weekly|monthly) limit`,
		`out of extra usage`, `TerminalQuotaError`, `exhausted your (daily|capacity)`, `quota will reset`)

	fatalWords = anyOf(`not logged in`, `run /login`, `(invalid|incorrect|missing)[ _](x-)?api.key`,
		`api key (is )?(missing|not valid|invalid)`, `authentication.(failed|error|required)`, `unauthorized`,
		`no (api key|authentication information) found`,
		`ProviderAuthError`, `token (has expired|has been revoked|could not be refreshed)`,
		`credit balance`, `out of credits`, `insufficient.quota`, `billing.error`, `missing environment variable`,
		`model.?not.?found`, `(unknown|invalid) model`, `model\b.{0,80}(does not exist|is not found|not supported)`)

	transientWords = anyOf(`overloaded`, `rate.limit`, `too many requests`, `RESOURCE_EXHAUSTED`, `(at|no) capacity`,
		`request timed out`, `no messages returned`, `stream disconnected`, `exceeded retry limit`, `server_error`,
		`service unavailable`, `bad gateway`, `connection (refused|reset|failed|error)`, `(cannot|unable to) connect`,
		`fetch failed`, `network is unreachable`, `could not resolve host`, `ECONN`, `ENOTFOUND`, `ETIMEDOUT`, `EAI_AGAIN`)
)

// anyOf matches any of the patterns, in either case.
func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

// classify reads an error. Its HTTP status is 0 when unknown.
func classify(message string, status int) *Failure {
	message = strings.TrimSpace(text.Clean(text.Clip(message, 2000)))
	if m := statusWords.FindStringSubmatch(message); m != nil && status == 0 {
		status, _ = strconv.Atoi(m[1])
	}

	reset := resetTime(message, time.Now())
	refused := status >= 401 && status <= 404
	outOfQuota := status != 429 && quotaWords.MatchString(message)
	busy := status == 408 || status == 429 || status >= 500
	needsAPerson := spendWords.MatchString(message) || adminWords.MatchString(message)

	f := &Failure{Message: message}
	switch {
	case throttleWords.MatchString(message):
		f.Kind = Transient
	case needsAPerson && reset.IsZero():
		f.Kind = Fatal
	case needsAPerson, limitWords.MatchString(message):
		f.Kind = Limit
		f.ResetAt = reset
	case refused, outOfQuota, fatalWords.MatchString(message), cloudLoginWords.MatchString(message):
		f.Kind = Fatal
	case busy, transientWords.MatchString(message):
		f.Kind = Transient
	}
	return f
}

var (
	modelWords = anyOf(`model.?not.?found`, `(unknown|invalid|selected) model`,
		`model\b.{0,80}(not exist|not found|not supported)`)
	creditWords = anyOf(`credit`, `quota`, `billing`, `spend`)
)

// Cure says what a person can do about a Fatal failure.
func (a *Agent) Cure(f Failure) string {
	switch {
	case f.cure != "":
		return f.cure
	case adminWords.MatchString(f.Message):
		return "ask the administrator of the account, or use another with --agent"
	case cloudLoginWords.MatchString(f.Message):
		return "log in to the cloud that serves the model; in the sandbox, name its folder with --writable"
	case modelWords.MatchString(f.Message):
		return "name a model that your account has, with --model or --role-model"
	case creditWords.MatchString(f.Message):
		return "add credit or raise the limit, or check which account or key is being billed"
	}
	return cmp.Or(a.LoginHint(), "try loopty doctor")
}

// DenialCure says how to let through the calls of the tools that were denied.
func (a *Agent) DenialCure(tools []string) string {
	if !a.IsClaude() {
		return "approve them in " + a.Name() + "'s own settings"
	}

	// The default approves these already. What it denies them is a protected file or another folder.
	_, narrowed := allowRules(a.options.Allow)
	approved := []string{"Bash", "Edit", "Write", "NotebookEdit"}

	var flags []string
	for _, tool := range tools {
		switch {
		case narrowed:
			flags = append(flags, "--allow "+text.Quote(tool))
		case !slices.Contains(approved, tool):
			flags = append(flags, "--allow "+text.Quote("+"+tool))
		}
	}

	switch {
	case narrowed:
		return "add " + strings.Join(flags, " ")
	case a.options.Sandboxed:
		return "a rule or a hook in Claude Code's own settings denies them"
	case len(flags) == len(tools):
		return "add " + strings.Join(flags, " ") + ", or --sandbox, which allows every tool"
	}
	return "pass --sandbox, inside which Claude Code's protected files and all its tools are allowed"
}

// exitFailure explains a bad exit that no event did. Stdout is shown but never classified: it may be about anything.
func exitFailure(exit int, stderr, stdout string) *Failure {
	f := classify(lastLines(stderr), 0)
	if f.Kind != Unknown && !stage.CannotRun(exit) {
		return f
	}

	output := strings.TrimSpace(text.Tail(strings.TrimSpace(stdout), 1000) + "\n" + text.Tail(stderr, 2000))
	f = &Failure{Message: cmp.Or(text.Clean(output), fmt.Sprintf("exit status %d, with no output", exit))}
	if stage.CannotRun(exit) {
		f.Kind = Fatal
	}
	return f
}

// lastLines returns the part of stderr in which a program gives its reason for failing.
func lastLines(stderr string) string {
	lines := strings.Split(strings.TrimSpace(text.Tail(stderr, 1500)), "\n")
	return strings.Join(lines[max(len(lines)-3, 0):], "\n")
}
