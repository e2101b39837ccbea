package keep

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/internal/run"
)

// A checkout holds the user's notes, an empty file, a link, a huge file and an ignored folder.
type checkout struct {
	t        *testing.T
	root     string
	run      run.Run
	ledger   *Ledger
	warnings []string
}

func newCheckout(t *testing.T) *checkout {
	t.Parallel()
	c := &checkout{t: t, root: t.TempDir(), run: run.Run{StateDir: t.TempDir()}}
	c.run.RecordDir = filepath.Join(c.root, ".loopty")
	c.sh(`printf 'first line\nsecond line\nthird line\n' >notes; : >empty; ln -s notes link
		dd if=/dev/zero of=huge bs=1 count=1 seek=11000000 2>/dev/null; mkdir -p deps/x; echo key >deps/x/key`)

	c.ledger = Open(c.run, c.root, c.warn)
	unsafe, err := c.ledger.Claim([]string{"notes", "empty", "link", "huge"}, []string{"deps/"})
	if err != nil || len(unsafe) > 0 {
		t.Fatal(unsafe, err)
	}
	return c
}

func (c *checkout) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *checkout) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *checkout) sh(script string) string {
	c.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = c.root

	out, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// kill replaces the ledger with what is on the disk.
func (c *checkout) kill() {
	c.ledger = Open(c.run, c.root, c.warn)
	if !c.ledger.Whole {
		c.t.Fatal("the ledger is not on the disk")
	}
}

var lossWarning = regexp.MustCompile(`^it (?:deleted your (.+?))?(?:, and )?(?:changed your (.+?))?` +
	`(?:; there is no copy of (.+?))?(?:; to get back what was there: (.+))?$`)

type losses struct{ Uncopied, Command string }

// loses inspects the files, whose losses must be the deleted, overwritten and uncopied ones in want.
func (c *checkout) loses(want string) losses {
	c.t.Helper()
	c.warnings = nil
	c.must(c.ledger.Inspect("it"))

	said := make([]string, 5)
	for _, warning := range c.warnings {
		if parts := lossWarning.FindStringSubmatch(warning); parts != nil {
			said = parts
		}
	}
	if got := strings.ReplaceAll(fmt.Sprintf("[%s] [%s] [%s]", said[1], said[2], said[3]), ",", ""); got != want {
		c.t.Errorf("losses %s, want %s", got, want)
	}
	return losses{Uncopied: said[3], Command: said[4]}
}

func TestMovedFilesAreRecognizedAfterAKill(t *testing.T) {
	const nothing = "[] [] []"

	for name, want := range map[string]struct{ script, path, moves, losses string }{
		"renamed":            {"mv notes new", "new", "[notes to new]", nothing},
		"renamed and edited": {"mv notes new; echo more >>new", "new", "[notes to new]", "[] [new] []"},
		"copied and deleted": {"cp notes new; rm notes", "new", "[notes to new]", nothing},
		"rewritten":          {"sed s/first/1st/ notes >new; rm notes", "new", "[notes to new]", "[] [new] []"},
		"too large to copy":  {"mv huge new", "new", "[huge to new]", nothing},
		"large and copied":   {"cp huge new; rm huge", "new", "[huge to new]", nothing},
		"a link":             {"mv link new", "new", "[link to new]", nothing},
		"a whole folder":     {"mv deps lib", "lib/x/key", "[deps/ to lib/]", nothing},
		"out of a folder":    {"mv deps/x/key new", "new", "[ignored file to new]", nothing},
		"only copied":        {"cp notes new", "new", "[]", nothing},
		"another file":       {"rm notes; sleep 0.05; echo 'first line' >new", "new", "[]", "[notes] [] []"},
		"another empty file": {"rm empty; sleep 0.05; : >new", "new", "[]", "[empty] [] []"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.sh(want.script)
			c.kill()

			moves, err := c.ledger.Recognize([]string{want.path}, nil)
			if err != nil || fmt.Sprint(c.ledger.moves) != want.moves {
				t.Fatalf("moves %v (%v), want %s", c.ledger.moves, err, want.moves)
			}

			c.kill()
			if len(moves) > 0 && !slices.Contains(c.ledger.Paths(), moves[0]) {
				t.Errorf("the move is not on the disk: %v", c.ledger.Paths())
			}
			c.loses(want.losses)
		})
	}
}

func TestLostFilesComeBackByTheCommand(t *testing.T) {
	c := newCheckout(t)
	before := c.sh("cat notes empty deps/x/key; readlink link; cksum huge")
	c.sh("rm -r link empty huge deps; echo other >notes")

	losses := c.loses("[deps/x/key empty huge link] [notes] []")
	c.loses("[] [] []")
	c.must(c.ledger.Close())

	c.sh(losses.Command)
	if after := c.sh("cat notes empty deps/x/key; readlink link; cksum huge"); after != before {
		t.Errorf("got back %q", after)
	}

	c.must(c.ledger.Close())
	if left := c.sh("find " + c.run.LedgerDir() + " ! -type d ! -name ledger.json"); left != "" {
		t.Errorf("copies outlive their use: %s", left)
	}
}

