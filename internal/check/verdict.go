package check

import (
	"context"
	"slices"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// One is how every check is run. The verdict names its check and its tree, and is bounded.
func One(ctx context.Context, c stage.Check, change stage.Change, safe func(string) string) (stage.Verdict, error) {
	v, err := c.Judge(ctx, change)
	if ctx.Err() != nil {
		return stage.Verdict{}, context.Cause(ctx)
	}
	if err != nil {
		return stage.Verdict{}, err
	}

	v.Check = c.Name
	v.Tree = change.Tree
	return Bound(v, safe), nil
}

// Bound cuts a verdict so that it fits in a journal and a prompt. Safe takes the secrets out of its text.
func Bound(v stage.Verdict, safe func(string) string) stage.Verdict {
	brief := func(s string) string { return text.Clip(safe(s), 1000) }
	v.Summary = brief(v.Summary)
	v.Output = text.Clip(safe(v.Output), 12<<10)
	v.Opening = text.Clip(safe(v.Opening), 2<<10)

	v.Findings = firstFew(v.Findings)
	for i := range v.Findings {
		f := &v.Findings[i]
		f.File = brief(f.File)
		f.Evidence = brief(f.Evidence)
		f.Fix = brief(f.Fix)
	}

	v.Criteria = firstFew(v.Criteria)
	for i := range v.Criteria {
		c := &v.Criteria[i]
		c.Criterion = brief(c.Criterion)
		c.Evidence = brief(c.Evidence)
		c.Test = brief(c.Test)
	}

	v.Questions = firstFew(v.Questions)
	for i, question := range v.Questions {
		v.Questions[i] = brief(question)
	}
	return v
}

// firstFew returns a copy, so that the check's own list stays as it was.
func firstFew[T any](items []T) []T {
	const most = 100
	return slices.Clone(items[:min(len(items), most)])
}
