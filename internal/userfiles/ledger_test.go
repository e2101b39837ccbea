package userfiles

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A checkout holds the user's notes, an empty file, a link, a huge file and an ignored folder.
type checkout struct {
	t      *testing.T
	root   string
	dir    string
	ledger *Ledger
}

func newCheckout(t *testing.T) *checkout {
	t.Parallel()
	c := &checkout{t: t, root: t.TempDir(), dir: filepath.Join(t.TempDir(), "ledger")}
	c.sh(`printf 'first line\nsecond line\nthird line\n' >notes; : >empty; ln -s notes link
		dd if=/dev/zero of=huge bs=1 count=1 seek=11000000 2>/dev/null; mkdir -p deps/x; echo key >deps/x/key`)

	c.ledger = New(c.root, c.dir)
	uncopied, err := c.ledger.Claim([]string{"notes", "empty", "link", "huge"}, []string{"deps/"})
	if err != nil || !slices.Equal(uncopied, []string{"huge"}) {
		t.Fatal(uncopied, err)
	}
	return c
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
	c.ledger = New(c.root, c.dir)
	if !c.ledger.Load() {
		c.t.Fatal("the ledger is not on the disk")
	}
}

// loses inspects the files, whose losses must be the deleted, overwritten and uncopied ones in want.
func (c *checkout) loses(want string) Losses {
	c.t.Helper()
	var losses Losses
	err := c.ledger.Inspect(func(found Losses) { losses = found })
	if got := fmt.Sprint(losses.Deleted, losses.Overwritten, losses.Uncopied); err != nil || got != want {
		c.t.Errorf("losses %s (%v), want %s", got, err, want)
	}
	return losses
}

func TestMovedFilesAreRecognizedAfterAKill(t *testing.T) {
	const nothing = "[] [] []"

	for name, want := range map[string]struct{ script, path, moves, losses string }{
		"renamed":            {"mv notes new", "new", "[{notes new}]", nothing},
		"renamed and edited": {"mv notes new; echo more >>new", "new", "[{notes new}]", "[] [new] []"},
		"copied and deleted": {"cp notes new; rm notes", "new", "[{notes new}]", nothing},
		"rewritten":          {"sed s/first/1st/ notes >new; rm notes", "new", "[{notes new}]", "[] [new] []"},
		"too large to copy":  {"mv huge new", "new", "[{huge new}]", nothing},
		"a link":             {"mv link new", "new", "[{link new}]", nothing},
		"a whole folder":     {"mv deps lib", "lib/x/key", "[{deps/ lib/}]", nothing},
		"out of a folder":    {"mv deps/x/key new", "new", "[{ new}]", nothing},
		"only copied":        {"cp notes new", "new", "[]", nothing},
		"another file":       {"rm notes; sleep 0.05; echo 'first line' >new", "new", "[]", "[notes] [] []"},
		"another empty file": {"rm empty; sleep 0.05; : >new", "new", "[]", "[empty] [] []"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.sh(want.script)
			c.kill()

			moves, err := c.ledger.Recognize([]string{want.path}, nil)
			if err != nil || fmt.Sprint(moves) != want.moves {
				t.Fatalf("moves %v (%v), want %s", moves, err, want.moves)
			}

			c.kill()
			if len(moves) > 0 && !slices.Contains(c.ledger.Paths(), moves[0].To) {
				t.Errorf("the move is not on the disk: %v", c.ledger.Paths())
			}
			c.loses(want.losses)
		})
	}
}

func TestLostFilesComeBackByTheCommand(t *testing.T) {
	c := newCheckout(t)
	before := c.sh("cat notes empty; readlink link")
	c.sh("rm -r link empty huge deps; echo other >notes")

	losses := c.loses("[deps/ empty huge link] [notes] [deps/ huge]")
	c.loses("[] [] []")
	c.ledger.Close()

	c.sh(losses.Command)
	if after := c.sh("cat notes empty; readlink link"); after != before {
		t.Errorf("got back %q", after)
	}

	c.ledger.Close()
	if left := c.sh("find " + c.dir + " ! -type d"); left != "" {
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
	if uncopied, _ := c.ledger.Claim([]string{"large", "small"}, nil); !slices.Equal(uncopied, []string{"large"}) {
		t.Errorf("uncopied: %v", uncopied)
	}

	c.sh("rm small")
	c.loses("[small] [] []")
	_ = filepath.Walk(c.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || (info.Mode()&0o077 != 0 && !strings.Contains(path, "link-")) {
			t.Errorf("%s is not private (%v)", path, err)
		}
		return nil
	})

	batches, _ := filepath.Glob(filepath.Join(c.dir, "lost", "*"))
	longAgo := time.Now().Add(-KeepLost - time.Hour)
	if err := os.Chtimes(batches[0], longAgo, longAgo); err != nil {
		t.Fatal(err)
	}

	c.ledger.Close()
	if size := sizeOf(c.dir); size != 0 {
		t.Errorf("%d bytes are left", size)
	}
}

func TestEmptiedLedgerIsNotAnEmptyOne(t *testing.T) {
	c := newCheckout(t)
	c.sh(": >" + filepath.Join(c.dir, "ledger.json"))
	if New(c.root, c.dir).Load() {
		t.Error("it was loaded")
	}
}
