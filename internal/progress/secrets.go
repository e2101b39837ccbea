package progress

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

// Secrets holds the values of new .env files, to be kept out of all that is stored or sent.
type Secrets struct {
	// values is longest first, since one may hold another.
	values []string
}

// Learn takes the values of a change's .env files, for good: an agent may repeat one as it deletes the file.
// The files that match the allowed globs hold nothing to hide.
func (s *Secrets) Learn(change stage.Change, allowed ...string) error {
	values, err := check.EnvValues(change, allowed...)
	if err != nil {
		return fmt.Errorf("reading the change's .env files: %w", err)
	}

	s.values = append(s.values, values...)
	slices.Sort(s.values)
	s.values = slices.Compact(s.values)
	slices.SortStableFunc(s.values, func(a, b string) int { return len(b) - len(a) })
	return nil
}

// Redact takes out control codes, known kinds of secret and the learnt values.
func (s *Secrets) Redact(words string) string {
	for _, value := range s.values {
		words = strings.ReplaceAll(words, value, "[redacted]")
	}
	return ui.Safe(words)
}

// Safe is Redact without space at either end.
func (s *Secrets) Safe(words string) string { return strings.TrimSpace(s.Redact(words)) }
