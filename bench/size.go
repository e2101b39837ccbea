package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

func megabytes(kibibytes int64) string {
	return fmt.Sprintf("%.0f MB", float64(kibibytes)*1024/1e6)
}

// peakMemory is taken on Linux only, since other systems count memory in other ways.
func peakMemory(b bench) {
	if runtime.GOOS != "linux" {
		return
	}

	flood := peakOf(b, b.project(100), `yes "a line of output" | head -c 500000000`)
	row("Peak memory while an agent prints 500 MB", megabytes(flood), "resident set")

	small := peakWithStrayFile(b, 1<<10)
	huge := peakWithStrayFile(b, 2<<30)
	row("Peak memory when an agent moves and edits an untracked file of 2 GiB", megabytes(huge),
		megabytes(small)+" with one of 1 KiB")
}

func peakWithStrayFile(b bench, size int64) int64 {
	dir := b.project(100)
	stray := filepath.Join(dir, "stray")
	write(stray, "The user's own.\n")
	must(os.Truncate(stray, size))

	return peakOf(b, dir, "mv stray moved; echo more >>moved")
}

// peakOf runs one iteration, and returns the largest resident set of loopty or any process that it ran, in KiB.
func peakOf(b bench, dir, agent string) int64 {
	cmd := b.command(dir, b.loopty, "-q", "-n1", "--no-wrapup", "--verify", "true", "--agent", "echo 1 >count; "+agent)
	cmd.Stderr = nil // The warning about the moved file would break the table.
	must(cmd.Run())

	return cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
}

func binarySize(b bench) {
	info, err := os.Stat(b.loopty)
	must(err)
	row("The stripped binary", fmt.Sprintf("%.1f MB", float64(info.Size())/1e6), "static")

	empty := filepath.Join(b.home, "empty")
	write(empty+".go", "package main\n\nfunc main() {}\n")
	build(".", empty+".go", empty)

	took := b.inTurn(201, job{b.home, []string{b.loopty, "--version"}}, job{b.home, []string{empty}})
	ratioRow("`--version` against an empty Go program", took[0], took[1])
}
