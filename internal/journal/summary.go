package journal

import (
	"errors"
	"fmt"
	"math"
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
	if _, err := text.DecodeHeader(source, headerInto(&summary)); err != nil {
		return nil, err
	}
	if summary == (Summary{}) {
		return nil, errors.New("it has no header")
	}
	return &summary, nil
}

// Totals adds entries up. Its JSON is the `cumulative` of status.
type Totals struct {
	Iterations int `json:"-"`
	Kept       int `json:"-"`
	Size
	Seconds int      `json:"duration_seconds"`
	Cost    *float64 `json:"cost_usd"`

	// reviews counts the entries among Iterations in which no agent worked on the files.
	reviews int
	// carried is the part of the size that is still waiting for a commit.
	carried Size
}

// A Size counts files and lines as `git diff --stat` does.
type Size struct {
	FilesChanged int `json:"files_changed"`
	Insertions   int `json:"insertions"`
	Deletions    int `json:"deletions"`
}

func (s *Size) add(other Size, sign int) {
	s.FilesChanged += sign * other.FilesChanged
	s.Insertions += sign * other.Insertions
	s.Deletions += sign * other.Deletions
}

// String writes a size, such as "5 files +42 -10".
func (s Size) String() string {
	return fmt.Sprintf("%s +%d -%d", text.Count(s.FilesChanged, "file"), s.Insertions, s.Deletions)
}

// SizeOf returns the size of an entry's change, or zero if that is unknown.
func SizeOf(e stage.Entry) Size {
	return Size{text.OrZero(e.FilesChanged), text.OrZero(e.Insertions), text.OrZero(e.Deletions)}
}

// Add takes entries oldest first.
func (t *Totals) Add(e stage.Entry) {
	t.Iterations++
	if e.Role == stage.Review {
		t.reviews++
	}
	if e.Landed() {
		t.Kept++
	}
	t.Seconds += text.OrZero(e.Seconds)
	t.Cost = AddCost(t.Cost, e.Cost)

	t.add(SizeOf(e), +1)

	if !e.CarriedIn {
		t.carried = Size{}
	}
	switch e.Outcome {
	case stage.Carried:
		t.carried.add(SizeOf(e), +1)
	case stage.Kept, stage.Undone:
		// The commit's size includes the carried work, which must not count twice.
		t.add(t.carried, -1)
		t.carried = Size{}
	}
}

func (t Totals) String() string {
	s := fmt.Sprintf("%s, %d kept, %s", t.Rounds(), t.Kept, t.Size)
	if t.Cost != nil {
		s += ", " + text.Dollars(*t.Cost)
	}
	return s
}

// Rounds counts the iterations and the reviews apart.
func (t Totals) Rounds() string {
	rounds := text.Count(t.Iterations-t.reviews, "iteration")
	if t.reviews > 0 {
		rounds += " and " + text.Count(t.reviews, "review")
	}
	return rounds
}

// AddCost adds two costs, of which either may be unknown, to the billionth of a dollar.
func AddCost(a, b *float64) *float64 {
	if a == nil && b == nil {
		return nil
	}
	return new(math.Round((text.OrZero(a)+text.OrZero(b))*1e9) / 1e9)
}

// A Digest is an entry as scripts see it, in status and in events. A value that is unknown is null.
type Digest struct {
	Iteration    int            `json:"iteration"`
	Timestamp    string         `json:"timestamp"`
	Status       stage.Status   `json:"status"`
	FilesChanged *int           `json:"files_changed"`
	Insertions   *int           `json:"insertions"`
	Deletions    *int           `json:"deletions"`
	Seconds      *int           `json:"duration_seconds"`
	Summary      string         `json:"summary"`
	Subject      *string        `json:"subject"`
	Outcome      *stage.Outcome `json:"outcome"`
	Commit       *string        `json:"commit"`
	Ref          *string        `json:"ref"`
	Cost         *float64       `json:"cost_usd"`
	Metric       *float64       `json:"metric"`
	Warnings     []string       `json:"warnings"`
	ForTheUser   []string       `json:"for_the_user,omitempty"`
	StandIn      string         `json:"stand_in,omitempty"`
}

// DigestOf returns what scripts see of an entry.
func DigestOf(e stage.Entry) Digest {
	return Digest{
		Iteration:    e.Iteration,
		Timestamp:    e.Timestamp,
		Status:       e.Status,
		FilesChanged: e.FilesChanged,
		Insertions:   e.Insertions,
		Deletions:    e.Deletions,
		Seconds:      e.Seconds,
		Summary:      SummaryOf(e),
		Subject:      Known(e.Subject),
		Outcome:      Known(e.Outcome),
		Commit:       Known(e.Commit),
		Ref:          Known(e.Ref),
		Cost:         e.Cost,
		Metric:       e.Metric,
		Warnings:     append([]string{}, e.Warnings...),
		ForTheUser:   NotesIn(e),
		StandIn:      e.StandIn,
	}
}

// Known returns nil for the empty string, which JSON shows as null.
func Known[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}
