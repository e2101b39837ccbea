package prompt

import "testing"

func TestSplitWrapup(t *testing.T) {
	const body = "## What was attempted\nx"
	for reply, want := range map[string]string{
		"Fix parser\n\n" + body:                          "Fix parser",
		"# `Fix parser`\n" + body:                        "Fix parser",
		"SUBJECT: Fix parser\n" + body:                   "Fix parser",
		"**Commit subject:** Fix parser\n" + body:        "Fix parser",
		"SUBJECT\nFix parser\n" + body:                   "Fix parser",
		"Here is the journal:\n---\nFix parser\n" + body: "Fix parser",
		"```markdown\nFix parser\n" + body + "\n```":     "Fix parser",
		"```\nFix parser\n```\n" + body:                  "Fix parser",
		"#123 fix parser\n" + body:                       "#123 fix parser",
		"Support ## headings\n" + body:                   "Support ## headings",
		"Subject lines are cut\n" + body:                 "Subject lines are cut",
		body:                                             "",
	} {
		if subject, rest := SplitWrapup(reply); subject != want || rest != body {
			t.Errorf("%q: got %q and %q", reply, subject, rest)
		}
	}
}
