// Command progress runs `go test` and shows how far it has come, since go test is silent until a package ends.
//
//	go run ./scripts/progress [ARGUMENT OF GO TEST...]
//
// It prints each package's result, each failure as it happens, and a count of the tests every few seconds.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"
)

// reportEvery is the shortest time between two counts.
const reportEvery = 5 * time.Second

func main() {
	log.SetFlags(0)

	if err := run(os.Args[1:]); err != nil {
		log.Fatalf("go test: %v", err)
	}
}

func run(args []string) error {
	cmd := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr

	events, err := cmd.StdoutPipe()
	if err != nil {
		return fmt.Errorf("making a pipe: %w", err)
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting: %w", err)
	}

	if err := show(os.Stdout, events); err != nil {
		_ = cmd.Process.Kill()
		return err
	}

	return cmd.Wait()
}

// An event is one line of `go test -json`.
type event struct {
	Action  string // such as output, pass or fail
	Package string // the import path
	Test    string // empty for the package itself
	Output  string // a line that was printed
}

// A display turns events into a few lines.
type display struct {
	out      io.Writer
	began    time.Time
	reported time.Time                      // when the last count was printed
	results  map[string]int                 // how many tests ended with each action
	held     map[string]map[string][]string // the output of unfinished tests, by package and test
}

// show follows a stream of events to its end.
func show(out io.Writer, events io.Reader) error {
	d := display{
		out:      out,
		began:    time.Now(),
		reported: time.Now(),
		results:  map[string]int{},
		held:     map[string]map[string][]string{},
	}

	decoder := json.NewDecoder(events)
	for {
		var e event

		err := decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			d.count("in all")
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading its events: %w", err)
		}

		if e.Test == "" {
			d.packageEvent(e)
		} else {
			d.testEvent(e)
		}
	}
}

func (d *display) packageEvent(e event) {
	isNoise := e.Output == "PASS\n" || strings.Contains(e.Output, "[no test")
	if !isNoise {
		d.print(e.Output)
	}

	// A panic or a timeout leaves tests without a result, and their output says why.
	if e.Action == "fail" {
		for _, lines := range d.held[e.Package] {
			d.print(lines...)
		}
	}
}

func (d *display) testEvent(e event) {
	if d.held[e.Package] == nil {
		d.held[e.Package] = map[string][]string{}
	}
	held := d.held[e.Package]

	switch e.Action {
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			held[e.Test] = append(held[e.Test], e.Output)
		}

	case "pass", "skip", "fail":
		if e.Action == "fail" {
			d.print(held[e.Test]...)
		}
		delete(held, e.Test)

		d.results[e.Action]++
		if time.Since(d.reported) >= reportEvery {
			d.count("up to " + e.Test)
		}
	}
}

func (d *display) count(extent string) {
	d.reported = time.Now()
	elapsed := time.Since(d.began).Round(time.Second)

	d.print(fmt.Sprintf("%-7v %d passed, %d failed, %d skipped, %s\n",
		elapsed, d.results["pass"], d.results["fail"], d.results["skip"], extent))
}

func (d *display) print(lines ...string) {
	_, _ = io.WriteString(d.out, strings.Join(lines, ""))
}
