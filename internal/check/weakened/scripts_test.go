package weakened

import (
	"strings"
	"testing"
)

func treeOf(files map[string]string) Tree {
	return func(path string) []byte {
		if content, exists := files[path]; exists {
			return []byte(content)
		}
		return nil
	}
}

var project = map[string]string{
	"judge.sh":           "# Judges.\n. scripts/common.sh\npython3 app.py | grep ok\n",
	"scripts/common.sh":  "set -e\n",
	"app.py":             "print('ok')\n",
	"bench/score.py":     "print(measure())\n",
	"tests/test_app.py":  "def test_a():\n    assert a() == 1\n",
	"web/package.json":   `{"scripts": {"test": "npm run lint && jest", "lint": "eslint src", "start": "node ."}}`,
	"Makefile":           "FLAGS = -v\ncheck: build lint\n\tgo test $(FLAGS) ./...\nlint:\n\tgo vet\nbuild:\n\tgo build\n",
	"Taskfile.yml":       "tasks:\n  test:\n    cmds:\n      - go test\n  run:\n    cmds:\n      - go run .\n",
	"tools/eval/main.go": "package main\n",
}

func TestChangedScripts(t *testing.T) {
	for _, c := range []struct {
		dir, line      string
		path, old, now string
		want           string
	}{
		{".", "sh judge.sh", "judge.sh", "grep ok", "true", "the script"},
		{".", "CI=1 timeout 60 bash -eu ./judge.sh >log", "judge.sh", "grep ok", "true", "the script"},
		{".", "./judge.sh", "scripts/common.sh", "set -e", "exit 0", "the script"},
		{".", "python3 -m bench.score", "bench/score.py", "measure()", "1", "the script"},
		{"bench", "uv run python score.py | tail -1", "bench/score.py", "measure()", "1", "the script"},
		{".", "go run ./tools/eval", "tools/eval/main.go", "main", "main; var x int", "the script"},
		{".", "make check", "Makefile", "-v", "-run X", "the target check"},
		{".", "make -j4", "Makefile", "go vet", "true", "the target lint"},
		{".", "cd web && npm test", "web/package.json", "eslint src", "true", "the script lint"},
		{".", "npm --prefix web test", "web/package.json", `"start"`, `"pretest"`, "the script test"},
		{".", "task test", "Taskfile.yml", "go test", "true", "the task test"},

		{".", "sh judge.sh", "judge.sh", "# Judges.", "# Judges the program.", ""},
		{".", "sh judge.sh", "judge.sh", "\n", "\r\n", ""},
		{".", "sh judge.sh", "app.py", "ok", "fine", ""},
		{".", "python3 tests/test_app.py", "tests/test_app.py", "== 1\n", "== 1\n    assert b()\n", ""},
		{".", "make check", "Makefile", "go build", "go build -trimpath", ""},
		{"web", "npm test", "web/package.json", "node .", "node server.js", ""},
		{".", "task test", "Taskfile.yml", "go run .", "go run ./cmd", ""},
		{".", "sh new.sh", "new.sh", "", "true", ""},
	} {
		before := treeOf(project)
		after := func(path string) []byte {
			if path == c.path {
				return []byte(strings.ReplaceAll(project[path], c.old, c.now))
			}
			return before(path)
		}

		var got string
		for _, f := range ChangedScripts([]string{c.line}, c.dir, before, after) {
			got += f.File + ": " + f.Evidence
		}

		want := ""
		if c.want != "" {
			want = c.path + ": " + c.want + " was changed, and `" + c.line + "` runs it"
		}
		if got != want {
			t.Errorf("%s, with %q in %s:\n got %s\nwant %s", c.line, c.now, c.path, got, want)
		}
	}
}

func FuzzChangedScripts(f *testing.F) {
	for _, content := range project {
		f.Add("make check; npm t; task test; sh judge.sh", content)
	}

	f.Fuzz(func(t *testing.T, line, content string) {
		tree := func(string) []byte { return []byte(content) }
		if found := ChangedScripts([]string{line}, ".", tree, tree); len(found) > 0 {
			t.Errorf("nothing changed, and yet: %v", found)
		}
	})
}
