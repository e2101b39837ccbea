package critic

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A review is the critic's reply, as the agent protocol has it.
type review struct {
	Verdict  string
	Criteria []struct {
		Verdict                   string
		Criterion, Evidence, Test prose
	}
	Findings []struct {
		Severity, File string
		Line           Number
		Evidence, Fix  prose
	}
	Questions List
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
	failing, blockers := Failing(v), 0
	for _, f := range v.Findings {
		if f.Severity == stage.Blocker {
			blockers++
		}
	}
	tally := text.Count(len(v.Findings), "finding")
	if len(v.Criteria) > 0 {
		tally = fmt.Sprintf("%d of %d criteria pass, %s", count(v, "pass"), len(v.Criteria), tally)
	}
	switch {
	case r.Verdict == "unclear" && len(v.Questions) == 0:
		return v, errors.New(`"unclear" needs at least one question`)
	case r.Verdict == "unclear":
		v.Result, v.Summary = stage.Ask, text.Line(strings.Join(v.Questions, " "), 2000)
	case r.Verdict == "reject" && count(v, "pass") == len(v.Criteria) && len(v.Findings) == 0:
		return v, errors.New(`"reject" needs a criterion that does not pass, or a finding`)
	case r.Verdict == "reject":
		v.Result, v.Summary = stage.Fail, "rejected: "+tally
	case failing+blockers > 0:
		v.Result, v.Summary = stage.Fail, `rejected, since "accept" stood beside a failed criterion or a blocker: `+tally
	case len(v.Criteria) < criteria:
		return v, fmt.Errorf(`"accept" needs a verdict on each of the %d criteria, and there were %d`, criteria, len(v.Criteria))
	default:
		v.Result, v.Summary = stage.Pass, "accepted: "+tally
	}
	return v, nil
}

// normalize forgives case and padding, and refuses any word that the protocol does not have.
func (r *review) normalize() (v stage.Verdict, err error) {
	problems := []error{oneOf(&r.Verdict, "the verdict", "accept", "reject", "unclear")}
	for i, c := range r.Criteria {
		problems = append(problems, oneOf(&c.Verdict, fmt.Sprintf("the verdict of criterion %d", i+1), "pass", "fail", "untested"))
		v.Criteria = append(v.Criteria, stage.Criterion{Criterion: string(c.Criterion), Verdict: c.Verdict, Evidence: string(c.Evidence), Test: string(c.Test)})
	}
	for i, given := range r.Findings {
		f := stage.Finding{Severity: given.Severity, File: given.File, Line: int(given.Line), Evidence: string(given.Evidence), Fix: string(given.Fix)}
		problems = append(problems, oneOf(&f.Severity, fmt.Sprintf("the severity of finding %d", i+1), stage.Blocker, stage.Major, stage.Minor))
		if serious(f) && blank(f.Evidence) {
			problems = append(problems, fmt.Errorf("finding %d is a %s without evidence", i+1, f.Severity))
		}
		v.Findings = append(v.Findings, f)
	}
	v.Questions = slices.DeleteFunc(r.Questions, blank)
	return v, errors.Join(problems...)
}

func oneOf(word *string, what string, allowed ...string) error {
	if *word = strings.ToLower(strings.TrimSpace(*word)); !slices.Contains(allowed, *word) {
		return fmt.Errorf("%s is %q, not one of %s", what, text.Line(*word, 40), strings.Join(allowed, ", "))
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(text.Clean(s)) == "" }

func serious(f stage.Finding) bool { return f.Severity == stage.Blocker || f.Severity == stage.Major }

// Failing counts the criteria that a verdict failed.
func Failing(v stage.Verdict) int { return count(v, "fail") }

func count(v stage.Verdict, verdict string) (n int) {
	for _, c := range v.Criteria {
		if c.Verdict == verdict {
			n++
		}
	}
	return n
}
