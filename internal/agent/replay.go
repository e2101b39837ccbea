package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"loopty/internal/text"
)

// Replay returns a function that takes the lines of one call's log, and writes what they say as a transcript.
// A line that is no event, such as a complaint on stderr, is written as it is.
func (a *Agent) Replay(to io.Writer) func(line string) {
	r := a.newRun(context.Background(), Call{})
	var told *Failure
	var said transcript
	midLine, ended := false, false
	return func(line string) {
		if a.cli.event == nil || line == "" || line[0] != '{' || !json.Valid([]byte(line)) {
			r.transcript.add("\n" + line + "\n")
		} else {
			r.readEvent([]byte(line))
		}
		if f := cmp.Or(r.failure, r.trouble); f != nil && f != told {
			told = f
			r.transcript.add(fmt.Sprintf("\n! %s\n", f.Message))
		}
		if r.done && !ended && len(r.transcript) == 0 && !strings.Contains(said.String(), text.LastLine(text.Clean(r.text.String()))) {
			r.transcript.add("\n" + r.text.String() + "\n") // A reply that was only in the result.
		}
		ended = r.done
		news := r.transcript
		said.add(string(news))
		if len(news) > 0 && news[0] == '\n' && !midLine {
			news = news[1:]
		}
		if r.transcript = nil; len(news) > 0 {
			midLine = news[len(news)-1] != '\n'
			_, _ = to.Write(news)
		}
	}
}
