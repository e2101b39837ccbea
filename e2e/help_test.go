package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHelpFitsAScreen(t *testing.T) {
	t.Parallel()
	const mostFlags = 25
	s := newSandbox(t)

	first := s.loopty(0, "--help")
	if flags := captures(helpFlag, 2, first); len(flags) > mostFlags {
		t.Errorf("the first page has %d flags", len(flags))
	}
	if s.loopty(0, "help") != first {
		t.Error("help and --help differ")
	}

	for _, command := range commandsInHelp(first) {
		help := s.loopty(0, "help", command)
		if s.loopty(0, "-h", command, "an operand") != help {
			t.Errorf("help %s and -h %[1]s differ", command)
		}

		shown := len(captures(helpFlag, 2, help))
		all := len(captures(helpFlag, 2, s.loopty(0, "help", command, "all")))
		if shown == 0 || (shown > mostFlags && command != "run") {
			t.Errorf("the help of %s has %d flags", command, shown)
		}
		if saysWhere := strings.Contains(help, "loopty help "+command+" all"); saysWhere != (shown < all) {
			t.Errorf("the help of %s shows %d of %d flags:\n%s", command, shown, all, help)
		}
	}
}

func TestHelpPrintsEveryBuiltInPrompt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	listed := s.loopty(0, "help", "prompts")

	err := filepath.WalkDir(inSource("internal"), func(path string, _ fs.DirEntry, err error) error {
		name, isMarkdown := strings.CutSuffix(filepath.Base(path), ".md")
		if err != nil || !isMarkdown || strings.Contains(path, "/testdata/") {
			return err
		}

		source, err := os.ReadFile(path)
		mustContain(t, listed, "\n  "+name)
		if printed := s.loopty(0, "help", "prompts", name); strings.TrimSpace(printed) != strings.TrimSpace(string(source)) {
			t.Errorf("the prompt %s is not %s", name, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
