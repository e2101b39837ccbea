package main

import (
	"fmt"
	"log"
	"maps"
	"strings"
)

// A cost counts what takes a user's time and money.
type cost struct {
	calls, testRuns, installs int
}

// A workload is an everyday job on which nothing goes wrong, under the default settings.
type workload struct {
	name    string
	files   map[string]string // beside those of countingProject
	args    string            // loopty's arguments, as shell
	reached string            // shell that succeeds at the right end
	least   cost              // the least that proves the work
	spare   int               // the test runs that loopty is known to make beyond that
}

var workloads = []workload{
	{
		name:    "A plan of four tasks",
		files:   map[string]string{"plan.md": fourTasks(), "../work": doTheNamedSteps},
		args:    "plan.md",
		reached: `test "$(git ls-files 'test-*' 'code-*' | wc -l)" -eq 8`,

		// Each task has a worker, a wrap-up and a test run. The start has a test run, and the end has a review and a
		// test run in a clean checkout, which needs an install.
		least: cost{calls: 9, testRuns: 6, installs: 1},
	},
	{
		name:    "A bug fix",
		args:    "bugfix 'Doubling gives the wrong number' --test ./suite",
		reached: `git grep -qF '* 2' "$(git for-each-ref --format='%(refname)' refs/heads/loop)" -- lib.sh`,

		// One agent writes the test, one the fix and one the review. The tests run at the start, at RED, at GREEN,
		// and on RED's files again. The agents' worktree and the clean checkout each need an install.
		least: cost{calls: 3, testRuns: 4, installs: 2},

		// The start is tested in both places, and the old tests run once more on the fix.
		spare: 2,
	},
	{
		name:    "A shipped item",
		files:   map[string]string{"backlog/item.md": "Do the work.\n", "../work": finishInOneGo},
		args:    "ship item --merge when-green --poll 20ms",
		reached: workLanded,

		// The item has a worker, a wrap-up and a review. The tests run at the start, on the work, and in a clean
		// checkout before the merge. That checkout and the item's worktree each need an install.
		least: cost{calls: 3, testRuns: 3, installs: 2},

		// The commit that closes a Markdown item changes the tree, so it is tested too.
		spare: 1,
	},
}

// countingProject has a suite and an install that count their own runs, and a stand-in for Claude Code.
var countingProject = map[string]string{
	".loopty/config.yaml": "verify: ./suite\nsetup: ./install\n",
	".gitignore":          "node_modules\n",
	"lib.sh":              "double() { echo $(($1 + 2)); }\n",
	"tests/two_test.sh":   `test "$(double 2)" = 4` + "\n",
	"install":             "#!/bin/sh\necho install >>~/installs; mkdir -p node_modules; touch node_modules/library\n",
	"../installs":         "",
	"../test-runs":        "",
	"../claude":           standInClaude,

	"suite": `#!/bin/sh
echo run >>~/test-runs
. ./lib.sh
echo '<testsuite>'
for test in tests/*.sh; do
	echo "<testcase name=\"$test\">"
	. "./$test" || { echo '<failure type="AssertionError"/>'; failed=1; }
	echo '</testcase>'
done
echo '</testsuite>'
exit "${failed:-0}"
`,
}

// standInClaude plays every role, and is right at the first try. loopty knows it by its name, so it gets the calls
// that a model would get. An agent that is a plain command is asked for no review of the goal.
const standInClaude = `#!/bin/sh
case " $* " in
*" --version "*) echo "2.1.358 (Claude Code)"; exit ;;
*" auth status "*) echo '{"loggedIn":true}'; exit ;;
esac
echo "$LOOPTY_ROLE" >>~/calls
case $* in
*--input-format*) head -n 1 | awk '{ gsub(/\\n/, "\n"); gsub(/\\u003e/, ">"); print }' ;;
*) cat ;;
esac >~/prompt
case $LOOPTY_ROLE in
work) reply=$(sh ~/work) ;;
wrapup) reply='Do the work\n\n## What was attempted\nThe work that the goal asks for.' ;;
red) echo 'test "$(double 5)" = 10' >tests/five_test.sh ;;
green) echo 'double() { echo $(($1 * 2)); }' >lib.sh; reply='It added where it should multiply.' ;;
review) reply='{\"verdict\":\"accept\",\"criteria\":[{\"criterion\":\"1\",\"verdict\":\"pass\"}]}' ;;
esac
printf '{"type":"result","subtype":"success","result":"%s"}\n' "${reply:-Done.}"
`

// countCosts prints what each workload costs, against the least possible.
func countCosts(b bench) {
	header("Job", "Agent calls", "Least", "Test runs", "Least", "Installs", "Least")

	for _, w := range workloads {
		spent, err := w.play(b)
		if err != nil {
			log.Panicf("%s: %v", w.name, err)
		}

		fmt.Printf("| %s | %d | %d | %d | %d | %d | %d |\n", w.name,
			spent.calls, w.least.calls, spent.testRuns, w.least.testRuns, spent.installs, w.least.installs)
	}
}

// play runs loopty in a HOME of the workload's own. A low cost is no merit in a run that missed its end, so that is
// an error.
func (w workload) play(shared bench) (cost, error) {
	files := maps.Clone(countingProject)
	maps.Copy(files, w.files)
	b, repo := scenario{files: files}.prepare(shared)

	// The counts are kept in HOME, where the sandbox would let nothing write.
	line := "loopty " + w.args + " --agent claude --sandbox=false >~/messages 2>&1 && " + w.reached
	if err := b.command(repo, "sh", "-c", line).Run(); err != nil {
		return cost{}, fmt.Errorf("the run missed its end: %w\n%s", err, b.sh(repo, "cat ~/messages"))
	}

	count := func(file string) int { return len(strings.Fields(b.sh(b.home, "cat "+file))) }

	return cost{calls: count("calls"), testRuns: count("test-runs"), installs: count("installs")}, nil
}
