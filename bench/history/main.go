// Command history runs the weakened-test check on real commits, one at a time, and counts what it flags.
//
//	go run ./bench/history [-v] [-n COMMITS] CLONE[@REVISION]...
//
// It takes the latest commits that change a test file, less merges. A clone needs no checked-out files.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/weakened"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// A count is one row of the table.
type count struct {
	commits  int // commits that were judged
	flagged  int // those with at least one finding
	findings int // findings in all
}

func main() {
	verbose := flag.Bool("v", false, "print every finding")
	commits := flag.Int("n", 40, "how many commits of each project to judge")
	flag.Parse()

	fmt.Println("| Project | Up to | Commits | Flagged | Findings |")
	fmt.Println("| --- | --- | --- | --- | --- |")

	var total count
	for _, target := range flag.Args() {
		row, err := measure(target, *commits, *verbose)
		if err != nil {
			log.Fatalf("measuring %s: %v", target, err)
		}

		total.commits += row.commits
		total.flagged += row.flagged
		total.findings += row.findings
	}

	fmt.Printf("| All | | %d | %d | %d |\n", total.commits, total.flagged, total.findings)
}

// measure judges the commits of one project, and prints its row.
func measure(target string, limit int, verbose bool) (count, error) {
	dir, revision, pinned := strings.Cut(target, "@")
	if !pinned {
		revision = "HEAD"
	}

	repo, err := git.Open(dir)
	if err != nil {
		return count{}, err
	}

	commits, err := repo.Log("%h", "--no-merges", "--min-parents=1", revision)
	if err != nil {
		return count{}, fmt.Errorf("listing the commits: %w", err)
	}
	if len(commits) == 0 {
		return count{}, fmt.Errorf("%s has no commit with a parent", revision)
	}

	var row count
	project := filepath.Base(repo.Root)
	for _, commit := range commits {
		if row.commits == limit {
			break
		}

		findings, touchesTests, err := judge(repo, commit)
		if err != nil {
			log.Printf("leaving out %s of %s: %v", commit, project, err) // A partial clone may lack its files.
			continue
		}
		if !touchesTests {
			continue
		}

		row.commits++
		row.flagged += min(len(findings), 1)
		row.findings += len(findings)
		if verbose {
			for _, finding := range findings {
				fmt.Println(project, commit, check.Locate(finding))
			}
		}
	}

	fmt.Printf("| %s | %s | %d | %d | %d |\n", project, commits[0], row.commits, row.flagged, row.findings)
	return row, nil
}

// judge runs the check on a commit, if that changes a test file.
func judge(repo *git.Repo, commit string) (findings []stage.Finding, touchesTests bool, err error) {
	change, err := repo.Change(commit+"^", commit)
	if err != nil {
		return nil, false, err
	}
	if !slices.ContainsFunc(git.Paths(change.Files), weakened.IsTestPath) {
		return nil, false, nil
	}

	verdict, err := check.Weakened(repo, false, check.Watched{}).Judge(context.Background(), change)
	return verdict.Findings, true, err
}
