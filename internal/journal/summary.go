package journal

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Summary is the header of last-run-summary.md, which covers the latest invocation.
// Its JSON is the `last_run` of status.
type Summary struct {
	Format         int           `yaml:"format" json:"-"`
	Status         *string       `yaml:"status" json:"status"`
	Iterations     *int          `yaml:"iterations" json:"iterations"`
	ElapsedMinutes *int          `yaml:"elapsed_minutes" json:"elapsed_minutes"`
	AgentDuration  *string       `yaml:"agent_duration" json:"agent_duration"`
	FilesChanged   *int          `yaml:"files_changed" json:"files_changed"`
	Insertions     *int          `yaml:"insertions" json:"insertions"`
	Deletions      *int          `yaml:"deletions" json:"deletions"`
	Timestamp      string        `yaml:"timestamp" json:"-"`
	Reason         *stage.Reason `yaml:"reason" json:"reason"`
	ExitCode       *int          `yaml:"exit_code" json:"exit_code"`
	Cost           *float64      `yaml:"cost_usd,omitempty" json:"-"`
}

// An Ending is what a summary is written from.
type Ending struct {
	// Stop's message must be safe to store.
	Stop    stage.Stop
	Totals  Totals
	Elapsed time.Duration
	// Latest holds the invocation's last few entries.
	Latest []stage.Entry
}

// WriteSummary replaces a run's summary.
func WriteSummary(path string, end Ending) error {
	t := end.Totals
	status := string(end.Stop.Reason)
	if end.Stop.Code == stage.ExitOK {
		status = string(stage.Completed)
	}

	summary := Summary{
		Format:         Format,
		Status:         &status,
		Iterations:     &t.Iterations,
		ElapsedMinutes: new(int(end.Elapsed / time.Minute)),
		AgentDuration:  new(fmt.Sprintf("%dm%ds", t.Seconds/60, t.Seconds%60)),
		FilesChanged:   &t.FilesChanged,
		Insertions:     &t.Insertions,
		Deletions:      &t.Deletions,
		Timestamp:      time.Now().Format(run.TimeLayout),
		Reason:         &end.Stop.Reason,
		ExitCode:       &end.Stop.Code,
		Cost:           t.Cost,
	}

	var body strings.Builder
	fmt.Fprintf(&body, "# Run summary\n\n%s\n\n%s.\n\n", text.Cell(end.Stop.Message), t)
	for _, e := range end.Latest {
		fmt.Fprintf(&body, "- %s\n", text.Cell(Headline(e)))
	}

	data, err := encode(summary, body.String())
	if err != nil {
		return fmt.Errorf("encoding the summary: %w", err)
	}
	return text.WriteFile(path, data)
}

// ReadSummary reads the header of a run's summary.
func ReadSummary(path string) (*Summary, error) {
	source, err := text.ReadFile(path, text.MaxFile)
	if err != nil {
		return nil, err
	}

	var summary Summary
	if _, err := text.DecodeHeader(source, &header{fields: &summary}); err != nil {
		return nil, err
	}
	if summary == (Summary{}) {
		return nil, errors.New("it has no header")
	}
	return &summary, nil
}
