package panel

// This file says, at the end of a run, what judged its work.

// Excused lists the verify commands that fail on the branch, and whose failures do not keep work off it.
func (p *GoalChecks) Excused() []string { return p.suite.Excused() }

// Unchecked returns the last screen's lines for a run whose work no command and no reviewer judged.
func (p *GoalChecks) Unchecked() []string {
	s, targets := p.judge.Work.Settings, p.targets
	hasCommand := len(s.Verify) > 0 || len(s.Review) > 0 || targets.Until+targets.Minimize+targets.Maximize != ""
	if hasCommand || s.Critic {
		return nil
	}
	return []string{"", "No check ran on this work. To have it tested, name a command with --verify."}
}
