//go:build real

package redirect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// setuptools installs a path file for a src/ layout, and an import hook for any other.
func TestRealEditableInstalls(t *testing.T) {
	t.Setenv("PATH", filepath.Join(os.Getenv("LOOPTY_TOOLS"), "runners", "bin")+":"+os.Getenv("PATH"))

	layouts := map[string]string{"src layout": "src/calc", "flat layout": "calc", "namespace package": "calc"}
	for name, folder := range layouts {
		t.Run(name, func(t *testing.T) {
			user, target := checkouts(t, `mkdir -p `+folder+`; echo .venv >.gitignore
				echo 'whose = "user"' >`+folder+`/part.py
				[ '`+name+`' = 'namespace package' ] || touch `+folder+`/__init__.py
				printf '[project]\nname = "calc"\nversion = "1"\n' >pyproject.toml`)
			shell(t, user, nil, `python3 -m venv --system-site-packages --without-pip .venv
				echo 'print("also customized")' >"$(echo .venv/lib/python3.*/site-packages | cut -d' ' -f1)/sitecustomize.py"
				.venv/bin/python -m pip install -q --no-index --no-build-isolation --no-cache-dir -e .`)

			// From another folder, nothing but the install can find the package.
			python := `cd .. && '` + user + `/.venv/bin/python' -B -c 'import calc.part; print(calc.part.whose)'`
			if got := shell(t, target.Root, nil, python); !strings.HasSuffix(got, "user") {
				t.Fatalf("the install does not lead to the checkout: %s", got)
			}
			if got := inTarget(t, target, python); got != "also customized\nwork" {
				t.Errorf("got %q", got)
			}

			got := inTarget(t, target, "git rm -rqf "+folder+"; "+python+" || true")
			if !strings.Contains(got, "ModuleNotFoundError") {
				t.Errorf("a package that the worktree has deleted gives %q", got)
			}
		})
	}
}
