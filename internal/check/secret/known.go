package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// A spelling is one way in which a known value may be written.
type spelling struct {
	text  string
	value string
	// origin names the variable that holds the value.
	origin string
	// own is set for the user's secrets. The others were only seen on the way, and do not make a change fail.
	own bool
}

// known holds the values that were learnt. It belongs to the process, so that no writer can be built without it.
var known struct {
	sync.Mutex
	// spellings is longest first, since one may hold another. It is replaced, and never changed in place.
	spellings []spelling
	// tracked says which of them the repository holds already.
	tracked *tracked
	// private names the user's private files, by blob.
	private map[string]string
}

func current() ([]spelling, *tracked) {
	known.Lock()
	defer known.Unlock()
	return known.spellings, known.tracked
}

// remember adds secrets to those that are known, for good.
func remember(secrets []variable, own bool) {
	known.Lock()
	defer known.Unlock()

	all := slices.Clone(known.spellings)
	for _, v := range secrets {
		origin := v.name
		if v.file != "" {
			origin += " in " + v.file
		}

		for _, text := range spellingsOf(v.value) {
			isKnown := func(s spelling) bool { return s.text == text && (s.own || !own) }
			if !slices.ContainsFunc(all, isKnown) {
				all = append(all, spelling{text: text, value: v.value, origin: origin, own: own})
			}
		}
	}

	slices.SortStableFunc(all, func(a, b spelling) int { return len(b.text) - len(a.text) })
	known.spellings = all
}

// spellingsOf returns a value as it is, and as it stands in a URL, in JSON and in base64.
func spellingsOf(value string) []string {
	byGo, _ := json.Marshal(value) // It escapes <, > and &, which other encoders do not.
	byOthers := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	spellings := []string{value, url.QueryEscape(value), string(byGo[1 : len(byGo)-1]), byOthers}

	// The end of the base64 depends on what follows the value, such as the newline of echo.
	if whole := len(value) / 3 * 3; whole >= 12 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(value[:whole])))
	}
	return spellings
}

// ownIn returns the first of the user's secrets that stands in s and is not tracked.
func ownIn(s string, t *tracked) (spelling, bool) {
	spellings, _ := current()
	for _, candidate := range spellings {
		if candidate.own && strings.Contains(s, candidate.text) && !t.holds(candidate) {
			return candidate, true
		}
	}
	return spelling{}, false
}

// kind is what a finding calls the secret.
func (s spelling) kind() string { return "the secret value of " + s.origin }

// Hide replaces the user's own secrets in s, and leaves all else as it is. It is the part of Redact that is safe
// for a text that an agent or a parser must still understand.
func Hide(s string) string { return replaceKnown(s, true) }

func replaceKnown(s string, ownOnly bool) string {
	spellings, tracked := current()
	for _, candidate := range spellings {
		if (candidate.own || !ownOnly) && strings.Contains(s, candidate.text) && !tracked.holds(candidate) {
			s = strings.ReplaceAll(s, candidate.text, redacted)
		}
	}
	return s
}
