package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/script. $WORK is HOME, and files in $WORK/bin are executable and on PATH.
// Beyond testscript's own commands there are:
//
//	repo [DIR]            commit the files in DIR (default repo) as a new repository, and go there
//	exits CODE CMD ARGS   like exec, for one exit code
//	eventually SHELL      wait until a shell command succeeds
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "script")
}

// runScripts runs each script in a folder of testdata as a parallel subtest.
func runScripts(t *testing.T, folder string) {
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join("testdata", folder),
		UpdateScripts: os.Getenv("UPDATE") != "",
		Setup:         setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"repo":       scriptRepo,
			"exits":      scriptExits,
			"eventually": scriptEventually,
		},
	})
}

func setUpScript(e *testscript.Env) error {
	env, err := privateEnv(e.WorkDir)
	if err != nil {
		return err
	}
	e.Vars = append(e.Vars, env...)
	e.Setenv("TESTDATA", inSource("e2e/testdata"))

	// An archive cannot say that a file is executable.
	programs, err := filepath.Glob(filepath.Join(e.WorkDir, "bin", "*"))
	if err != nil {
		return err
	}
	for _, program := range programs {
		if err := os.Chmod(program, 0o755); err != nil {
			return err
		}
	}

	return nil
}

func scriptRepo(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) > 1 {
		ts.Fatalf("usage: repo [DIR]")
	}

	dir := ts.MkAbs("repo")
	if len(args) == 1 {
		dir = ts.MkAbs(args[0])
	}

	ts.Check(os.MkdirAll(dir, 0o777))
	ts.Check(ts.Chdir(dir))
	ts.Check(ts.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m 'Start'"))
}

func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE CMD [ARG...]")
	}

	code := exitCode(ts.Exec(args[1], args[2:]...))
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func scriptEventually(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: eventually SHELL")
	}

	quietly := "{ " + args[0] + "\n} >/dev/null 2>&1"
	if !waitFor(func() bool { return ts.Exec("sh", "-c", quietly) == nil }) {
		ts.Fatalf("never true: %s", args[0])
	}
}
