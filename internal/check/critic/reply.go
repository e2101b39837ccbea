package critic

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// JSON decodes the object that is the whole reply, or its last fenced block.
func JSON(reply string, into any) error {
	source := strings.TrimSpace(strings.TrimPrefix(reply, "\ufeff"))
	if block, ok := lastBlock(source); ok {
		source = block
	}
	if !strings.HasPrefix(source, "{") {
		return errors.New("neither the reply nor its last fenced block is a JSON object")
	}
	if err := json.Unmarshal([]byte(source), into); err != nil {
		return fmt.Errorf("its JSON cannot be read: %w", err)
	}
	return nil
}

// lastBlock counts a block that was never closed, so that a reply cut short cannot fall back on an
// earlier draft. No line of JSON starts with a fence, so a reply that is all JSON has no block.
func lastBlock(reply string) (string, bool) {
	var block strings.Builder
	fence, found := "", false
	for line := range strings.Lines(reply) {
		mark := strings.TrimSpace(line)
		switch {
		case fence != "" && strings.HasPrefix(mark, fence) && strings.Trim(mark, fence[:1]) == "":
			fence = ""
		case fence != "":
			block.WriteString(line)
		case strings.HasPrefix(mark, "```") || strings.HasPrefix(mark, "~~~"):
			// Backticks again on the same line make it inline code.
			if info := strings.TrimLeft(mark, mark[:1]); !strings.Contains(info, "`") {
				fence, found = mark[:len(mark)-len(info)], true
				block.Reset()
			}
		}
	}
	return strings.TrimSpace(block.String()), found
}

// A review is the critic's reply, as the agent protocol has it.
type review struct {
	Verdict   string            `json:"verdict"`
	Criteria  []stage.Criterion `json:"criteria"`
	Findings  []stage.Finding   `json:"findings"`
	Questions []string          `json:"questions"`
}

// read turns a reply into a verdict. Its error is addressed to the critic.
func read(reply string, criteria int) (stage.Verdict, error) {
	var r review
	if err := JSON(reply, &r); err != nil {
		return stage.Verdict{}, err
	}
	if err := r.normalize(); err != nil {
		return stage.Verdict{}, err
	}
	v := stage.Verdict{Criteria: r.Criteria, Findings: r.Findings, Questions: r.Questions}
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
	case r.Verdict == "unclear" && len(r.Questions) == 0:
		return v, errors.New(`"unclear" needs at least one question`)
	case r.Verdict == "unclear":
		v.Result, v.Summary = stage.Ask, text.Line(strings.Join(r.Questions, " "), 2000)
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
func (r *review) normalize() error {
	problems := []error{oneOf(&r.Verdict, "the verdict", "accept", "reject", "unclear")}
	for i := range r.Criteria {
		problems = append(problems, oneOf(&r.Criteria[i].Verdict, fmt.Sprintf("the verdict of criterion %d", i+1), "pass", "fail", "untested"))
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		problems = append(problems, oneOf(&f.Severity, fmt.Sprintf("the severity of finding %d", i+1), stage.Blocker, stage.Major, stage.Minor))
		if serious(*f) && blank(f.Evidence) {
			problems = append(problems, fmt.Errorf("finding %d is a %s without evidence", i+1, f.Severity))
		}
	}
	r.Questions = slices.DeleteFunc(r.Questions, blank)
	return errors.Join(problems...)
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
