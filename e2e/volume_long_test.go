//go:build long

package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// flood prints 500 MB in lines, and then a line of 70 MB on each of stderr and stdout.
const flood = `yes "a line of output" | head -c 500000000
head -c 70000000 /dev/zero | tr '\0' x >&2
head -c 70000000 /dev/zero | tr '\0' x
echo
`

func TestLongFloodOfOutputTakesBoundedMemoryAndDisk(t *testing.T) {
	t.Parallel()
	needLinux(t)
	s := newSandbox(t)
	const result = `{"type":"result","subtype":"success","result":"LOOPTY: DONE","total_cost_usd":1}`
	s.write("../bin/claude", "#!/bin/sh\n"+flood+"echo '"+result+"'")

	for _, agent := range []string{flood + "echo LOOPTY: DONE", "claude"} {
		// The check runs after the flood, and reads loopty's own high-water mark.
		out := s.loopty(0, "-n2", "--no-wrapup", "--agent", agent, "--verify", "grep VmHWM /proc/$PPID/status >../peak")
		mustContain(t, out, "the goal is met")

		var peak int
		if _, err := fmt.Sscanf(s.read("../peak"), "VmHWM: %d kB", &peak); err != nil {
			t.Fatal(err)
		}
		if peak > 64<<10 {
			t.Errorf("a peak of %d kB", peak)
		}
	}

	if large := s.sh("find .git/loopty -size +65536k"); large != "" {
		t.Errorf("logs over 64 MiB: %s", large)
	}
	mustContain(t, s.sh("tail -c 100 .git/loopty/runs/default/logs/*_000002*work.out"), "total_cost_usd")
}

// samplingAgent notes loopty's footprint in every 50th iteration, and then leaves a child.
const samplingAgent = `#!/bin/sh
echo "$LOOPTY_ITERATION" >n
[ $((LOOPTY_ITERATION % 50)) = 0 ] || exit 0
pid=$(cat .loopty/lock.d/pid)
memory=$(awk '/^RssAnon/ {print $2}' /proc/$pid/status)
files=$(ls /proc/$pid/fd | wc -l)
children=$(grep -l "^PPid:.$pid$" /proc/[0-9]*/status 2>/dev/null | wc -l)
echo "$memory $files $children" >>../samples
sleep 300 &
`

// A footprint is what a process holds.
type footprint struct {
	memory   int // in kB
	files    int // open descriptors
	children int // processes, ended or not
}

// lowestFootprint takes the least of each figure, which is not swayed by when the garbage collector last ran.
func lowestFootprint(t *testing.T, samples []string) footprint {
	t.Helper()

	lowest := footprint{math.MaxInt, math.MaxInt, math.MaxInt}
	for _, line := range samples {
		var sample footprint
		if _, err := fmt.Sscan(line, &sample.memory, &sample.files, &sample.children); err != nil {
			t.Fatal(err)
		}

		lowest.memory = min(lowest.memory, sample.memory)
		lowest.files = min(lowest.files, sample.files)
		lowest.children = min(lowest.children, sample.children)
	}

	return lowest
}

func TestLongThousandIterationsDoNotGrow(t *testing.T) {
	t.Parallel()
	needLinux(t)
	s := newSandbox(t)
	s.write("../bin/agent", samplingAgent)

	s.loopty(0, "-n1000", "-q", "--no-wrapup", "--agent", "agent")

	if iterations := s.status().Iterations; iterations != 1000 {
		t.Fatalf("%d iterations", iterations)
	}
	if left := s.processes(); len(left) > 0 {
		t.Errorf("left running: %v", left)
	}

	samples := strings.Split(strings.TrimSpace(s.read("../samples")), "\n")
	early := lowestFootprint(t, samples[1:6])
	late := lowestFootprint(t, samples[15:])
	if late.memory > early.memory+(3<<10) || late.files > early.files+1 || late.children > early.children {
		t.Errorf("the run grew from %+v to %+v", early, late)
	}
}
