package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Margin is a difference between two scores: in the metric's own unit, or as a share of the score to beat.
type Margin struct {
	// Amount is the number that the user gave.
	Amount float64
	// Percent is set if a percent sign followed it.
	Percent bool
}

// Of returns the margin in the metric's own unit.
func (m Margin) Of(score float64) float64 {
	if m.Percent {
		return math.Abs(score) * m.Amount / 100
	}
	return m.Amount
}

func (m Margin) String() string {
	amount := strconv.FormatFloat(m.Amount, 'f', -1, 64)
	if m.Percent {
		return amount + "%"
	}
	return amount
}

func parseMargin(word string) (Margin, error) {
	digits, percent := strings.CutSuffix(word, "%")

	amount, err := number(strings.TrimSpace(digits))
	if err != nil || strings.Contains(digits, "%") {
		return Margin{}, fmt.Errorf("%q is not a number of 0 or more, or a percentage, such as 2.5 or 5%%", word)
	}
	return Margin{Amount: amount, Percent: percent}, nil
}
