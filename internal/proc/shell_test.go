package proc

import (
	"slices"
	"strings"
	"testing"
)

func TestFilesTellsScriptsFromOperands(t *testing.T) {
	for line, want := range map[string]string{
		"sh judge.sh data.txt":                       "judge.sh",
		"! grep -q RED a.txt && test -f b.sh":        "",
		"CI=1 timeout 5m ./ci/run x | tee log":       "ci/run",
		`(cd web; node "my check.js"); ./top`:        "web/my check.js top",
		"cd a && cd ../b && bash -o pipefail t.sh":   "b/t.sh",
		"uv run python3 -B -m tools.score":           "tools/score.py",
		"bash -ec '. ./env.sh; ruby t.rb'":           "env.sh t.rb",
		"hyperfine './bench 5'":                      "bench",
		"go run ./cmd/check && go test ./...":        "cmd/check/main.go",
		"make -f ci.mk all; eslint --config=x.js .":  "ci.mk x.js",
		"node --check app.js; sh -n a.sh; sh <b.sh":  "b.sh",
		`test "$(python3 count.py)" = 3; sh "$X.sh"`: "count.py",
		`"$PWD/check" && python3 -c 'print(1)'`:      "check",
		"sh 'unclosed":                               "",
	} {
		var scripts []string
		for _, file := range Files(line) {
			if file.Runs {
				scripts = append(scripts, file.Path)
			}
		}
		if got := strings.Join(scripts, " "); got != want {
			t.Errorf("%s runs %q, want %q", line, got, want)
		}
	}
}

func TestFilesFindsAPathWhereverItStands(t *testing.T) {
	for _, line := range []string{"wc -c <out/app", "size --file=out/app", "BIN=out/app sh m", "cd out; ls -l 'app'"} {
		if !slices.Contains(Files(line), File{Path: "out/app"}) {
			t.Errorf("%s names %v", line, Files(line))
		}
	}
}

func TestProgramIsThePlainFirstWord(t *testing.T) {
	for line, want := range map[string]string{
		"go test ./... && x": "go",
		"./a.sh|b":           "./a.sh",
		"cd x && make":       "",
		"f() { x; }; f":      "",
		"PATH=bin tool":      "",
		"$TOOL x":            "",
		"~/bin/x":            "",
		"(make)":             "",
	} {
		if got := Program(line); got != want {
			t.Errorf("%s starts with %q, want %q", line, got, want)
		}
	}
}

func FuzzAnyLineCanBeRead(f *testing.F) {
	for _, line := range []string{`a\ b`, `x[1 2] y`, `sh -c "a 'b c'"`, `@(a b) $'c d' ${e f}`} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if slices.Contains(Files(line), File{}) || !strings.HasPrefix(line, Program(line)) {
			t.Errorf("%q starts with %q, and names %v", line, Program(line), Files(line))
		}
	})
}
