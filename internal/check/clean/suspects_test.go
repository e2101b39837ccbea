package clean

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"loopty/internal/git"
)

func TestTheFileThatAFailureNamesIsTheFirstSuspect(t *testing.T) {
	repo, err := git.Init(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}

	empty, err := repo.TreeOf("")
	if err != nil {
		t.Fatal(err)
	}

	since := time.Now().Add(-time.Hour)
	ages := map[string]time.Duration{
		"a.log": 0, ".pytest_cache/nodeids": 0, "build/gen.py": 0, "node_modules/x/line.js": 2 * time.Hour,
	}

	for name, age := range ages {
		write(t, filepath.Join(repo.Root, name), time.Now().Add(-age))
	}

	checker := &Checker{Repo: repo, state: state{Start: empty, Since: since}}

	got, err := checker.suspects(empty, "line 3: from build.gen import X")
	if want := []string{"build/gen.py", "a.log"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func write(t *testing.T, file string, written time.Time) {
	t.Helper()

	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		t.Fatal(err)
	}

	if err := os.WriteFile(file, nil, 0o666); err != nil {
		t.Fatal(err)
	}

	if err := os.Chtimes(file, written, written); err != nil {
		t.Fatal(err)
	}
}
