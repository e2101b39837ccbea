package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func readDoc(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(inSource(path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestReadmeCommands(t *testing.T) {
	t.Parallel()
	blocks := shellBlock.FindAllStringSubmatch(readDoc(t, "README.md"), -1)
	s := newSandbox(t)
	s.write("go.mod", "module example\n\ngo 1.21\n")
	s.write("example.go", "package example\n")
	s.sh("git rm -qr .loopty && git add -A && git commit -qm Go")
	s.write("../bin/claude", `#!/bin/sh
[ "$LOOPTY_ROLE" = wrapup ] || echo "$LOOPTY_ITERATION" >n
printf '{"type":"result","subtype":"success","total_cost_usd":0.1,"result":"Count\\n## What was attempted\\nCounting."}\n'
`)
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	s.env = append(s.env, "GOCACHE="+strings.Fields(string(caches))[0], "GOMODCACHE="+strings.Fields(string(caches))[1], "GOPROXY=off", "TMPDIR="+s.home)
	// The test command is the one running now.
	install := strings.Replace(blocks[0][1], "./test.sh", "test -x test.sh", 1)
	mustContain(t, s.sh("set -e; cd '"+inSource(".")+"'\n"+install), "No model is involved", "3 iterations, 3 kept", "loopty: done: the goal is met")
	mustContain(t, s.sh(`set -e; PATH=$HOME/.local/bin:$PATH; command -v loopty`+"\n"+blocks[1][1]), ".local/bin/loopty", "go test ./... passed", "5 iterations, 5 kept")
}

// Every loopty command in the docs must parse, and every link must lead somewhere.
func TestDocs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	pages, _ := fs.Glob(os.DirFS(inSource(".")), "docs/*.md")
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	firstCommand := regexp.MustCompile(`^loopty ((?:'[^']*'|"[^"]*"|[^|&;<>'"])*)`)
	readme := readDoc(t, "README.md")
	for _, page := range append(pages, "README.md") {
		doc := readDoc(t, page)
		if page != "README.md" && !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, block := range shellBlock.FindAllStringSubmatch(doc, -1) {
			for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", " ")) {
				if words := firstCommand.FindStringSubmatch(line); words != nil {
					s.sh("loopty --help " + words[1])
				}
			}
		}
		for _, m := range link.FindAllStringSubmatch(doc, -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			headings := strings.NewReplacer(" ", "-", "`", "", ",", "").Replace(strings.ToLower(readDoc(t, target)))
			if m[2] != "" && !strings.Contains(headings, "#-"+m[2]+"\n") {
				t.Errorf("%s: %s has no heading %s", page, target, m[2])
			}
		}
	}
}
