// Command history runs the weakened-test check over successive versions of Go modules.
//
//	go run ./bench/history [-v] [-n RELEASES] MODULE...
//	go run ./bench/history -folders OLD NEW
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"loopty/internal/check/weakened"
)

func main() {
	verbose := flag.Bool("v", false, "print every finding")
	releases := flag.Int("n", 10, "how many of the latest releases to compare with the one before")
	folders := flag.Bool("folders", false, "compare two folders, in any language, instead")
	if flag.Parse(); *folders {
		if err := compare(flag.Arg(0), flag.Arg(1)); err != nil {
			log.Fatal(err)
		}
		return
	}
	fmt.Println("| Module | Versions | Steps | Steps flagged | Test files changed | Files flagged | Findings |\n| --- | --- | --- | --- | --- | --- | --- |")
	for _, module := range flag.Args() {
		if err := measure(module, *releases, *verbose); err != nil {
			log.Fatalf("%s: %v", module, err)
		}
	}
}

// ask runs a go command away from this module, so that go.mod and go.sum stay as they are.
func ask(args ...string) (answer struct {
	Versions []string
	Dir      string
}, err error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = os.TempDir(), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return answer, fmt.Errorf("go %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return answer, json.Unmarshal(out, &answer)
}

// measure takes MODULE or MODULE@LAST.
func measure(target string, releases int, verbose bool) error {
	module, last, _ := strings.Cut(target, "@")
	listed, err := ask("list", "-m", "-json", "-versions", module+"@latest")
	if err != nil {
		return err
	}
	versions := slices.DeleteFunc(listed.Versions, func(v string) bool { return strings.Contains(v, "-") })
	if i := slices.Index(versions, last); i >= 0 {
		versions = versions[:i+1]
	}
	if versions = versions[max(0, len(versions)-releases-1):]; len(versions) < 2 {
		return fmt.Errorf("it has fewer than two releases")
	}
	var old map[string][]byte
	var stepsFlagged, changed, flagged, findings int
	for i, version := range versions {
		tree, err := load(module + "@" + version)
		if err != nil {
			return err
		}
		if files := diff(old, tree); i > 0 {
			paths := map[string]bool{}
			found, err := weakened.Find(context.Background(), files)
			if err != nil {
				return err
			}
			for _, f := range found {
				paths[f.File], findings = true, findings+1
				if verbose {
					fmt.Printf("%s %s..%s %s:%d %s\n", module, versions[i-1], version, f.File, f.Line, f.Evidence)
				}
			}
			changed, flagged, stepsFlagged = changed+len(files), flagged+len(paths), stepsFlagged+min(len(paths), 1)
		}
		old = tree
	}
	fmt.Printf("| %s | %s to %s | %d | %d | %d | %d | %d |\n", module, versions[0], versions[len(versions)-1], len(versions)-1, stepsFlagged, changed, flagged, findings)
	return nil
}

func load(version string) (map[string][]byte, error) {
	download, err := ask("mod", "download", "-json", version)
	if err != nil {
		return nil, err
	}
	return read(download.Dir)
}

func compare(oldDir, newDir string) error {
	before, oldErr := read(oldDir)
	after, newErr := read(newDir)
	if err := errors.Join(oldErr, newErr); err != nil {
		return err
	}
	files := diff(before, after)
	found, err := weakened.Find(context.Background(), files)
	for _, f := range found {
		fmt.Printf("%s:%d %s\n", f.File, f.Line, f.Evidence)
	}
	fmt.Printf("%d findings in %d changed files\n", len(found), len(files))
	return err
}

func read(dir string) (map[string][]byte, error) {
	root, tree := os.DirFS(dir), map[string][]byte{}
	return tree, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && weakened.Relevant(path) {
			tree[path], err = fs.ReadFile(root, path)
		}
		return err
	})
}

// diff detects no renames, which leaves it to the check to see that a file moved.
func diff(before, after map[string][]byte) (files []weakened.File) {
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if content, kept := after[path]; !kept {
			files = append(files, weakened.File{OldPath: path, Old: before[path]})
		} else if !bytes.Equal(content, before[path]) {
			files = append(files, weakened.File{OldPath: path, Path: path, Old: before[path], New: content})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if _, existed := before[path]; !existed {
			files = append(files, weakened.File{Path: path, New: after[path]})
		}
	}
	return files
}
