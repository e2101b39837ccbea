package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// A screen is a loopty on a pseudo-terminal.
type screen struct {
	*started
	keyboard *os.File
	drained  chan struct{}
	// seen is how much of the output earlier expectations have used up.
	seen int
}

func (s *sandbox) startOnScreen(columns uint16, args ...string) *screen {
	s.t.Helper()
	p := &screen{started: &started{Cmd: s.command(binary, args...), t: s.t}, drained: make(chan struct{})}
	var err error
	if p.keyboard, err = pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 24, Cols: columns}); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _, _ = p.Process.Kill(), p.keyboard.Close() })
	go func() {
		_, _ = io.Copy(&p.stdout, p.keyboard)
		close(p.drained)
	}()
	return p
}

// answer waits for something new on the screen, and then types.
func (p *screen) answer(shown, typed string) {
	p.t.Helper()
	if !waitFor(func() bool { return strings.Contains(p.stdout.String()[p.seen:], shown) }) {
		p.t.Fatalf("never saw %q in:\n%s", shown, &p.stdout)
	}
	p.seen += strings.Index(p.stdout.String()[p.seen:], shown) + len(shown)
	if _, err := p.keyboard.WriteString(typed); err != nil {
		p.t.Fatal(err)
	}
}

// ends is exits, with the output read to its end.
func (p *screen) ends(code int) string {
	p.t.Helper()
	p.exits(code)
	<-p.drained
	return p.stdout.String()
}

func specSandbox(t *testing.T, reviews string) *sandbox {
	s := newSandbox(t)
	agent, _ := filepath.Abs("testdata/spec-agent.sh")
	s.env = append(s.env, "LOOPTY_AGENT=sh '"+agent+"'", "REVIEWS="+reviews)
	return s
}

func TestSpecInterviewOnATerminal(t *testing.T) {
	t.Parallel()
	s := specSandbox(t, "unclear accept")
	s.write("../interview-1.sh", `echo 'LOOPTY: BLOCKED Which language?'; exit`)
	s.write("../interview-2.sh", `printf 'LOOPTY: BLOCKED How \033]0;title\007loud?\n'; exit`)

	p := s.startOnScreen(80, "spec", "greeter")
	p.answer("Which language?\r\n> ", "Cymraeg $(touch oops) ŵ\r")
	p.answer("How loud?\r\n> ", "\x03")
	p.ends(130)

	p = s.startOnScreen(80, "spec", "greeter", "--quiet")
	p.answer("How loud?\r\n> ", "\x04")
	mustContain(t, p.ends(1), "specs/greeter-questions.md")

	p = s.startOnScreen(80, "spec", "greeter")
	p.answer("How loud?\r\n> ", "\r")
	p.answer("say what to change.\r\n> ", "\r")
	p.answer("Which hand?\r\n> ", "Left\r")
	p.answer("How long?\r\n> ", "Briefly\r")
	mustContain(t, p.ends(0), "Verdict: accepted", "Read app.txt.")

	mustContain(t, s.read("../interview-3"),
		"Q: Which language?\nA: Cymraeg $(touch oops) ŵ\n", "Q: How loud?\nA: You decide.\n")
	mustContain(t, s.read("../review-2"), "A: Left\nA: Briefly\n")

	calls := s.sh("cut -d' ' -f1 ../calls | xargs")
	if calls != "interview interview interview work review interview review" {
		t.Errorf("the calls were: %s", calls)
	}
	if strings.Contains(s.read("../interview-4"), "Which language?") {
		t.Error("the second interview was not on the critic's questions alone")
	}
}

func TestSpecIsShownBeforeItIsBuilt(t *testing.T) {
	t.Parallel()
	s := specSandbox(t, "accept")
	s.write("../interview-1.sh", `echo 'LOOPTY: BLOCKED Which language? Options: Welsh | Basque'; exit`)
	const confirm = "say what to change.\r\n> "

	p := s.startOnScreen(80, "spec", "greeter")
	p.answer("2. Basque\r\n> ", "2\r")
	p.answer("Acceptance criteria", "")
	p.answer(confirm, "Be brief.\rBe kind.\r")
	p.answer(confirm, "no\r")
	mustContain(t, p.ends(2), "stopped before building")

	mustContain(t, s.read("../interview-2"), "A: Basque\n")
	mustContain(t, s.read("../interview-3"), "A: Be brief.\n", "Be kind.\n")
	if s.exists("../work-1") {
		t.Error("the spec was built without consent")
	}
}

// resumeSpec sends a signal during one agent call, and expects the next invocation to lose and repeat nothing else.
func resumeSpec(t *testing.T, signal syscall.Signal, call string) {
	s := specSandbox(t, "1")
	s.write("../"+call+".sh", "echo draft >>app.txt; echo yes >~/reached; sleep 600")

	p := s.start("spec", "greeter", "--max", "2")
	s.await("../reached")
	p.signal(signal)
	_ = p.Wait()
	mustContain(t, s.loopty(2, "spec", "greeter", "--max", "2"), "not accepted after 2 rounds")

	const want = "Build: greeter (round 2)\nBuild: greeter (round 1)\nSpecify: greeter\nStart"
	if log := s.sh("git log --format=%s; git status --porcelain"); log != want {
		t.Errorf("the branch is:\n%s", log)
	}
	if calls := s.sh("wc -l <../calls"); calls != "6" {
		t.Errorf("%s calls, want five and the one that was cut short", calls)
	}
}

func TestSpecResumesAfterAKill(t *testing.T) {
	t.Parallel()
	resumeSpec(t, syscall.SIGKILL, "work-2")
}
