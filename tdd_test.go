package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// tddSandbox holds the project and the scripted agent of testdata/tdd.
func tddSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	testdata, _ := filepath.Abs("testdata")
	s.env = append(s.env, "TESTDATA="+testdata, "SLICES=1", "LOOPTY_AGENT="+filepath.Join(testdata, "tdd", "agent.sh"))
	s.sh(`cp -R "$TESTDATA/tdd/project/." . && git add -A && git commit -qm Project`)
	return s
}

// Every agent call, command and commit hook is a step, at the end of which loopty can be killed.
func TestTDDKilledAtEachStep(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, killAt int) (branch string, steps int) {
		s := tddSandbox(t)
		s.write("../bin/step", fmt.Sprintf(`#!/bin/sh
echo step >>"$HOME/steps"
[ "$(grep -c . "$HOME/steps")" = %d ] || exit 0
until [ -s "$HOME/pid" ]; do sleep 0.1; done
kill -9 "$(cat "$HOME/pid")"
`, killAt))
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
			p.exits(-1)
		}
		s.loopty(0, args...)
		return s.sh(`git branch --list 'loop/*' | grep -c . && git log --format='%s %T' --branches ^main`), strings.Count(s.read("../steps"), "\n")
	}
	want, steps := run(t, 0)
	mustContain(t, want, "1\nAnswer the review of: Add times1 ", "\nAdd times1 ")
	for step := 1; step <= steps; step++ {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			t.Parallel()
			if got, _ := run(t, step); got != want {
				t.Errorf("the branch is\n%s\nwant\n%s", got, want)
			}
		})
	}
}
