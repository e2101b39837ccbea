package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"loopty/e2e/forgetest"
)

// forgeToken is the variable with which loopty logs in to the fake GitHub.
const forgeToken = "GH_TOKEN=" + forgetest.Token

// A forge holds the tests' fake GitHub for one scenario.
type forge struct {
	home     string
	cleanups []func()
}

// serveFlakyForge puts a repository on a fake GitHub with one issue. Its CI fails until it is run again,
// or until it gets a second commit. The bare repository is at ~/origin.git.
func serveFlakyForge(b bench, repo string) *forge {
	f := &forge{home: b.home}
	hub := forgetest.NewGitHub(f)
	hub.Add(forgetest.Issue{Title: "Do the work", Body: "All of it.", Labels: []string{"loopty"}})

	firstHead := ""
	hub.CI = func(pull *forgetest.Issue) []forgetest.Job {
		if firstHead == "" {
			firstHead = pull.Head
		}
		if hub.Reruns == 0 && pull.Head == firstHead {
			return []forgetest.Job{{Name: "test", Conclusion: "FAILURE", Log: "connection reset"}}
		}

		return []forgetest.Job{{Name: "test", Conclusion: "SUCCESS"}}
	}

	must(os.Symlink(hub.Dir(), filepath.Join(b.home, "origin.git")))
	b.sh(repo, fmt.Sprintf("git push -q ~/origin.git main && git remote add origin %s/%s.git", hub.URL, forgetest.Repo))

	return f
}

func (f *forge) close() {
	for _, cleanup := range f.cleanups {
		cleanup()
	}
}

// TempDir makes a folder that goes when the benchmark's HOME does.
func (f *forge) TempDir() string {
	dir, err := os.MkdirTemp(f.home, "forge-")
	must(err)

	return dir
}

// Cleanup has a function called when the forge is closed.
func (f *forge) Cleanup(cleanup func()) { f.cleanups = append(f.cleanups, cleanup) }

// Error reports a request that GitHub would have refused.
func (f *forge) Error(args ...any) { log.Print(args...) }

// Errorf is Error with a format.
func (f *forge) Errorf(format string, args ...any) { log.Printf(format, args...) }
