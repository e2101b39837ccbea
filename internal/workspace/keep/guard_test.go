package keep

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGuardedFilesComeBackAsTheyWere(t *testing.T) {
	const describe = `ls -l d/private script real | cut -c1-10; readlink goal; cat d/private script goal`

	for name, script := range map[string]string{
		"edited":                  "echo changed | tee d/private script goal",
		"deleted":                 "rm -r d script goal real",
		"no longer executable":    "chmod -x script",
		"a link led elsewhere":    "ln -sf notes goal",
		"a folder in its place":   "rm script; mkdir script; echo changed >script/a",
		"a file above it":         "rm -r d; echo changed >d",
		"a pipe in its place":     "rm script; mkfifo script",
		"one that must not exist": "echo changed >absent",
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.sh("mkdir d; echo was | tee d/private script real; chmod 600 d/private; chmod 750 script; ln -s real goal")
			before := c.sh(describe)
			c.ledger.Watch(c.paths("d/private", "script", "goal", "absent"))

			c.sh(script)
			c.must(c.ledger.Check())
			c.must(c.ledger.Check())

			if after := c.sh("test ! -e absent; " + describe); after != before || len(c.warnings) != 1 {
				t.Errorf("after %q:\n%s", c.warnings, after)
			}
			if strings.Contains(script, "changed") {
				c.sh("grep -rq changed " + c.run.ChangedDir())
			}
			if open := c.sh("find " + c.run.StateDir + "/* -name private -perm -004"); open != "" {
				t.Errorf("others can read %s", open)
			}
		})
	}
}

func (c *checkout) paths(names ...string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(c.root, name))
	}
	return paths
}

func TestADamagedCopyIsNotPutBack(t *testing.T) {
	c := newCheckout(t)
	c.ledger.Watch(c.paths("notes"))
	c.sh("echo changed >notes; : >" + c.ledger.copyPath(c.ledger.files["notes"].Copy))

	c.must(c.ledger.Check())
	if c.sh("cat notes") != "changed\n" || !strings.Contains(strings.Join(c.warnings, ""), "damaged") {
		t.Errorf("the warnings are %q", c.warnings)
	}
}

func TestACopiedRepositoryLeavesTheOriginalsFilesAlone(t *testing.T) {
	c := newCheckout(t)
	c.ledger.Watch(c.paths("notes"))

	original := c.run.StateDir
	c.run.StateDir = t.TempDir()
	c.sh("cp -R " + original + "/. " + c.run.StateDir)
	c.kill()

	if guarded := c.ledger.under(putBack); len(guarded) > 0 || len(c.ledger.Paths()) == 0 {
		t.Errorf("it guards %v, and the user has %v", guarded, c.ledger.Paths())
	}
}

func TestWhatRelease030LeftIsPutBack(t *testing.T) {
	c := newCheckout(t)
	root, _ := json.Marshal(c.root)
	write := func(path, stored string) {
		c.must(os.WriteFile(path, []byte(strings.ReplaceAll(stored, `"ROOT`, string(root[:len(root)-1]))), 0o600))
	}

	// "b2xk" is old, and "bmV3" is new.
	write(c.run.OldGuardCopy(), `{"path":"ROOT/.loopty/prompt.md","data":"b2xk"}
{"path":"ROOT/.loopty/config.yaml","data":null,"absent":true}
{"path":"ROOT/goal","data":"b2xk","link":"real"}
{"path":"ROOT/huge","data":null,"too_large":true}
{"path":"ROOT/.loopty/prompt.md","data":"bmV3"}
{"path":"ROOT/cut`)
	write(c.run.OldHooksCopy(), `{"git_dir":"ROOT/.git","dir":"ROOT/hooks","hooks":[
		{"path":"ROOT/hooks/pre-commit","mode":493,"content":"b2xk"},{"path":"ROOT/hooks/commit-msg","mode":0}]}`)
	c.sh("mkdir .loopty; echo x >.loopty/config.yaml")

	c.kill()
	c.must(c.ledger.restore(c.ledger.under(putBack, hook)))

	got := c.sh("test -x hooks/pre-commit -a -s huge -a -L goal; cat .loopty/* real hooks/*")
	if got != "newoldold" {
		t.Errorf("the files hold %q", got)
	}
}
