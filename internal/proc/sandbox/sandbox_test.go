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

	paths, variables := hiddenLogins(Policy{Logins: []Login{AWS}, Writable: []string{home + "/.config/gh", home}})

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

	got := Expand("$PNPM_HOME/store", "$CODEX_HOME/log", "$CARGO_HOME/git")
	if want := []string{home + "/.codex/log", "/elsewhere/git"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	t.Setenv("HOME", "")
	if got := Expand("$CODEX_HOME/log", "$HOME/"); got != nil {
		t.Errorf("without a home: %q", got)
	}
}

func TestCachesAreWhereTheToolsSayTheyAre(t *testing.T) {
	home := throwawayHome(t)
	t.Setenv("PATH", home+"/bin:"+os.Getenv("PATH"))
	for _, program := range []string{"npm", "uv"} {
		write(t, home+"/bin/"+program, "#!/bin/sh\n")
	}
	write(t, home+"/bin/go", "#!/bin/sh\nif [ $2 = GOPATH ]; then echo /first:/second; else echo off; echo /modules; fi\n")

	got := caches(t.Context())

	for _, want := range []string{"/modules/", "/first/pkg/", home + "/.local/share/uv/"} {
		if !slices.Contains(got, want) || slices.Contains(got, "off/") {
			t.Errorf("want %s among %q", want, got)
		}
	}
}

func TestPnpmIsHeldToItsStoreUnlessTheProjectNamesOne(t *testing.T) {
	home := throwawayHome(t)
	t.Setenv("PATH", home+"/bin:"+os.Getenv("PATH"))
	write(t, home+"/bin/pnpm", "#!/bin/sh\necho $HOME/store/v11\n")
	write(t, home+"/own/pnpm-workspace.yaml", "storeDir: .store\n")

	for tree, want := range map[string][]string{"new/tree": {"pnpm_config_store_dir=" + home + "/store"}, "own": nil} {
		folders, env := pnpmStore(t.Context(), filepath.Join(home, tree))
		if !slices.Equal(folders, []string{home + "/store/"}) || !slices.Equal(env, want) {
			t.Errorf("%s: got %q and %q", tree, folders, env)
		}
	}
}

func TestSeatbeltProfileQuotesPathsInOrder(t *testing.T) {
	t.Setenv("TMPDIR", "/scratch")
	rules := []rule{{`/my "tree"`, writable}, {"/git", indexOnly}, {"/git/loopty", readOnly}, {"/keys", hidden}}

	c := (&Box{program: "sandbox-exec"}).inSeatbelt(rules, proc.Cmd{Args: []string{"make"}})

	want := seatbeltStart + seatbeltNoForgeLogin + `(allow file-read* file-write* (subpath "/scratch"))
(allow file-read* file-write* (subpath "/my \"tree\""))
(deny file-write* (subpath "/git"))
(allow file-write* (literal "/git/index") (literal "/git/index.lock"))
(deny file-write* (subpath "/git/loopty"))
(deny file-read* file-write* (subpath "/keys"))
(deny network-outbound (subpath "/keys"))
`
	if !slices.Equal(c.Args, []string{"sandbox-exec", "-p", want, "make"}) {
		t.Errorf("got %s", c.Args)
	}
}
