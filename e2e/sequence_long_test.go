//go:build long

package e2e

import "testing"

// TestLongSequences goes on from the seed at which TestSequences ends.
func TestLongSequences(t *testing.T) {
	t.Parallel()
	playSequences(t, 25, 200)
}
