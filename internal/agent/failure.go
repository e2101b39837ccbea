package agent

import (
	"cmp"
	"fmt"
	"regexp"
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
}

// The wording changes every few months, so it is matched loosely, and only in a CLI's error channel.
var (
	throttleWords = regexp.MustCompile(`(?i)not your usage limit`)
	limitWords    = regexp.MustCompile(`(?i)usage.limit|(hit|reached) your [\w -]{0,30}limit|(hour|session|daily|weekly|monthly) limit|out of extra usage|TerminalQuotaError|exhausted your (daily|capacity)|quota will reset`)
	spendWords    = regexp.MustCompile(`(?i)spend(ing)? (limit|cap)`)
	fatalWords    = regexp.MustCompile(`(?i)not logged in|run /login|(invalid|incorrect|missing)[ _](x-)?api.key|api key (is )?(missing|not valid|invalid)|authentication.(failed|error|required)|unauthorized|ProviderAuthError|token (has expired|has been revoked|could not be refreshed)|credit balance|out of credits|insufficient.quota|billing.error|missing environment variable|model.?not.?found|(unknown|invalid) model|model\b.{0,80}(does not exist|is not found|not supported)`)
	quotaWords    = regexp.MustCompile(`(?i)quota exceeded`)
	passingWords  = regexp.MustCompile(`(?i)overloaded|rate.limit|too many requests|RESOURCE_EXHAUSTED|at capacity|no capacity|request timed out|no messages returned|stream disconnected|exceeded retry limit|server_error|service unavailable|bad gateway|connection (refused|reset|failed|error)|(cannot|unable to) connect|fetch failed|network is unreachable|could not resolve host|ECONN|ENOTFOUND|ETIMEDOUT|EAI_AGAIN`)
	statusWords   = regexp.MustCompile(`(?i)\b(?:status|http|api error|error code|rejected)\W{1,3}([45]\d\d)\b`)
)

// classify reads an error. Its HTTP status is 0 when unknown.
func classify(message string, status int) *Failure {
	message = strings.TrimSpace(text.Clean(text.Clip(message, 2000)))
	if m := statusWords.FindStringSubmatch(message); m != nil && status == 0 {
		status, _ = strconv.Atoi(m[1])
	}
	f, reset := &Failure{Message: message}, resetTime(message, time.Now())
	switch {
	case throttleWords.MatchString(message):
		f.Kind = Transient
	case spendWords.MatchString(message) && reset.IsZero():
		f.Kind = Fatal
	case limitWords.MatchString(message), spendWords.MatchString(message):
		f.Kind, f.ResetAt = Limit, reset
	case status >= 401 && status <= 404, fatalWords.MatchString(message), status != 429 && quotaWords.MatchString(message):
		f.Kind = Fatal
	case status == 408, status == 429, status >= 500, passingWords.MatchString(message):
		f.Kind = Transient
	}
	return f
}

var (
	modelWords  = regexp.MustCompile(`(?i)model.?not.?found|(unknown|invalid|selected) model|model\b.{0,80}(not exist|not found|not supported)`)
	creditWords = regexp.MustCompile(`(?i)credit|quota|billing|spend`)
)

// Cure says what a person can do about a Fatal failure.
func (a *Agent) Cure(f Failure) string {
	switch {
	case modelWords.MatchString(f.Message):
		return "name a model that your account has, with --model or --role-model"
	case creditWords.MatchString(f.Message):
		return "add credit or raise the limit, or check which account or key is being billed"
	}
	return cmp.Or(a.LoginHint(), "try loopty doctor")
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
	resetClock = regexp.MustCompile(`(?i)(?:resets?|again)(?: at| on)? (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (?:(\d{4}),? )?(?:at )?)?(\d\d?)(:\d\d)? ?([ap]m)?(?: \(([\w/+-]+)\))?`)
)

// resetTime finds when a limit lifts, or returns zero. A time with no zone is in now's.
func resetTime(message string, now time.Time) time.Time {
	if m := resetEpoch.FindStringSubmatch(message); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, 0)
	}
	if m := resetAfter.FindStringSubmatch(message); m != nil {
		units := map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second}
		for _, part := range resetPart.FindAllStringSubmatch(strings.ToLower(m[1]), -1) {
			n, _ := strconv.ParseFloat(part[1], 64)
			now = now.Add(time.Duration(min(n, 100_000) * float64(units[part[2]])))
		}
		return now
	}
	m := resetClock.FindStringSubmatch(message)
	if m == nil || m[5]+m[6] == "" {
		return time.Time{}
	}
	month, day, year, hour, minutes, half, zone := m[1], m[2], m[3], m[4], cmp.Or(m[5], ":00"), strings.ToLower(m[6]), m[7]
	if zone != "" {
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
	written := fmt.Sprint(cmp.Or(month, now.Format("Jan")), " ", cmp.Or(day, now.Format("2")), " ", cmp.Or(year, now.Format("2006")), " ", hour, minutes, half)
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
