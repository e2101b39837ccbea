package slug

import "testing"

func check(t *testing.T, title, want string) {
	t.Helper()
	if got := Make(title); got != want {
		t.Errorf("Make(%q) = %q, want %q", title, got, want)
	}
}

func TestLowerCase(t *testing.T) { check(t, "Go", "go") }
