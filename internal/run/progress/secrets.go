package progress

import (
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

// Secrets keeps the values of new .env files out of all that is stored or sent.
type Secrets struct{}

// Learn takes the values of a change's .env files, for good.
func (s *Secrets) Learn(change stage.Change, allowed ...string) error {
	return secret.NoteChange(change, allowed)
}

// Safe takes out control codes, secrets and the space at either end.
func (s *Secrets) Safe(words string) string { return strings.TrimSpace(ui.Safe(words)) }
