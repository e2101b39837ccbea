package testrun

import (
	"context"
	"os/exec"
	"testing"

	"loopty/internal/stage"
)

// shell is the one tool that Run needs.
type shell struct{ stage.Tools }

func (shell) Shell(ctx context.Context, c stage.Command) (stage.Output, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", c.Line)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), c.Env...)
	out, _ := cmd.CombinedOutput()

	_, err := c.Stream.Write(out)
	return stage.Output{Exit: cmd.ProcessState.ExitCode(), Text: string(out), Stdout: string(out)}, err
}

func TestWhatDecidesAPass(t *testing.T) {
	const report = `'<testsuite><testcase name="a"><failure/></testcase></testsuite>'`

	for line, want := range map[string]bool{
		`printf '%s\n' 'not ok 1 quoted' 'ok 1 real'`:        true,
		`printf 'not ok 1 real\n' | cat`:                     false,
		`echo 'not ok 1 real' && false || true`:              false,
		`printf '  ● odd\nTests: 1 passed, 1 total\n' | cat`: true,
		`echo 'ok 1 real' && false`:                          false,
		"echo " + report:                                     false,
		"echo " + report + " >r.xml":                         false,
	} {
		r, err := Run(t.Context(), shell{}, stage.Command{Line: line, Dir: t.TempDir()})
		if err != nil || !r.Known || r.Passes() != want {
			t.Errorf("%s: got %+v, %v", line, r, err)
		}
	}
}

func TestAFailureHasOneNameInEveryCheckout(t *testing.T) {
	r, err := Run(t.Context(), shell{}, stage.Command{Line: `echo "not ok 1 $PWD/a.test.js" && false`, Dir: t.TempDir()})
	if err != nil || len(r.Failures) != 1 || r.Failures[0].Name != "a.test.js" {
		t.Errorf("got %+v, %v", r, err)
	}
}
