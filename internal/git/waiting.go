package git

import (
	"io"
	"sync"
)

// startWaiting starts a command whose input is not known yet, so that git starts up while another git works.
// That is most of a small command's time. Finish gives the input and waits for the end; only its first call counts.
func (r *Repo) startWaiting(stdout io.Writer, args ...string) (finish func(input string) error) {
	from, to := io.Pipe()

	var running sync.WaitGroup
	var failure error
	running.Go(func() {
		_, failure = r.execOnce(call{stream: from, stdout: stdout}, args)
		_ = from.Close()
	})

	return func(input string) error {
		_, _ = io.WriteString(to, input) // If git has ended already, its own error says more.
		_ = to.Close()
		running.Wait()

		if r.awaitLockIn(failure) {
			_, failure = r.execOnce(call{stdin: input, stdout: stdout}, args)
		}
		return failure
	}
}
