package command

import (
	"context"

	"loopty/internal/cli"
	"loopty/internal/run"
)

type reportSettings struct {
	Format string `flag:"format" default:"text" oneof:"text|markdown|json|html" file:"no" help:"text is Markdown"`
}

// Report writes up a run.
func Report() cli.Command {
	s := new(reportSettings)
	c := cli.Command{Name: "report", Summary: "write up a run, for a pull request or as a web page", Settings: []any{s}}
	return onRun(c, func(_ context.Context, in *cli.Invocation, r run.Run) error {
		return writeReport(in, r, s.Format)
	})
}

func writeReport(in *cli.Invocation, r run.Run, format string) error {
	in.GuardSecrets() // An older loopty may have written the journals.
	status, err := readStatus(in, r)
	if err != nil {
		return err
	}
	story := status.Report()

	switch format {
	case "json":
		return in.UI.JSON(story)
	case "html":
		page, err := story.HTML()
		if err != nil {
			return err
		}
		in.UI.Result(page)
	default:
		in.UI.Result(story.Markdown())
	}
	return nil
}
