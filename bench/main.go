// Bench measures loopty against a floor taken in the same run, and prints Markdown tables.
//
//	go run ./bench [-binary FILE] [-repo REPOSITORY]... [MEASURE...]
//
// With no names it takes every measure. docs/performance.md describes them. The measure "commands" works in a clone
// of each repository that is given, or else of the current folder.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A measure prints some rows of the table of speeds and sizes.
type measure struct {
	name string
	take func(bench)
}

var measures = []measure{
	{"iteration", checkedIteration},
	{"processes", gitProcesses},
	{"sandbox", sandboxedCall},
	{"moved", movedFiles},
	{"status", statusOfManyJournals},
	{"long", longRun},
	{"memory", peakMemory},
	{"binary", binarySize},
	{"list", listOfManyItems},
}

// These measures come first, and each has a table of its own.
const (
	costsName    = "costs"
	callsName    = "calls"
	commandsName = "commands"
)

func main() {
	log.SetFlags(0)
	binary := flag.String("binary", "", "measure this loopty, in place of one built from the source here")
	var repositories []string
	flag.Func("repo", "time the commands in a clone of this `repository` (repeats)", func(path string) error {
		repositories = append(repositories, path)
		return nil
	})
	flag.Parse()

	if len(repositories) == 0 {
		repositories = []string{"."}
	}
	chosen := choose(flag.Args())

	home, err := os.MkdirTemp("", "loopty-bench-")
	must(err)
	defer func() { _ = os.RemoveAll(home) }()

	b := newBench(home, *binary)
	fmt.Printf("%s/%s, %d cores, %s, %s\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.sh(home, "git --version"))

	if slices.Contains(chosen, costsName) {
		countCosts(b)
	}
	if slices.Contains(chosen, callsName) {
		countCalls(b)
	}
	if slices.Contains(chosen, commandsName) {
		timeCommands(b, repositories)
	}

	rows := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool { return !slices.Contains(chosen, m.name) })
	if len(rows) > 0 {
		header("Measure", "Result", "Behind it")
	}
	for _, m := range rows {
		m.take(b)
	}

	fmt.Printf("\n%s\n", b.sh(home, "uptime | grep -o 'load av.*' || true"))
}

// choose checks the names of the measures that were asked for. None means all.
func choose(asked []string) []string {
	all := []string{costsName, callsName, commandsName}
	for _, m := range measures {
		all = append(all, m.name)
	}

	for _, name := range asked {
		if !slices.Contains(all, name) {
			log.Fatalf("there is no measure %q; choose from %s", name, strings.Join(all, ", "))
		}
	}

	if len(asked) == 0 {
		return all
	}

	return asked
}

// must ends the benchmark at the first error, since no figure after it could be trusted.
// It panics so that the temporary files are still removed.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// write makes a file, which is executable if it starts with #!.
func write(path, content string) {
	mode := os.FileMode(0o666)
	if strings.HasPrefix(content, "#!") {
		mode = 0o777
	}

	must(os.MkdirAll(filepath.Dir(path), 0o777))
	must(os.WriteFile(path, []byte(content), mode))
}

// header starts a Markdown table.
func header(titles ...string) {
	fmt.Println()
	row(titles...)
	row(slices.Repeat([]string{"---"}, len(titles))...)
}

func row(cells ...string) {
	fmt.Printf("| %s |\n", strings.Join(cells, " | "))
}
