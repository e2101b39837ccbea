package text

import "testing"

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		glob, file string
		want       bool
	}{
		{"tests", "a/tests/b.py", true},
		{"tests/", "tests/b.py", true},
		{"./tests/**", "tests/a/b", true},
		{"*.lock", "a/b.lock", true},
		{"/go.mod", "go.mod", true},
		{"/go.mod", "a/go.mod", false},
		{"a/*.go", "b/a/c.go", false},
		{"tests", "tests2/a", false},
		{"**/*_test.go", "a_test.go", true},
		{"*.{yml,yaml}", ".github/ci.yml", true},
	} {
		if MatchesAny([]string{c.glob}, c.file) != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.glob, c.file, !c.want)
		}
	}
}
