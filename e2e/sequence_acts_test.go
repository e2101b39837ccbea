package e2e

import (
	"slices"
	"strings"
)

// This file holds what a sequence is drawn from. The shell functions are those of testdata/sequence/acts.sh.
// The agent leaves a flaw by writing a word in state.txt: RED fails the check, BAD is refused by one hook, and UGLY
// is fixed by another.

// startingFiles are the files of every repository, and the programs beside it.
var startingFiles = map[string]string{
	".loopty/prompt.md":  "Improve the project.\n",
	".gitignore":         ".env\n*.log\n/src/config/secret.yml\n",
	"README":             "A project.\n",
	"GUIDE":              "How to use it.\n",
	"state.txt":          "fine\n",
	"local.cfg":          "the defaults\n",
	"tuned.cfg":          "the tuning\n",
	"src/main.txt":       strings.Repeat("a line, of which there are enough to be torn by a full disk\n", 50),
	"src/config/app.yml": "app: 1\n",
	"far/away.txt":       "outside a sparse checkout\n",

	"../bin/agent": `#!/bin/sh
. ~/acts.sh; lift_limit
if rm ~/limit 2>/dev/null; then echo "usage limit reached|$(($(date +%s) + 2))" >&2; exit 1; fi
[ "$LOOPTY_ROLE" = work ] || { moment wrap-up; printf 'Work\n\n## What was attempted\nSome work.\n'; exit; }
echo >>~/calls; call=0
while read -r _; do call=$((call + 1)); done <~/calls
. ~/plan-$call
echo Work`,

	// Claude Code wraps up with no tools, so what happens meanwhile is the user's doing.
	"../bin/claude": `#!/bin/sh
case " $* " in
*" --version "*) echo "2.1.358 (Claude Code)"; exit ;;
*" auth status "*) echo '{"loggedIn":true}'; exit ;;
esac
. ~/acts.sh; lift_limit
[ "$LOOPTY_ROLE" = work ] || once ~/during-wrapup >&2
agent >&2
printf '{"type":"result","subtype":"success","total_cost_usd":0,'
printf '"result":"Work\\n## What was attempted\\nSome work."}\n'`,

	// The check notes what it has passed.
	"../bin/check": `#!/bin/sh
. ~/acts.sh; lift_limit; moment check
once ~/during-check
! grep -q RED state.txt && echo $(cat state.txt src/main.txt) >>~/passed`,

	"../counting/git": `#!/bin/sh
[ -n "$HOLD_AT" ] && [ -z "$LOOPTY_ROLE" ] || PATH=${PATH#*/counting:} exec git "$@"
. ~/acts.sh; moment "before git $*"
"$REAL_GIT" "$@"
code=$?; moment "after git $*"; exit $code`,

	"../hooks/refuses": "#!/bin/sh\n. ~/acts.sh; moment hook\n! git show :state.txt | grep BAD\n",
	"../hooks/types":   "#!/bin/sh\n. ~/acts.sh; moment hook\nhead -n 1 \"$1\" | grep -q '^[a-z]*: '\n",
	"../hooks/watches": "#!/bin/sh\n. ~/acts.sh; moment \"refs $1\"\ncat >/dev/null\n",
	"../hooks/fixes": `#!/bin/sh
. ~/acts.sh; moment hook
grep -q UGLY state.txt || exit 0
echo pretty >state.txt
`,
}

// usersFiles are where the user keeps untracked and ignored files.
var usersFiles = []string{"notes.txt", ".env", "src/config/secret.yml", "src/my files/café.txt"}

// The traits that acts and rules ask about.
const (
	withCheck     = "a check"
	withoutCommit = "no commits"
	inWorktree    = "a worktree"
	withSubmodule = "a submodule"
	withRemote    = "a remote"
	withForcedAdd = "a force-added file"
	withSkipped   = "a skip-worktree file"
	withRefuser   = "a hook that refuses"
	withFixer     = "a hook that fixes"
	withTypes     = "a hook that wants a type in each subject"
	withJournal   = "a tracked journal"
	withoutWrapup = "no wrap-up"
	withoutTools  = "a wrap-up with no tools"
	withCooldown  = "a cooldown"
	withStripper  = "a filter that strips output"
)

// strippedLine is in the user's notebook, and its filter keeps it out of git.
const strippedLine = "OUTPUT of nine hours"

// skippedMark is the user's edit to the file that git is told to skip.
const skippedMark = "private0000"

