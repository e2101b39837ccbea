package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"strings"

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
