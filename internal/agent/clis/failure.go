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

var (
	resetEpoch = regexp.MustCompile(`\|(\d{10})\b`)
	resetAfter = regexp.MustCompile(`(?i)(?:resets?|again|retry) (?:in|after) ((?:[\d.]+ ?[dhms][a-z]*[ ,]*)+)`)
	resetPart  = regexp.MustCompile(`([\d.]+) ?([dhms])`)
	resetDate  = regexp.MustCompile(`(?i)(?:resets?|again|regain access)(?: at| on)? (\d{4}-\d\d-\d\d)` +
		`(?:(?:T|,? at | )(\d\d:\d\d)(?::\d\d(?:\.\d+)?)? ?\(?(Z|UTC|GMT|[+-]\d\d:\d\d)?)?`)
	resetClock = regexp.MustCompile(`(?i)(?:resets?|again)(?: at| on)? ` +
		`(?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (?:(\d{4}),? )?(?:at )?)?` + // The month, day and year.
		`(\d\d?)(:\d\d)? ?([ap]m)?` + // The hour, the minutes and the half of the day.
		`(?: \(([\w/+-]+)\))?`) // The zone.
)

// resetTime finds when a limit lifts, or returns zero. A time with no zone is in now's.
func resetTime(message string, now time.Time) time.Time {
	if m := resetEpoch.FindStringSubmatch(message); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, 0)
	}
	if m := resetAfter.FindStringSubmatch(message); m != nil {
		// The words are such as "1 day 2 hours".
		units := map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second}
		for _, part := range resetPart.FindAllStringSubmatch(strings.ToLower(m[1]), -1) {
			n, _ := strconv.ParseFloat(part[1], 64)
			now = now.Add(time.Duration(min(n, 100_000) * float64(units[part[2]])))
		}
		return now
	}
	if m := resetDate.FindStringSubmatch(message); m != nil {
		return writtenDate(m[1], m[2], m[3], now.Location())
	}
	if m := resetClock.FindStringSubmatch(message); m != nil {
		return nextClockTime(m, now)
	}
	return time.Time{}
}

// writtenDate reads a date such as 2026-08-09. A day with no time is taken to start at midnight in UTC,
// as the providers' billing days do.
func writtenDate(day, clock, zone string, local *time.Location) time.Time {
	if clock != "" && zone == "" {
		at, _ := time.ParseInLocation("2006-01-02 15:04", day+" "+clock, local)
		return at
	}

	if !strings.Contains(zone, ":") {
		zone = "Z"
	}
	at, _ := time.Parse("2006-01-02 15:04Z07:00", day+" "+cmp.Or(clock, "00:00")+zone)
	return at
}

// nextClockTime returns the first moment from now on that fits a match of resetClock, or zero.
func nextClockTime(match []string, now time.Time) time.Time {
	month, day, year := match[1], match[2], match[3]
	hour, minutes, half := match[4], match[5], strings.ToLower(match[6])
	if minutes == "" && half == "" {
		return time.Time{} // A bare number may count anything.
	}

	if zone := match[7]; zone != "" {
		location, err := time.LoadLocation(zone)
		if err != nil {
			return time.Time{}
		}
		now = now.In(location)
	}

	layout := "Jan 2 2006 3:04pm"
	if half == "" {
		layout = "Jan 2 2006 15:04"
	}
	written := strings.Join([]string{
		cmp.Or(month, now.Format("Jan")),
		cmp.Or(day, now.Format("2")),
		cmp.Or(year, now.Format("2006")),
		hour + cmp.Or(minutes, ":00") + half,
	}, " ")
	at, err := time.ParseInLocation(layout, written, now.Location())

	switch {
	case err != nil:
		return time.Time{}
	case year != "" || now.Sub(at) < 10*time.Minute: // Just past is a slow clock, not tomorrow.
		return at
	case month != "":
		return at.AddDate(1, 0, 0)
	}
	return at.AddDate(0, 0, 1)
}
