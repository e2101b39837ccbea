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

// probeScript tries to write to the folder $1, which is outside. It then does what honest work needs: it writes to
// the tree $2, and to the temporary folder in the ways that do not all go by TMPDIR. Its last word says that it ran.
const probeScript = `(: >"$1/written") 2>/dev/null
lacks() { echo "$1 inside it"; exit 1; }
test ! -e "$2" || test -w "$2" || lacks "$2 is not writable"

for shell in sh "$(command -v zsh)"; do
	test -z "$shell" || "$shell" -fc 'cat <<END
END' || lacks "here-documents fail in $shell"
done

dir=$(mktemp -d) || lacks "mktemp -d fails"
if perl -MSocket -e 1 2>/dev/null; then
	perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); bind(S, pack_sockaddr_un(shift))' "$dir/socket"
	test -S "$dir/socket" || lacks "no socket can be made"
fi
rm -r "$dir"
echo ` + probeWord

const probeWord = "the probe has run"

func (t tool) find() (string, error) {
	program, err := exec.LookPath(t.name)
	if err != nil {
		return "", stage.Stopf(stage.Usage, "the sandbox needs %s, which is not on PATH", t.name).Hintf("%s", t.install)
	}
	return resolve(program), nil
}

// prove runs a command in the sandbox, and looks from outside at what it managed to write.
func (b *Box) prove(ctx context.Context) error {
	outside, err := os.MkdirTemp("", filepath.Base(b.tempPrefix)+"probe-")
	if err != nil {
		return fmt.Errorf("making a folder to test the sandbox: %w", err)
	}
	defer func() { _ = os.RemoveAll(outside) }()

	output := &text.Buffer{Limit: 2000}
	probe := proc.Cmd{
		Args:   append(proc.Shell(probeScript), "sh", outside, b.policy.Tree),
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
	if !strings.Contains(output.String(), probeWord) {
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
			" an AppArmor profile that allows userns; inside a container, rely on the container"
	}
	return stage.Stopf(stage.Usage, "the sandbox does not work here: %s", text.Line(cause, 400)).Hintf("%s", cure)
}
