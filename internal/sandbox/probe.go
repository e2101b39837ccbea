package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const probeBudget = 30 * time.Second

// probeScript tries to write outside, and then leaves word in the private folder that it ran.
const probeScript = `(: >"$1/written") 2>/dev/null
test ! -e "$2" || test -w "$2" || { echo "$2 is not writable inside it" >&2; exit 1; }
: >"$TMPDIR/probe"`

func (t tool) find() (string, error) {
	program, err := exec.LookPath(t.name)
	if err != nil {
		return "", stage.Stopf(stage.Usage, "--sandbox needs %s, which is not on PATH", t.name).Hintf("%s", t.install)
	}
	return resolve(program), nil
}

// prove runs a command in the sandbox, and looks from outside at what it managed to write.
func (b *Box) prove(ctx context.Context, tree string) error {
	outside, err := os.MkdirTemp("", filepath.Base(b.tempPrefix)+"probe-")
	if err != nil {
		return fmt.Errorf("making a folder to test the sandbox: %w", err)
	}
	defer func() { _ = os.RemoveAll(outside) }()

	output := &text.Buffer{Limit: 2000}
	probe := proc.Cmd{
		Args:   append(proc.Shell(probeScript), "sh", outside, tree),
		Dir:    "/",
		Stdout: output,
		Stderr: output,
		Budget: probeBudget,
	}
	result, err := proc.Run(ctx, b.wrap(probe, rulesFor(readOnly, outside)))
	if err != nil {
		return b.refusal(err.Error())
	}
	if result.Canceled {
		return context.Cause(ctx)
	}

	if _, err := os.Stat(filepath.Join(outside, "written")); err == nil {
		return b.refusal("a command inside it wrote a file outside")
	}
	if err := os.Remove(filepath.Join(b.temp, "probe")); err != nil {
		silence := fmt.Sprintf("%s exited with status %d, and ran nothing", b.program, result.Exit)
		return b.refusal(cmp.Or(strings.TrimSpace(output.String()), silence))
	}
	return nil
}

var namespaceWords = regexp.MustCompile(`(?i)[ug]id map|namespace|operation not permitted|make / slave`)

func (b *Box) refusal(cause string) error {
	cure := fmt.Sprintf("check that %s works here, or run loopty in a container instead", b.program)
	if namespaceWords.MatchString(cause) && b.tool.name == bubblewrap.name {
		cure = "this system denies bubblewrap its namespaces: on Ubuntu 24.04 and later give " + b.program +
			" an AppArmor profile that allows userns; inside a container, rely on the container and drop --sandbox"
	}
	return stage.Stopf(stage.Usage, "the sandbox does not work here: %s", text.Line(cause, 400)).Hintf("%s", cure)
}
