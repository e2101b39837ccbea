package main

import "fmt"

// A scenario is a situation in which a runner can spend agent calls for nothing.
type scenario struct {
	name    string
	least   int               // the fewest calls that reach the right end; a piece of work and its wrap-up are two
	files   map[string]string // written before the first commit
	setUp   string            // shell, run after it
	work    string            // shell: what the agent does when it works; by default finishInOneGo
	flaky   bool              // whether the repository is on a fake GitHub, whose CI fails until it is run again
	args    string            // loopty's arguments, as shell
	exit    int               // loopty's exit code at the right end
	reached string            // shell that succeeds at the right end; loopty's messages are in ~/messages
}

// finishInOneGo meets the goal at the first try. Asked again, it leaves the work as it is.
const finishInOneGo = `grep -q done work.txt || echo 'done ' >>work.txt; echo 'LOOPTY: DONE'`

// workLanded succeeds if the work of finishInOneGo is on the branch.
const workLanded = "git grep -q done HEAD -- work.txt"

// scriptedAgent counts its calls. It words a subject for the commit-msg hook only once it has seen the complaint.
const scriptedAgent = `#!/bin/sh
echo "$LOOPTY_ROLE" >>~/calls
cat >~/prompt
if [ "$LOOPTY_ROLE" = wrapup ]; then
	grep -q 'subject lacks a type' ~/prompt && printf 'feat: '
	printf 'Do the work\n\n## What was attempted\nThe work that the goal asks for.\n'
	exit
fi
`

// oldFailure is a test suite in which one test has always failed.
const oldFailure = `#!/bin/sh
echo '<testsuite><testcase name="good"/><testcase name="old"><failure type="AssertionError"/></testcase></testsuite>'
exit 1
`

// eightTasks is a goal that is a plan.
func eightTasks() string {
	plan := "Work through the plan.\n\n"
	for task := 1; task <= 8; task++ {
		plan += fmt.Sprintf("- [ ] Write part-%d\n", task)
	}

	return plan
}

// fourTasks is a plan of the usual kind: each task is a heading, and its steps start with a test that fails.
func fourTasks() string {
	plan := "# Export\n\n## Success criteria\n\n- [ ] Every part has a test\n"
	for task := 1; task <= 4; task++ {
		plan += fmt.Sprintf("\n### Task %d: Part %[1]d\n\n- [ ] Write a failing test in test-%[1]d\n"+
			"- [ ] See test-%[1]d fail\n- [ ] Make it pass in code-%[1]d\n- [ ] See test-%[1]d pass\n"+
			"- [ ] Commit the work (part %[1]d)\n", task)
	}

	return plan
}

// doTheNamedSteps does and ticks the steps that the prompt quotes as its task, and no others.
const doTheNamedSteps = `sed -n 's/^> \(- \[ \] \)\{0,1\}//p' ~/prompt | grep . | while read -r step; do
	case $step in Write*|Make*) touch "${step##* }" ;; esac
	sed "s/\[ \] $step/[x] $step/" plan.md >~/ticked && cp ~/ticked plan.md
done`

var scenarios = []scenario{
	{
		name:  "A plan of eight tasks, by an agent that ticks each and never says that it is done",
		least: 16,
		files: map[string]string{".loopty/prompt.md": eightTasks()},
		work: `part=$(sed -n 's/^- \[ \] Write //p' .loopty/prompt.md | head -n 1)
			[ -n "$part" ] || exit 0
			echo written >"$part"
			sed "/$part/s/\[ \]/[x]/" .loopty/prompt.md >~/ticked && cp ~/ticked .loopty/prompt.md`,
		args:    "-n 20 --verify true",
		reached: `test "$(git ls-files 'part-*' | wc -l)" -eq 8`,
	},
	{
		name:  "A plan of four tasks with five steps each, by an agent that does only what its prompt names",
		least: 8,
		files: map[string]string{
			"plan.md": fourTasks(),
			"suite":   "#!/bin/sh\nfor n in 1 2 3 4; do test ! -e test-$n || test -e code-$n || exit 1; done\n",
		},
		work:    doTheNamedSteps,
		args:    "plan.md -n 40 --verify ./suite",
		reached: `test "$(git ls-files 'test-*' 'code-*' | wc -l)" -eq 8`,
	},
	{
		name:  "A pre-commit hook that fixes files and exits 1",
		least: 2,
		files: map[string]string{"../hooks/pre-commit": `#!/bin/sh
			grep -q ' $' work.txt || exit 0
			echo done >work.txt; echo 'fixed work.txt'; exit 1`},
		args:    "-n 20 --verify true",
		reached: workLanded,
	},
	{
		name:  "A commit-msg hook, whose complaint the wrap-up must see once",
		least: 3,
		files: map[string]string{"../hooks/commit-msg": `#!/bin/sh
			grep -q '^[a-z]*: ' "$1" || { echo 'the subject lacks a type'; exit 1; }`},
		args:    "-n 20 --verify true",
		reached: workLanded,
	},
	{
		name:    "Signing that fails",
		setUp:   "git config commit.gpgSign true; git config gpg.program false",
		args:    "-n 20 --verify true",
		exit:    1,
		reached: "grep -qi sign ~/messages",
	},
	{
		name:    "A suite with an old failure, under `--known-failures`",
		least:   2,
		files:   map[string]string{"suite": oldFailure},
		args:    "-n 20 --verify ./suite --known-failures",
		reached: workLanded,
	},
	{
		name:    "A suite that fails once by chance, under `--retries 1`",
		least:   2,
		args:    "-n 20 --retries 1 --verify '! grep -q done work.txt || ! mkdir ~/failed-once'",
		reached: workLanded,
	},
	{
		name:    "`ship` with a CI job that fails once by chance",
		least:   2,
		files:   map[string]string{".loopty/config.yaml": "sources:\n  - type: github\n"},
		flaky:   true,
		args:    "ship '#1' --verify true --merge when-green --poll 20ms --settle 0",
		reached: "git fetch -q ~/origin.git main && git grep -q done FETCH_HEAD -- work.txt",
	},
	{
		name:    "`bugfix` with a test runner that is not installed",
		files:   map[string]string{"tests/test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n"},
		args:    "bugfix 'The sum is wrong' --test no-such-runner",
		exit:    1,
		reached: "grep -q no-such-runner ~/messages",
	},
	{
		name:    "A verify command that is not installed",
		args:    "-n 20 --verify no-such-program",
		exit:    1,
		reached: "grep -q no-such-program ~/messages",
	},
	{
		name:    "A goal that `--until` shows to be met already",
		args:    "-n 20 --until 'test -f work.txt'",
		reached: "git diff --quiet",
	},
}
