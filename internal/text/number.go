package text

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The parts of a number as a program prints it.
const (
	// A number is not the end of a word, as in p99.
	wordStart = `(?:^|[^\w.])`
	// A time may have several parts, as in 1m30s.
	longTime = `(?:\d+[hm])+[\d.]+[ms]`
	// Thousands may be set apart by commas or underscores.
	wholePart = `(?:\d{1,3}(?:[,_]\d{3})+\b|\d+)`
	finite    = `[-+]?(?:` + wholePart + `(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?`
	notFinite = `[-+]?(?:nan|inf|infinity)\b`
	// Any letters may follow at once. After a space, only a unit of time or size counts.
	unitName = ` (?:[nuµm]?s|[KMGT]i?B|B)\b|\pL*`
)

// numberPattern captures a long time, or else a number and its unit. Most runs never need it compiled.
var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	plain := `(` + finite + `|` + notFinite + `)(` + unitName + `)`

	return regexp.MustCompile(`(?i)` + wordStart + `(?:(` + longTime + `)\b|` + plain + `)`)
})

// LastNumber returns the last number in s, and the letters that follow it.
// It is not ok if there is none, or if that one is NaN or infinite.
func LastNumber(s string) (x float64, unit string, ok bool) {
	// A progress bar rewrites its line with carriage returns, which must not join its numbers.
	printed := Clean(strings.ReplaceAll(s, "\r", "\n"))

	matches := numberPattern().FindAllStringSubmatch(printed, -1)
	if len(matches) == 0 {
		return 0, "", false
	}

	last := matches[len(matches)-1]
	duration, digits, letters := last[1], last[2], last[3]

	if duration != "" {
		d, err := time.ParseDuration(strings.ToLower(duration))

		return d.Seconds(), "s", err == nil
	}

	x, err := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(digits), 64)
	isFinite := err == nil && !math.IsNaN(x) && !math.IsInf(x, 0)

	return x, strings.TrimSpace(letters), isFinite
}

// TimeUnit returns a unit's length in nanoseconds, or 0 if it is no unit of time.
func TimeUnit(unit string) float64 {
	length, err := time.ParseDuration("1" + unit)
	if err != nil {
		return 0
	}

	return float64(length)
}

// Number writes a score without an exponent.
func Number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
