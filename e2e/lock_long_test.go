//go:build long

package e2e

import "testing"

// git reads the index again after the hook, and by then it would hold the next agent's work.
func TestLongKilledRunsCommitCannotLandTheNextRunsWork(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	killDuringHook(s)

	const releasesHookAndFails = "test ! -f bad || { touch ../go; sleep 2; false; }"
	out := s.loopty(2, "-n1", "--no-wrapup", "--verify", releasesHookAndFails, "--agent", "echo x >bad")

	if landed := s.sh("git log --format=%s -- bad"); landed != "" {
		t.Errorf("work that failed its check is on the branch, in %q", landed)
	}
	mustContain(t, out, "a git command of the killed loopty had not finished")
	s.mustBeGone("../hook")
}
