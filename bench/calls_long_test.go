//go:build long

package main

import (
	"path/filepath"
	"testing"
)

// The count of calls is the one figure that does not depend on the machine, so a test can hold it.
func TestLongNoAgentCallIsWasted(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "loopty")
	build("..", ".", binary)
	b := newBench(t.TempDir(), binary)

	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			result := s.play(b)
			if result.missed != "" {
				t.Errorf("the run missed its end, with %s", result.missed)
			}
			if result.calls != s.least {
				t.Errorf("%d calls, want %d", result.calls, s.least)
			}
		})
	}
}
