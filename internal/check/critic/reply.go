package critic

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// The verdicts on a criterion.
const (
	Met      = "pass"
	Unmet    = "fail"
	Untested = "untested"
)

// A review is the critic's reply, as the agent protocol has it.
type review struct {
	Verdict   string
	Summary   prose
	Criteria  []criterion
	Findings  []finding
	Questions List
}

type criterion struct {
	Criterion prose
	Verdict   string
	Evidence  prose
	Test      prose
}

type finding struct {
	Severity string
	File     string
	Line     Number
	Evidence prose
	Fix      prose
}

// read turns a reply into a verdict. Its error is addressed to the critic.
func read(reply string, criteria int) (stage.Verdict, error) {
	var r review
	if err := JSON(reply, &r); err != nil {
		return stage.Verdict{}, err
	}
	v, err := r.normalize()
	if err != nil {
		return v, err
	}

	nothingToFix := count(v, Met) == len(v.Criteria) && len(v.Findings) == 0

	switch {
	case r.Verdict == "unclear" && len(v.Questions) == 0:
		return v, errors.New(`"unclear" needs at least one question`)
	case r.Verdict == "unclear":
		v.Result = stage.Ask
		v.Summary = text.Line(strings.Join(v.Questions, " "), 2000)
	case r.Verdict == "reject" && nothingToFix:
		return v, errors.New(`"reject" needs a criterion that does not pass, or a finding`)
	case r.Verdict == "reject":
		v.Result = stage.Fail
		v.Summary = "rejected: " + tally(v)
	case len(obstacles(v)) > 0:
		v.Result = stage.Fail
		v.Summary = `rejected, since "accept" stood beside a failed criterion or a blocker: ` + tally(v)
	case len(v.Criteria) < criteria:
		return v, fmt.Errorf(`"accept" needs a verdict on each of the %d criteria, and there were %d`,
			criteria, len(v.Criteria))
	default:
		v.Result = stage.Pass
		v.Summary = "accepted: " + tally(v)
	}
	return v, nil
}

func tally(v stage.Verdict) string {
	findings := text.Count(len(v.Findings), "finding")
	if len(v.Criteria) == 0 {
		return findings
	}

	criteria := fmt.Sprintf("%d of %d criteria pass", count(v, Met), len(v.Criteria))
	if untested := count(v, Untested); untested > 0 {
		criteria += fmt.Sprintf(", %d untested", untested)
	}
	return criteria + ", " + findings
}

// normalize forgives case and padding, and refuses any word that the protocol does not have.
func (r *review) normalize() (stage.Verdict, error) {
	v := stage.Verdict{Opening: strings.TrimSpace(string(r.Summary))}
	problems := []error{oneOf(&r.Verdict, "the verdict", "accept", "reject", "unclear")}

	for i, given := range r.Criteria {
		c := stage.Criterion{
			Criterion: string(given.Criterion),
			Verdict:   given.Verdict,
			Evidence:  string(given.Evidence),
			Test:      string(given.Test),
		}
		what := fmt.Sprintf("the verdict of criterion %d", i+1)
		problems = append(problems, oneOf(&c.Verdict, what, Met, Unmet, Untested))
		v.Criteria = append(v.Criteria, c)
	}

	for i, given := range r.Findings {
		f := stage.Finding{
			Severity: given.Severity,
			File:     given.File,
			Line:     int(given.Line),
			Evidence: string(given.Evidence),
			Fix:      string(given.Fix),
		}
		what := fmt.Sprintf("the severity of finding %d", i+1)
		problems = append(problems, oneOf(&f.Severity, what, stage.Blocker, stage.Major, stage.Minor))
		if Serious(f) && blank(f.Evidence) {
			problems = append(problems, fmt.Errorf("finding %d is a %s without evidence", i+1, f.Severity))
		}
		v.Findings = append(v.Findings, f)
	}

	v.Questions = slices.DeleteFunc(r.Questions, blank)
	return v, errors.Join(problems...)
}

// oneOf puts a word into lower case, and says if it is not allowed.
func oneOf(word *string, what string, allowed ...string) error {
	*word = strings.ToLower(strings.TrimSpace(*word))
	if !slices.Contains(allowed, *word) {
		return fmt.Errorf("%s is %q, not one of %s", what, text.Line(*word, 40), strings.Join(allowed, ", "))
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(text.Clean(s)) == "" }

// Serious reports whether a finding is a blocker or major.
func Serious(f stage.Finding) bool { return f.Severity == stage.Blocker || f.Severity == stage.Major }

// Failing counts the criteria that a verdict failed.
func Failing(v stage.Verdict) int { return count(v, Unmet) }

func count(v stage.Verdict, verdict string) int {
	n := 0
	for _, c := range v.Criteria {
		if c.Verdict == verdict {
			n++
		}
	}
	return n
}

// Reservations lists what a review leaves open even if it accepts: serious findings, and criteria that nobody tested.
func Reservations(v stage.Verdict) []string {
	var list []string
	for _, f := range v.Findings {
		if Serious(f) {
			list = append(list, f.Severity+": "+stage.Locate(f))
		}
	}

	for _, c := range v.Criteria {
		if c.Verdict == Untested {
			list = append(list, strings.TrimSuffix("nobody tested criterion "+c.Criterion+": "+c.Evidence, ": "))
		}
	}
	return list
}

// VerdictIn returns the critic's verdict in an entry, or the zero Verdict.
func VerdictIn(e stage.Entry) stage.Verdict {
	for _, v := range e.Verdicts {
		if v.Check == Name {
			return v
		}
	}
	return stage.Verdict{}
}

var objectStart = regexp.MustCompile(`(?m)^[ \t]*\{\s*["}]`)

// JSON decodes a reply's last word: an object that starts a line after any fenced blocks, or else the last block.
// A block that was never closed counts, so that a reply cut short cannot fall back on an earlier draft.
func JSON(reply string, into any) error {
	source, rest := text.LastBlock(strings.TrimPrefix(reply, "\ufeff"))
	if at := objectStart.FindStringIndex(rest); at != nil {
		source = rest[at[0]:]
	}
	if !strings.HasPrefix(strings.TrimSpace(source), "{") {
		return errors.New("neither the reply nor its last fenced block is a JSON object")
	}

	d := json.NewDecoder(strings.NewReader(source))
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("its JSON cannot be read: %w", err)
	}

	// What follows might take the object back, or be the half of it that a stray brace cut off.
	if strings.ContainsAny(source[d.InputOffset():], "{}") {
		return errors.New("its JSON cannot be read: there is more after the object")
	}
	return nil
}

// A Number may be quoted, or be a range such as "41-45", of which the first counts. Without digits it is 0.
type Number int

var digits = regexp.MustCompile(`-?\d{1,9}`)

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	first, _ := strconv.Atoi(digits.FindString(string(data)))
	*n = Number(first)
	return nil
}

// A List may be written as its only item.
type List []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// prose is only shown, never acted on, so any value will do: a criterion's number, or a list of tests.
type prose string

func (p *prose) UnmarshalJSON(data []byte) error {
	var items List
	if json.Unmarshal(data, &items) != nil {
		items = List{string(data)}
	}
	*p = prose(strings.Join(items, "; "))
	return nil
}
