// Package seeded runs property tests from a fixed seed, so that a failure always comes back.
package seeded

import (
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// Check tries a property on 150 inputs.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()

	random := rand.NewChaCha8([32]byte{})
	for range 150 {
		seed := make([]byte, 16<<10)
		_, _ = random.Read(seed)
		t.Run("", func(t *testing.T) { rapid.MakeFuzz(property)(t, seed) })
	}
}
