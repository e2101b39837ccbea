//go:build long

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// killingStep counts its calls, and kills loopty at the one with a given number.
const killingStep = `#!/bin/sh
echo step >>"$HOME/steps"
[ "$(grep -c . "$HOME/steps")" = %d ] || exit 0
until [ -s "$HOME/pid" ]; do sleep 0.1; done
kill -9 "$(cat "$HOME/pid")"
`

// featureKilledAt builds a feature in which every agent call, command and commit hook is a step. If killAt is not 0,
// loopty is killed at the end of that step and started again. It returns the commits made and the steps taken.
func featureKilledAt(t *testing.T, killAt int) (commits string, steps int) {
	s := tddSandbox(t)
	s.write("../bin/step", fmt.Sprintf(killingStep, killAt))
	for _, role := range []string{"plan", "red", "green", "fix", "docs", "review"} {
		s.write("../agent/after-"+role, "step\n")
	}
	s.write("../agent/fix", "grep -q fixed lib.sh || echo '# fixed' >>lib.sh\n")
	s.write("../agent/review", "if asks 'Only slice' && ! grep -q fixed lib.sh; then reject; else review; fi\n")
	s.write(".git/hooks/pre-commit", "#!/bin/sh\nstep\n")
	s.write(".git/hooks/post-commit", "#!/bin/sh\nstep\n")

	args := []string{"feature", "Multiply", "--test", "step; sh run.sh", "--verify", "step"}
	if killAt > 0 {
		p := s.start(args...)
		s.write("../pid", strconv.Itoa(p.Process.Pid))
		p.exits(killedBySignal)
	}
	s.loopty(0, args...)

	commits = s.sh(`git branch --list 'loop/*' | grep -c . && git log --format='%s %T' --branches ^main`)
	return commits, strings.Count(s.read("../steps"), "\n")
}

func TestLongFeatureKilledAtEachStep(t *testing.T) {
	t.Parallel()
	want, steps := featureKilledAt(t, 0)
	mustContain(t, want, "1\nAnswer the review of: Add times1 ", "\nAdd times1 ")

	for step := 1; step <= steps; step++ {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			t.Parallel()
			if got, _ := featureKilledAt(t, step); got != want {
				t.Errorf("the branch is\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestLongSpecResumes(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		for _, call := range []string{"interview-1", "review-1", "work-2", "review-2"} {
			t.Run(signal.String()+" in "+call, func(t *testing.T) {
				t.Parallel()
				resumeSpec(t, signal, call)
			})
		}
	}
}
