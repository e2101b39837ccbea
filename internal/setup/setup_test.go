package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPropose(t *testing.T) {
	for _, test := range []struct {
		files map[string]string
		want  string
	}{
		{nil, ""},
		{map[string]string{"go.mod": "", "Cargo.toml": "", "Makefile": "test:\n"}, "go test ./...; cargo test"},
		{map[string]string{"package.json": "\ufeff" + `{"scripts":{"test":"jest"}}`}, "npm test"},
		{map[string]string{"package.json": `{"scripts":{"test":"jest"}}`, "pnpm-lock.yaml": ""}, "pnpm test"},
		{map[string]string{"package.json": `{"scripts":{"test":"echo Error: no test specified"}}`}, ""},
		{map[string]string{"package.json": "{", "Makefile": "all:\r\ncheck: all\r\n"}, "make check"},
		{map[string]string{"Makefile": "test := 1\n"}, ""},
		{map[string]string{"pyproject.toml": ""}, "python3 -m pytest"},
		{map[string]string{"pyproject.toml": "", "uv.lock": ""}, "uv run pytest"},
	} {
		dir := t.TempDir()
		for name, content := range test.files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := strings.Join(Propose(dir), "; "); got != test.want {
			t.Errorf("%q: got %q, want %q", test.files, got, test.want)
		}
	}
}
