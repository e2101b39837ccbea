package journal

import "loopty/internal/stage"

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
