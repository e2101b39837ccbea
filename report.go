package main

import (
	"cmp"
	"context"
	"fmt"

	"loopty/internal/report"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type reportSettings struct {
	Format string `flag:"format" default:"text" oneof:"text|markdown|json|html" file:"no" help:"text is Markdown; html is one page with charts"`
}

func reportCommand() command {
	s := new(reportSettings)
	return viewCommand("report", "", "write up a run, for a pull request or as a web page", func(_ context.Context, in *invocation, r run) error {
		status, entries, err := in.readStatus(r)
		if err != nil {
			return err
		}
		for i, e := range entries {
			entries[i].Subject = cmp.Or(e.Subject, text.FirstLine(summaryOf(e)))
		}
		story := report.New(r.name, *cmp.Or(status.Goal, new("")), status.shortfall(), entries)
		switch s.Format {
		case "json":
			return in.ui.JSON(story)
		case "html":
			page, err := story.HTML()
			in.ui.Result(page)
			return err
		}
		in.ui.Result(story.Markdown())
		return nil
	}, s)
}

// shortfall says why a run is not simply finished, or returns "" if it is.
func (s status) shortfall() string {
	switch last := s.LastRun; {
	case s.Running != nil:
		return fmt.Sprintf("The run is still going, at iteration %d.", s.Running.Iteration)
	case s.state.killed():
		return "The run was killed; the same command picks up its work."
	case last != nil && last.Reason != nil && last.ExitCode != nil && *last.ExitCode != stage.ExitOK:
		return fmt.Sprintf("The run ended with exit %d: %s", *last.ExitCode, cmp.Or(s.state.Message, string(*last.Reason)))
	}
	return ""
}