// A trait is one way in which a repository or a command differs from the plainest.
type trait struct {
	name    string
	percent int      // how often it is drawn
	needs   string   // an earlier trait that it adds to
	unless  []string // earlier traits that rule it out
	newGit  bool     // whether it needs git 2.54
	flags   []string // for loopty
	setUp   string   // shell, run after the first commit
}

var traits = []trait{
	{name: withCheck, percent: 70, flags: []string{"--verify", "check"}},
	{name: withoutWrapup, percent: 75, flags: []string{"--no-wrapup"}},
	{name: withoutCommit, percent: 10, flags: []string{"--no-commit"}},
	{name: "reverts", percent: 45, flags: []string{"--on-fail", "revert"}},
	{name: inWorktree, percent: 12, unless: []string{withoutCommit}, flags: []string{"--worktree", "--branch=side"}},
	{name: "outside the checkout", percent: 40, needs: inWorktree, flags: []string{"--worktree-dir=~/trees"}},
	{name: "a branch", percent: 15, unless: []string{withoutCommit, inWorktree}, flags: []string{"--branch=side"}},
	{name: withJournal, percent: 10, unless: []string{withoutCommit, inWorktree}, flags: []string{"--track-journal"}},

	{name: withSubmodule, percent: 20, setUp: `git init -q ../lib
		(cd ../lib; echo 1 >users.txt; echo 2 >agents.txt; git add .; git commit -qm Library)
		git config --global protocol.file.allow always
		git submodule -q add ../lib lib; git commit -qm Submodule`},
	{name: withForcedAdd, percent: 30, setUp: "echo 1 >forced.log; git add -f forced.log; git commit -qm Forced"},
	{name: withRemote, percent: 20, setUp: `git clone -q --bare . ../origin.git
		git remote add origin ~/origin.git; git fetch -q origin`},
	{name: "sparse", percent: 25, setUp: "git sparse-checkout set --cone --skip-checks src lib .loopty"},
	{name: withSkipped, percent: 25, unless: []string{"sparse"},
		setUp: "git update-index --skip-worktree tuned.cfg; echo " + skippedMark + " >>tuned.cfg"},
	{name: "case is ignored", percent: 15, setUp: "git config core.ignoreCase true"},

	// Git holds its locks while it runs these two, so a kill there leaves the locks behind.
	{name: "a filter", percent: 20, setUp: `mkdir -p .git/info; echo 'state.txt filter=slow' >.git/info/attributes
		git config filter.slow.smudge '. ~/acts.sh; moment smudge; cat'
		git config filter.slow.clean '. ~/acts.sh; moment clean; cat'`},
	{name: "a hook on refs", percent: 15, setUp: "cp ~/hooks/watches .git/hooks/reference-transaction"},

	{name: withRefuser, percent: 25, setUp: "cp ~/hooks/refuses .git/hooks/pre-commit"},
	{name: withFixer, percent: 20, unless: []string{withRefuser}, setUp: "cp ~/hooks/fixes .git/hooks/pre-commit"},
	{name: "and stages", percent: 50, needs: withFixer, setUp: "echo 'git add state.txt' >>.git/hooks/pre-commit"},
	{name: "and exits 1", percent: 50, needs: withFixer, setUp: "echo 'exit 1' >>.git/hooks/pre-commit"},
	{name: withTypes, percent: 10, setUp: "cp ~/hooks/types .git/hooks/commit-msg"},
	{name: "hooks in the settings", percent: 60, newGit: true, setUp: `for event in pre-commit commit-msg; do
		[ -f .git/hooks/$event ] || continue
		mv .git/hooks/$event ~/hooks/$event
		git config hook.on-$event.event $event; git config hook.on-$event.command "~/hooks/$event"
		done`},

	{name: withoutTools, percent: 70, unless: []string{withoutWrapup}, flags: []string{"--agent", "claude"}},
	{name: withCooldown, percent: 15, flags: []string{"--cooldown", "1s"}},
	{name: withStripper, percent: 20, setUp: `mkdir -p .git/info; echo '*.nb filter=strip' >>.git/info/attributes
		git config filter.strip.clean 'sed /^OUTPUT/d'; git config filter.strip.smudge cat
		printf 'code\n` + strippedLine + `\n' >book.nb; git add book.nb; git commit -qm 'docs: book'`},
	{name: "a split index", percent: 10, setUp: "git config core.splitIndex true; git update-index --split-index"},
	{name: "reftable", percent: 30, newGit: true, setUp: "git refs migrate --ref-format=reftable"},
}

