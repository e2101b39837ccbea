//go:build long

package e2e

import "testing"

// A long test is named TestLong..., in a file with the build tag long. `./test.sh long` runs them.

// TestLongScripts runs the scripts that take more than a second or two.
func TestLongScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "long")
}
