package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// throwawayHome gives the test a home of its own, and no variable that leads to the real one.
func throwawayHome(t *testing.T) string {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "PATH" && name != "" {
			t.Setenv(name, "")
		}
	}

	home := resolve(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("XDG_RUNTIME_DIR", filepath.Join(home, "run"))
	return home
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestASandboxThatDoesNotConfineIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-ins take bubblewrap's arguments")
	}
	tests := []struct{ name, script, want string }{
		{"missing", "", "install bubblewrap"},
		{"denied its namespace", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "AppArmor"},
		{"runs nothing", "exit 0", "ran nothing"},
		{"confines nothing", `until [ "$1" = -- ]; do shift; done; shift; TMPDIR=$HOME exec "$@"`, "wrote a file outside"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			home := throwawayHome(t)
			t.Setenv("PATH", filepath.Join(home, "bin"))
			if test.script != "" {
				write(t, filepath.Join(home, "bin", "bwrap"), "#!/bin/sh\n"+test.script+"\n")
			}

			_, err := Open(t.Context(), Policy{Tree: home})

			stop, ok := errors.AsType[*stage.Stop](err)
			if !ok || stop.Code != stage.ExitNeedsPerson || !strings.Contains(stop.Message+stop.Hint, test.want) {
				t.Errorf("got %#v, want a refusal with %q", err, test.want)
			}
		})
	}
}

func TestTheLongestPathAndThenTheLaterRuleWins(t *testing.T) {
	home := throwawayHome(t)
	inner, linked := filepath.Join(home, "a", "b"), filepath.Join(home, "linked")
	write(t, inner, "")
	rules := slices.Concat(
		rulesFor(hidden, inner),
		rulesFor(readOnly, home),
		rulesFor(writable, home, linked, filepath.Join(home, "missing"), "relative"),
	)
	if err := os.Symlink(filepath.Dir(home), linked); err != nil {
		t.Fatal(err)
	}

	if got, want := inForce(rules), []rule{{home, writable}, {inner, hidden}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALoginStaysOnlyIfItIsNeededOrNamed(t *testing.T) {
	home := throwawayHome(t)

	paths, variables := hiddenLogins(Policy{Clouds: []Cloud{AWS}, Writable: []string{home + "/.config/gh", home}})

	all := slices.Concat(paths, variables)
	for what, want := range map[string]bool{
		home + "/.ssh": true, home + "/.azure": true, "SSH_AUTH_SOCK": true, "GITEA_TOKEN": true,
		home + "/.aws": false, "AWS_SECRET_ACCESS_KEY": false, home + "/.config/gh": false, "GH_TOKEN": false,
	} {
		if slices.Contains(all, what) != want {
			t.Errorf("%s: hidden is %v", what, !want)
		}
	}
}

func TestExpandLeavesOutWhatIsNotSet(t *testing.T) {
	home := throwawayHome(t)
	t.Setenv("CARGO_HOME", "/elsewhere")

	got := Expand("$PNPM_HOME/store", "$GOPATH/pkg", "$CARGO_HOME/git")
	if want := []string{home + "/go/pkg", "/elsewhere/git"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	t.Setenv("HOME", "")
	if got := Expand("$GOPATH/pkg", "$HOME/"); got != nil {
		t.Errorf("without a home: %q", got)
	}
}

func TestSeatbeltProfileQuotesPathsInOrder(t *testing.T) {
	rules := []rule{{`/my "tree"`, writable}, {`/my "tree"/.git`, readOnly}, {"/keys", hidden}}

	args, temp := seatbeltCommand(rules, "/private", proc.Cmd{})

	want := seatbeltStart + `(allow file-read* file-write* (subpath "/my \"tree\""))
(deny file-write* (subpath "/my \"tree\"/.git"))
(deny file-read* file-write* (subpath "/keys"))
(deny network-outbound (subpath "/keys"))
(allow file-read* file-write* (subpath "/private"))
`
	if !slices.Equal(args, []string{"-p", want}) || temp != "/private" {
		t.Errorf("got %s", args)
	}
}
