//go:build long

package e2e

import (
	"slices"
	"strings"
	"testing"
)

// phasePrograms stop for good at the phase that ~/kill-at names, the first time that they reach it.
// The agent's first try fails the check, and every later one passes.
var phasePrograms = map[string]string{
	"../bin/reach": `#!/bin/sh
[ "$1" = "$(cat ~/kill-at)" ] && [ ! -e ~/reached ] || exit 0
echo $$ >~/reached; exec sleep 300`,

	"../bin/agent": `#!/bin/sh
[ "$LOOPTY_ROLE" = work ] || { reach wrapup; printf 'Try\n\n## What was attempted\nA try.\n'; exit; }
n=$LOOPTY_ITERATION
echo "try $n" | tee -a README ~/tries >"try-$n"
echo $((100 - n)) >score
if [ "$n" = 1 ]; then echo RED >state; else echo green >state; fi
if [ "$(cat ~/kill-at)" = wait ] && [ ! -e ~/reached ]; then
	echo "usage limit reached|$(($(date +%s) + 3600))" >&2; exit 1
fi
git add README; git commit -qm Unchecked --no-verify
reach agent`,

	"../bin/check": `#!/bin/sh
[ ! -e try-1 ] || reach verify
! grep -q RED state`,

	// The branch is measured in place of the work only while there is some.
	"../bin/measure": `#!/bin/sh
[ ! -s ~/tries ] || [ -e try-1 ] || reach visit
cat score`,

	"../bin/smudge": "#!/bin/sh\n[ ! -s ~/tries ] || reach revert\ncat",

	".git/hooks/pre-commit": `#!/bin/sh
git diff --cached --name-only | grep -qv '^\.loopty/' && exec reach pre-commit
[ "$(cat ~/kill-at)" != journal ] || [ -e ~/reached ] || { echo FORMATTED >>README; reach journal; }`,

	".git/hooks/post-commit": "#!/bin/sh\n[ -n \"$LOOPTY_ROLE\" ] || reach post-commit",
}

// TestLongUpgradeAfterAKill has each release killed in each phase, with all that it had started.
// Then the new binary runs the same command.
func TestLongUpgradeAfterAKill(t *testing.T) {
	t.Parallel()
	needLinux(t)

	upgrades := map[string]upgrade{}
	for phase, flags := range map[string][]string{
		"setup":       {"--worktree", "--branch=side", "--setup", "reach setup"},
		"agent":       nil,
		"wait":        nil,
		"verify":      nil,
		"wrapup":      nil,
		"revert":      {"--on-fail=revert"},
		"cooldown":    {"--cooldown=2s"},
		"visit":       {"--minimize", "measure", "--on-fail=carry"},
		"pre-commit":  nil,
		"post-commit": nil,
		"journal":     {"--track-journal"},
	} {
		upgrades[phase] = func(s *sandbox, old release) {
			addPhasePrograms(s, phase)
			args := slices.Concat([]string{"-n2", "--agent", "agent", "--verify", "check"}, flags)

			killInPhase(s, old, phase, args)
			if old.version == "0.2.0" && phase == "journal" {
				// That release took no note before hooks ran, so a hook's edit cannot be told from the user's.
				// It refuses the start itself, until the edit is taken out.
				old.start(s, args...).exits(1)
				mustContain(s.t, s.loopty(1, args...), "uncommitted edits")
				s.write("README", strings.Replace(s.read("README"), "FORMATTED\n", "", 1))
			}
			s.loopty(0, args...)

			auditUpgrade(s, phase)
		}
	}

	fromEachRelease(t, upgrades)
}

func addPhasePrograms(s *sandbox, phase string) {
	s.sh("echo green >state; echo 100 >score; git add -A; git commit -qm Project")
	s.sh("echo 'state filter=slow' >.git/info/attributes; git config filter.slow.smudge smudge")
	s.write("mine", "the user's own\n")
	s.write("../kill-at", phase)
	for name, content := range phasePrograms {
		s.write(name, content)
	}
}

func killInPhase(s *sandbox, old release, phase string, args []string) {
	if phase == "visit" {
		// The next start finds carried work, and has no figure for the branch.
		old.start(s, "-n1", "--agent", "agent", "--verify", "check").exits(2)
	}
	p := old.start(s, args...)

	if isPause := phase == "wait" || phase == "cooldown"; isPause {
		pauses := func() bool { return s.sh("grep -hs '^phase:' .git/loopty/runs/*/live.yaml || true") == "phase: "+phase }
		if !waitFor(pauses) {
			s.t.Fatalf("the release never came to a %s", phase)
		}
		s.write("../reached", "yes")
	}
	s.await("../reached")

	killAll(s)
	p.exits(killedBySignal)
}

// auditUpgrade checks that every try is in git and in the journal, and that only checked work is on the branch.
func auditUpgrade(s *sandbox, phase string) {
	branch := "main"
	if phase == "setup" {
		branch = "side"
	}

	tries := strings.Split(strings.TrimSpace(s.read("../tries")), "\n")
	mustContain(s.t, s.sh("git log --all -p"), tries...)
	mustContain(s.t, s.sh("git show "+branch+":README"), tries[len(tries)-1])
	if phase != "setup" && len(s.journal()) != len(tries) {
		s.t.Errorf("%d tries have %d journals", len(tries), len(s.journal()))
	}

	mustPrint(s, "git log "+branch+" --format=%s --grep=^Unchecked", "")
	mustPrint(s, "git log "+branch+" --format=%s -G'^(RED|FORMATTED)$' -- README state", "")
	mustPrint(s, "git log --all --format=%s -- mine; cat mine", "the user's own")
	mustPrint(s, "git status --porcelain -- ':!.loopty'", "?? mine")
	mustPrint(s, "find .git/loopty -name restoring.json -o -name before-hooks; git for-each-ref 'refs/loopty/*/aside'", "")
}
