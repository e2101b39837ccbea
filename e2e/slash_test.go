package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// awkwardGoal holds all that a shell, or Claude Code's own expansion, would act on.
const awkwardGoal = "Say \"hello\", it's $(touch spliced) !`touch spliced` $HOME \\n\n  then a second line; ünï"

// savedWords is where the skill leaves what the user typed.
const savedWords = ".loopty/slash-words"

// A hookAnswer is what a hook tells Claude Code.
type hookAnswer struct {
	Continue   *bool  // false keeps the prompt from the model
	StopReason string // shown to the user
}

// slash sends words as Claude Code's hook does, and returns the answer.
func (s *sandbox) slash(words string) string {
	s.t.Helper()

	quoted, err := json.Marshal(words)
	if err != nil {
		s.t.Fatal(err)
	}

	cmd := s.command("sh", inSource("plugin/slash.sh"))
	cmd.Stdin = strings.NewReader(`{"command_args":` + string(quoted) + `}`)
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("/loopty %s: %v\n%s", words, err, out)
	}

	var answer hookAnswer
	if err := json.Unmarshal(out, &answer); err != nil {
		s.t.Fatalf("/loopty %s: %v\n%s", words, err, out)
	}
	if answer.Continue == nil || *answer.Continue {
		s.t.Fatalf("/loopty %s would reach the model:\n%s", words, out)
	}

	return answer.StopReason
}

func TestSlashStartsSteersAndResumesARun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const agent = `cat >../prompt; echo "outer=$CLAUDECODE" >>work; echo Work; ` + untilGo
	s.env = append(s.env, "CLAUDECODE=1", "LOOPTY_NO_WRAPUP=1", "LOOPTY_AGENT="+agent)
	t.Cleanup(func() { _ = s.command(binary, "stop", "--now").Run() })

	mustContain(t, s.slash(""), "/loopty resume")
	mustContain(t, s.slash("stauts"), "did you mean status")
	mustContain(t, s.slash(`"a goal" 0s`), "must be more than 0")

	mustContain(t, s.slash(`"`+awkwardGoal+`" 10m 5x`), "in the background")
	s.await("work")
	mustContain(t, s.read("../prompt"), awkwardGoal)
	mustContain(t, s.slash("status"), `Say "hello"`)

	s.slash(`steer "-mind the $(gap)"`)
	s.slash("stop")
	s.write("../go", "")
	s.loopty(0, "wait")
	if work := s.read("work"); work != "outer=\n" {
		t.Errorf("want one iteration, free of the outer Claude Code; got %q", work)
	}

	s.write(savedWords, "resume 2x\n")
	mustContain(t, s.loopty(0, "slash", "--saved"), "in the background")
	s.loopty(0, "wait")
	mustContain(t, s.read("../prompt"), awkwardGoal, "-mind the $(gap)")

	if iterations := s.status().Iterations; iterations != 3 {
		t.Errorf("%d iterations, want 3", iterations)
	}
	if s.exists("spliced") {
		t.Error("a shell ran part of the goal")
	}
	if s.exists(savedWords) {
		t.Error("the saved words were left to be used again")
	}
}

func TestSlashWithoutLooptySaysHowToInstall(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`ln -s "$(command -v dirname)" "$(command -v grep)" ../bin/`)
	s.env = append(s.env, "PATH="+filepath.Join(s.home, "bin"))

	// Exit 2 makes Claude Code block the prompt.
	out := launch(t, s.command("/bin/sh", inSource("plugin/slash.sh"))).exits(2)

	mustContain(t, out, "/install.sh")
}

func TestPluginHasTheProgramsVersion(t *testing.T) {
	t.Parallel()

	version := newSandbox(t).status().Version

	mustContain(t, readDoc(t, "plugin/.claude-plugin/plugin.json"), `"version": "`+version+`"`)
}
