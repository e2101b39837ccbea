//go:build long

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

// countingClaude stands in for Claude Code, and changes one file in every iteration.
const countingClaude = `#!/bin/sh
[ "$LOOPTY_ROLE" = wrapup ] || echo "$LOOPTY_ITERATION" >n
printf '{"type":"result","subtype":"success","total_cost_usd":0.1,'
printf '"result":"Count\\n## What was attempted\\nCounting."}\n'
`

// shareGoCaches lets go build in the sandbox with what this machine has compiled and downloaded.
func shareGoCaches(s *sandbox) {
	s.t.Helper()

	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		path, err := exec.Command("go", "env", name).Output()
		if err != nil {
			s.t.Fatal(err)
		}
		s.env = append(s.env, name+"="+strings.TrimSpace(string(path)))
	}

	s.env = append(s.env, "GOPROXY=off", "TMPDIR="+s.home)
}

// The install compiles everything anew, with the flags of a release, which is why this test is a long one.
func TestLongReadmeCommandsInstallAndRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("go.mod", "module example\n\ngo 1.21\n")
	s.write("example.go", "package example\n")
	s.write("../bin/claude", countingClaude)
	s.sh("git rm -qr .loopty && git add -A && git commit -qm Go")
	shareGoCaches(s)
	blocks := captures(shellBlock, 1, readDoc(t, "README.md"))

	// The test command is the one running now.
	install := strings.Replace(blocks[1], "./test.sh", "test -x test.sh", 1)
	out := s.sh("set -e; cd '" + inSource(".") + "'\n" + install)
	mustContain(t, out, "No model is involved", "3 iterations, 3 kept", "loopty: done")

	out = s.sh("set -e; PATH=$HOME/.local/bin:$PATH; command -v loopty\n" + blocks[0])
	mustContain(t, out, ".local/bin/loopty", "go test ./... passed", "ran 5 iterations", "5 kept")
}
