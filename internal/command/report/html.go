package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed page.html
var page string

// pageFields is what page.html can name.
type pageFields struct {
	// Story is the report itself.
	Story Report
	// Scores is nil for a run with no metric.
	Scores *chart
	// Costs is nil for a run of unknown cost.
	Costs *chart
}

// HTML is one page that loads nothing and runs no script.
func (r Report) HTML() (string, error) {
	helpers := template.FuncMap{"short": text.ShortCommit, "dollars": text.Dollars}
	parsed, err := template.New("page").Funcs(helpers).Parse(page)
	if err != nil {
		return "", fmt.Errorf("parsing the report's page: %w", err)
	}

	var html strings.Builder
	fields := pageFields{Story: r, Scores: scoreChart(r.rows, r.Metric), Costs: costChart(r.rows)}
	if err := parsed.Execute(&html, fields); err != nil {
		return "", fmt.Errorf("writing the report's page: %w", err)
	}
	return html.String(), nil
}

// The plot's edges, in a picture 880 wide.
const (
	plotLeft  = 70.0
	plotRight = 870.0
	plotTop   = 12.0
)

// A chart is drawn by page.html. Both charts put an iteration at the same place.
type chart struct {
	// Height is the picture's.
	Height float64
	// Bottom is the plot's lower edge.
	Bottom float64
	// XTicks label the iterations.
	XTicks []mark
	// YTicks label the values.
	YTicks []mark
	// Marks has a dot or a bar for each iteration that has a value.
	Marks []mark
	// Line is an SVG path that follows the branch's score.
	Line string
	// Size is a bar's width or a dot's radius.
	Size float64

	// low is the value at the plot's lower edge.
	low float64
	// high is the value at its upper edge.
	high float64
	// slot is the width that one iteration gets.
	slot float64
}

// A mark is a tick, a dot or a bar.
type mark struct {
	// X is its distance from the picture's left edge.
	X float64
	// Y is its distance from the top.
	Y float64
	// Height is a bar's.
	Height float64
	// Label is a tick's text, or what hovering shows.
	Label string
	// Kept is set for work that landed.
	Kept bool
}

func scoreChart(rows []Row, metric *Metric) *chart {
	if metric == nil {
		return nil
	}

	values := []float64{metric.Baseline}
	for _, row := range rows {
		for _, score := range []*float64{row.Metric, row.best} {
			if score != nil {
				values = append(values, *score)
			}
		}
	}

	c := newChart(280, rows, values, axisNumber)
	c.Size = tenths(min(5, max(2, c.slot/2)))

	c.Line = fmt.Sprintf("M%v %v", plotLeft, c.y(metric.Baseline))
	for i, row := range rows {
		if row.best != nil {
			c.Line += fmt.Sprintf("H%vV%v", c.x(i), c.y(*row.best))
		}
		if row.Metric != nil {
			c.Marks = append(c.Marks, markOf(row, c.x(i), c.y(*row.Metric), row.Score()))
		}
	}
	c.Line += fmt.Sprintf("H%v", plotRight)
	return c
}

func costChart(rows []Row) *chart {
	if !slices.ContainsFunc(rows, func(row Row) bool { return row.Cost != nil }) {
		return nil
	}

	values := []float64{0}
	for _, row := range rows {
		values = append(values, text.OrZero(row.Cost))
	}

	c := newChart(160, rows, values, text.Dollars)
	c.Size = max(0.5, tenths(min(36, c.slot*0.7)))

	for i, row := range rows {
		if row.Cost != nil {
			bar := markOf(row, tenths(c.x(i)-c.Size/2), c.y(*row.Cost), text.Dollars(*row.Cost))
			bar.Height = tenths(c.Bottom - bar.Y)
			c.Marks = append(c.Marks, bar)
		}
	}
	return c
}

// newChart makes axes that hold the rows and the values.
func newChart(height float64, rows []Row, values []float64, label func(float64) string) *chart {
	const (
		labelRoom   = 26
		tickSpacing = 55
		mostYTicks  = 12
		mostXTicks  = 20
	)

	low, high := slices.Min(values), slices.Max(values)
	isFlat := high-low <= math.Abs(high)*1e-12
	if isFlat {
		high = low + max(math.Abs(low)/10, 1)
	}

	gap := roundStep((high - low) / (height / tickSpacing))
	c := &chart{
		Height: height,
		Bottom: height - labelRoom,
		low:    math.Floor(low/gap) * gap,
		high:   math.Ceil(high/gap) * gap,
		slot:   (plotRight - plotLeft) / float64(len(rows)),
	}

	for i := 0.0; i < mostYTicks && c.low+i*gap < c.high+gap/2; i++ {
		// Rounding takes off the error that would print 0.3 as 0.30000000000000004.
		tick := significant(math.Round(c.low/gap+i)*gap, 13)
		c.YTicks = append(c.YTicks, mark{Y: c.y(tick), Label: label(tick)})
	}

	every := max(1, int(roundStep(float64(len(rows))/mostXTicks)))
	for i := every - 1; i < len(rows); i += every {
		c.XTicks = append(c.XTicks, mark{X: c.x(i), Label: strconv.Itoa(rows[i].Iteration)})
	}
	return c
}

// x places the row with that index.
func (c *chart) x(i int) float64 {
	return tenths(plotLeft + c.slot*(float64(i)+0.5))
}

// y places a value.
func (c *chart) y(v float64) float64 {
	return tenths(c.Bottom - (v-c.low)/(c.high-c.low)*(c.Bottom-plotTop))
}

func markOf(row Row, x, y float64, amount string) mark {
	label := fmt.Sprintf("Iteration %d, %s: %s\n%s", row.Iteration, row.Outcome, amount, row.Subject)
	return mark{X: x, Y: y, Kept: row.Outcome == stage.Kept, Label: label}
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }

// roundStep returns the least of 1, 2, 5, 10, 20... that is at least x.
func roundStep(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, times := range []float64{1, 2, 5} {
		if unit*times >= x {
			return unit * times
		}
	}
	return unit * 10
}

// axisNumber keeps an axis label within its margin.
func axisNumber(x float64) string {
	switch size := math.Abs(x); {
	case size >= 1e12:
		return fmt.Sprintf("%.6gT", x/1e12)
	case size >= 1e9:
		return fmt.Sprintf("%.6gG", x/1e9)
	case size >= 1e6:
		return fmt.Sprintf("%.6gM", x/1e6)
	}
	return fmt.Sprintf("%.7g", x)
}
