package proof

import (
	"testing"
)

func TestIsTest(t *testing.T) {
	s := Suite{Globs: []string{"*.chk", "./qa/", "tools/*.sh"}}
	for file, want := range map[string]bool{
		"a_test.go": true, "web/jest.config.js": true, "x/y.chk": true, "qa/deep/a.txt": true, "tools/a.sh": true,
		"a.go": false, "tests/__pycache__/a.pyc": false, "x/tools/a.sh": false,
	} {
		if s.IsTest(file) != want {
			t.Errorf("IsTest(%q) is not %v", file, want)
		}
	}
}
