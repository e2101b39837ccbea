package results

import (
	"context"
	"errors"
	"io"
	"math"
	"regexp"
	"time"

	"loopty/internal/text"
)

var (
	errWatches = errors.New("the command watches for changes")
	// saysItWatches matches what Jest, Vitest, Mocha, tsc, nodemon and their like print when they start to wait.
	saysItWatches = regexp.MustCompile(`(?i)(watching|waiting) for (file )?changes|watch usage|\bq to quit`)
)

// silenceOfAWatcher tells a command that waits from a test that only prints such words.
const silenceOfAWatcher = 3 * time.Second

// endWhenWatching returns a context that ends once a command has said that it watches, and then falls silent.
// The command's output must go to the returned writer, which passes it on.
func endWhenWatching(parent context.Context, output io.Writer) (ctx context.Context, stream io.Writer, stop func()) {
	const never = time.Duration(math.MaxInt64)

	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(never, func() { cancel(errWatches) })

	// A few lines of help may follow the announcement.
	linesLeft := 0
	lines := &text.Lines{Limit: 4 << 10, Each: func(line []byte) {
		linesLeft--
		if saysItWatches.Match(line) {
			linesLeft = 10
		}

		if linesLeft > 0 {
			timer.Reset(silenceOfAWatcher)
		} else {
			timer.Reset(never)
		}
	}}

	return ctx, io.MultiWriter(output, lines), func() {
		timer.Stop()
		cancel(nil)
	}
}
