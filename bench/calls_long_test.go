//go:build long

package main

import (
	"path/filepath"
	"testing"
)

// Counts do not depend on the machine, so tests can hold them.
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

func TestLongEverydayJobsCostNoMore(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "loopty")
	build("..", ".", binary)
	b := newBench(t.TempDir(), binary)

	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			spent, err := w.play(b)
			if err != nil {
				t.Fatal(err)
			}

			want := w.least
			want.testRuns += w.spare
			if spent != want {
				t.Errorf("it costs %+v, want %+v", spent, want)
			}
		})
	}
}