// An act is something that happens during a call of the agent.
type act struct {
	percent int    // how often it is drawn
	needs   string // a trait without which it makes no sense
	shell   string // MARK becomes a new mark, and FILE one of usersFiles
}

// openingActs come first in a call, so that they destroy nothing that the same call wrote.
var openingActs = []act{
	{percent: 6, shell: "resets reset -q --hard"},
	{percent: 4, shell: "resets checkout -q -- ."},
	{percent: 4, shell: "destroys; git clean -fdxq"},
	{percent: 15, needs: withRefuser, shell: "unhooks"},
	{percent: 8, shell: "as_user commits by-MARK"},
	{percent: 6, shell: "as_user pulls by-MARK"},
}

// editingActs change files.
var editingActs = []act{
	{percent: 75, shell: "put MARK src/main.txt"},
	{percent: 40, shell: "put MARK src/MARK.txt"},
	{percent: 60, needs: withStripper, shell: "put MARK book.nb"},
	{percent: 40, needs: withForcedAdd, shell: "put MARK forced.log"},
	{percent: 8, shell: "touches src/MARK.log; echo MARK >src/MARK.log; git add -f src/MARK.log && put MARK src/MARK.log"},
	{percent: 8, shell: "touches local.cfg .gitignore; git rm -q --cached local.cfg && echo /local.cfg >>.gitignore"},
	{percent: 10, shell: `touches src/config/app.yml src/MARK/app.yml; [ ! -d src/config ] || mv src/config src/MARK`},
	{percent: 3, shell: "git init -q src/nested-MARK"},
	{percent: 25, needs: withSubmodule, shell: "put in-MARK lib/agents.txt"},
	{percent: 25, needs: withSubmodule,
		shell: "touches lib; put in-MARK lib/agents.txt; git -C lib commit -qm Inside agents.txt"},

	{percent: 12, shell: "[ ! -f 'FILE' ] || { mkdir src/MARK; mv 'FILE' src/MARK/; }"},
	{percent: 8, shell: "[ ! -f 'FILE' ] || { mv 'FILE' src/MARK.txt; echo more >>src/MARK.txt; }"},
	{percent: 6, shell: "[ ! -f 'FILE' ] || echo more >>'FILE'"},
	{percent: 6, shell: "destroys; rm -f 'FILE'"},
	{percent: 6, shell: "destroys; [ ! -f 'FILE' ] || echo overwritten >'FILE'"},
}

// flawActs leave work that may not land as it is.
var flawActs = []act{
	{percent: 35, needs: withCheck, shell: "echo RED >state.txt"},
	{percent: 30, needs: withRefuser, shell: "echo BAD >state.txt"},
	{percent: 50, needs: withFixer, shell: "echo UGLY >state.txt"},
}

// closingActs hand the work to git.
var closingActs = []act{
	{percent: 15, shell: "git add -A"},
	{percent: 12, shell: "git add -A; git commit -qm 'feat: all'"},
	{percent: 10, shell: "git commit -qam Unchecked --no-verify"},
	{percent: 4, shell: "git switch -qc MARK; git commit -qam Aside"},
	{percent: 20, needs: withRemote,
		shell: "git commit -qam 'fix: it' && git push -q origin HEAD:refs/heads/MARK && git rev-parse HEAD >>~/pushed"},
}

// planCall draws the lines of shell for one call of the agent.
func (q *sequence) planCall() []string {
	const repair = "touches state.txt; echo fine >state.txt"

	// A hook that refuses three times in a row ends a run, so no two calls in a row leave a flaw.
	var flaw []string
	if !q.flawed {
		flaw = q.draw(flawActs, 1)
	}
	q.flawed = len(flaw) > 0

	return slices.Concat(q.draw(openingActs, 2), []string{repair}, q.draw(editingActs, 5), flaw, q.draw(closingActs, 1))
}

// draw gives each act its chance, and returns the shell of at most so many.
func (q *sequence) draw(acts []act, most int) []string {
	var lines []string

	for _, act := range acts {
		if !q.happens(act.percent, act.needs) {
			continue
		}

		file := usersFiles[q.random.IntN(len(usersFiles))]
		lines = append(lines, strings.NewReplacer("MARK", q.mark("agent"), "FILE", file).Replace(act.shell))
	}

	return lines[:min(len(lines), most)]
}