func TestOnlyRealLossesAreReported(t *testing.T) {
	c := newCheckout(t)
	c.sh("cp notes same; mv same notes; echo new >deps/new")
	c.loses("[] [] []")

	c.sh("echo mine >notes")
	if err := c.ledger.Accept(); err != nil {
		t.Fatal(err)
	}

	c.sh("echo theirs >notes")
	c.sh(c.loses("[] [notes] []").Command)
	c.loses("[] [] []")
	if got := c.sh("cat notes"); got != "mine\n" {
		t.Errorf("got back %q", got)
	}
}

func TestCopiesArePrivateBoundedAndExpire(t *testing.T) {
	c := newCheckout(t)
	c.ledger.room = 5
	c.sh("echo 12 >small; echo 1234 >large")
	_, err := c.ledger.Claim([]string{"large", "small"}, nil)
	c.must(err)
	if files := c.ledger.files; !files["small"].isCopied() || !files["large"].isLinked() {
		t.Errorf("the copies are %q and %q", files["small"].Copy, files["large"].Copy)
	}

	c.sh("rm small")
	c.loses("[small] [] []")
	_ = filepath.Walk(c.run.LedgerDir(), func(path string, info fs.FileInfo, err error) error {
		isLink := strings.Contains(path, "link-") || strings.Contains(path, hardLinked)
		if err != nil || (info.Mode()&0o077 != 0 && !isLink) {
			t.Errorf("%s is not private (%v)", path, err)
		}
		return nil
	})

	batches, _ := filepath.Glob(filepath.Join(c.run.LedgerDir(), "lost", "*"))
	longAgo := time.Now().Add(-keepLost - time.Hour)
	if err := os.Chtimes(batches[0], longAgo, longAgo); err != nil {
		t.Fatal(err)
	}

	c.must(c.ledger.Close())
	if left := filesIn(c.run.LedgerDir()); len(left) != 1 {
		t.Errorf("more than the ledger is left: %v", left)
	}
}

func TestEmptiedLedgerIsNotAnEmptyOne(t *testing.T) {
	c := newCheckout(t)
	c.sh(": >" + filepath.Join(c.run.LedgerDir(), "ledger.json"))
	if Open(c.run, c.root, c.warn).Whole {
		t.Error("it was loaded")
	}
}

func TestWhatIsTooLargeToCopyOutlivesItsDeletion(t *testing.T) {
	for name, want := range map[string]struct{ script, losses string }{
		"a file, deleted":             {"rm huge", "[huge] [] []"},
		"a file, replaced":            {"echo new >x; mv x huge", "[] [huge] []"},
		"a file, written in place":    {"echo new >>huge", "[] [huge] [huge]"},
		"a folder's file, deleted":    {"rm deps/x/key", "[deps/x/key] [] []"},
		"a folder, made again":        {"rm -r deps; mkdir -p deps/x; echo new >deps/x/key", "[] [deps/x/key] []"},
		"a folder, made the same":     {"rm -r deps; mkdir -p deps/x; echo key >deps/x/key", "[] [] []"},
		"a folder that only has more": {"echo new >deps/new", "[] [] []"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			before := c.sh("cksum huge deps/x/key")
			c.sh(want.script)
			c.kill()

			losses := c.loses(want.losses)
			c.loses("[] [] []")
			c.must(c.ledger.Close())

			if after := c.sh(losses.Command + "\ncksum huge deps/x/key"); after != before && losses.Uncopied == "" {
				t.Errorf("got back %s", after)
			}
		})
	}
}

func TestALostFileStaysWhileAnotherOfItsSizeHasItsPlace(t *testing.T) {
	c := newCheckout(t)
	c.sh("rm huge; echo x | dd of=huge bs=1 count=1 seek=11000000 2>/dev/null; touch -t 202001010000 huge")
	c.loses("[] [huge] []")

	c.must(c.ledger.Close())
	if lost := filesIn(c.ledger.own("lost")); len(lost) != 1 {
		t.Errorf("lost/ holds %v", lost)
	}
}

func TestDependenciesAndBuildsGetNoLinks(t *testing.T) {
	c := newCheckout(t)
	c.sh(`mkdir -p node_modules dist env data/__pycache__ other
		touch node_modules/a dist/a env/pyvenv.cfg data/__pycache__/a data/mine other/.git other/a`)

	unsafe, err := c.ledger.Claim(nil, []string{"node_modules/", "dist/", "env/", "data/", "other/"})
	if err != nil || len(unsafe) > 0 {
		t.Fatal(unsafe, err)
	}

	c.sh("rm -r node_modules dist/a env/* data other/a")
	c.loses("[data/mine node_modules/] [] [node_modules/]")
}

func TestWhatTheUserDoesInAFolderIsAccepted(t *testing.T) {
	c := newCheckout(t)
	c.sh("rm deps/x/key; sleep 0.05; echo mine >deps/new")
	c.must(c.ledger.Accept())
	c.loses("[] [] []")

	c.sh("rm -r deps")
	c.loses("[deps/new] [] []")
}

func TestIgnoredBuildOutputIsNoLoss(t *testing.T) {
	c := newCheckout(t)
	c.sh("for f in tsconfig.build.tsbuildinfo .eslintcache .coverage .env; do echo old >$f; done")
	_, err := c.ledger.Claim(nil, []string{"tsconfig.build.tsbuildinfo", ".eslintcache", ".coverage", ".env"})
	c.must(err)

	c.sh("echo newer | tee tsconfig.build.tsbuildinfo .eslintcache .env; rm .coverage")
	c.loses("[] [.env] []")
}
