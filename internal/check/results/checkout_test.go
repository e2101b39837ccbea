package results

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"loopty/internal/git"
)

func TestOnlyExtrasThatAreAsTheyWereReachACheckout(t *testing.T) {
	repo, err := git.Init(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	empty, err := repo.TreeOf("")
	if err != nil {
		t.Fatal(err)
	}
	list := func() Extras {
		extras, err := ListExtras(repo, empty)
		if err != nil {
			t.Fatal(err)
		}
		return extras
	}

	const hour = time.Hour
	for _, name := range []string{".env", "lib/kept.sh", "lib/edited.sh", "node_modules/a/a.js", "__pycache__/a.pyc"} {
		write(t, filepath.Join(repo.Root, name), -hour)
	}
	before := list()

	// A file that is moved keeps its time, and is new all the same.
	write(t, filepath.Join(repo.Root, "lib/moved.sh"), -hour)
	write(t, filepath.Join(repo.Root, "lib/edited.sh"), hour)
	write(t, filepath.Join(repo.Root, "node_modules/b/b.js"), hour)
	if got, want := list().NewSince(before), []string{"lib/edited.sh", "lib/moved.sh"}; !slices.Equal(got, want) {
		t.Errorf("new are %q, want %q", got, want)
	}

	checkout := t.TempDir()
	if err := before.copyTo(checkout); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		".env": true, "lib/kept.sh": true, "node_modules/b/b.js": true,
		"lib/edited.sh": false, "lib/moved.sh": false, "__pycache__": false,
	} {
		if _, err := os.Stat(filepath.Join(checkout, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func write(t *testing.T, file string, fromNow time.Duration) {
	t.Helper()

	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(file, time.Time{}, time.Now().Add(fromNow)); err != nil {
		t.Fatal(err)
	}
}
