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

// HTML is one page that loads nothing and runs no script.
func (r Report) HTML() (string, error) {
	t, err := template.New("page").Funcs(template.FuncMap{"short": short, "dollars": text.Dollars}).Parse(page)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	err = t.Execute(&b, struct {
		Report
		Scores, Costs *chart
	}{r, r.scoreChart(), r.costChart()})
	return b.String(), err
}

// The plot's edges, in a picture 880 wide.
const (
	left, right = 70.0, 870.0
	top         = 12.0
)

// A chart is drawn by page.html. Both charts put an iteration at the same place.
type chart struct {
	Height, Bottom float64
	XTicks, YTicks []mark
	Marks          []mark
	// Line follows the branch's score. Size is a bar's width or a dot's radius.
	Line string
	Size float64

	low, high, slot float64
}

type mark struct {
	X, Y, Height float64
	Label        string
	Kept         bool
}

func round(x float64) float64 { return math.Round(x*10) / 10 }

func (c *chart) x(i int) float64 { return round(left + c.slot*(float64(i)+0.5)) }

func (c *chart) y(v float64) float64 {
	return round(c.Bottom - (v-c.low)/(c.high-c.low)*(c.Bottom-top))
}

// step returns the least of 1, 2, 5, 10, 20... that is at least x.
func step(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, times := range []float64{1, 2, 5} {
		if unit*times >= x {
			return unit * times
		}
	}
	return unit * 10
}

func (r Report) newChart(height float64, values []float64, label func(float64) string) *chart {
	low, high := slices.Min(values), slices.Max(values)
	if high-low <= math.Abs(high)*1e-12 {
		high = low + max(math.Abs(low)/10, 1)
	}
	gap := step((high - low) / (height / 55))
	c := &chart{Height: height, Bottom: height - 26, low: math.Floor(low/gap) * gap, high: math.Ceil(high/gap) * gap, slot: (right - left) / float64(len(r.rows))}
	for i := 0.0; i < 12 && c.low+i*gap < c.high+gap/2; i++ {
		exact, _ := strconv.ParseFloat(fmt.Sprintf("%.13g", math.Round(c.low/gap+i)*gap), 64)
		c.YTicks = append(c.YTicks, mark{Y: c.y(exact), Label: label(exact)})
	}
	every := max(1, int(step(float64(len(r.rows))/20)))
	for i := every - 1; i < len(r.rows); i += every {
		c.XTicks = append(c.XTicks, mark{X: c.x(i), Label: strconv.Itoa(r.rows[i].Iteration)})
	}
	return c
}

// brief keeps an axis label within its margin.
func brief(x float64) string {
	for i, suffix := range []string{"T", "G", "M"} {
		if unit := math.Pow(1000, float64(4-i)); math.Abs(x) >= unit {
			return fmt.Sprintf("%.6g%s", x/unit, suffix)
		}
	}
	return fmt.Sprintf("%.7g", x)
}

func (r Row) mark(x, y float64, amount string) mark {
	return mark{X: x, Y: y, Kept: r.Outcome == stage.Kept, Label: fmt.Sprintf("Iteration %d, %s: %s\n%s", r.Iteration, r.Outcome, amount, r.Subject)}
}

func (r Report) scoreChart() *chart {
	if r.Metric == nil {
		return nil
	}
	values := []float64{r.Metric.Baseline}
	for _, row := range r.rows {
		for _, v := range []*float64{row.Metric, row.best} {
			if v != nil {
				values = append(values, *v)
			}
		}
	}
	c := r.newChart(280, values, brief)
	c.Size, c.Line = round(min(5, max(2, c.slot/2))), fmt.Sprintf("M%v %v", left, c.y(r.Metric.Baseline))
	for i, row := range r.rows {
		if row.best != nil {
			c.Line += fmt.Sprintf("H%vV%v", c.x(i), c.y(*row.best))
		}
		if row.Metric != nil {
			c.Marks = append(c.Marks, row.mark(c.x(i), c.y(*row.Metric), row.Score()))
		}
	}
	c.Line += fmt.Sprintf("H%v", right)
	return c
}

func (r Report) costChart() *chart {
	if r.Cost == nil {
		return nil
	}
	values := []float64{0}
	for _, row := range r.rows {
		values = append(values, value(row.Cost))
	}
	c := r.newChart(160, values, text.Dollars)
	c.Size = max(0.5, round(min(36, c.slot*0.7)))
	for i, row := range r.rows {
		if row.Cost != nil {
			m := row.mark(round(c.x(i)-c.Size/2), c.y(*row.Cost), text.Dollars(*row.Cost))
			m.Height = round(c.Bottom - m.Y)
			c.Marks = append(c.Marks, m)
		}
	}
	return c
}
