package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// awkwardGoal holds all that a shell, or Claude Code's own expansion, would act on.
const awkwardGoal = "Say \"hello\", it's $(touch spliced) !`touch spliced` $HOME \\n\n  then a second line; ünï"

// savedWords is where the skill leaves what the user typed.
const savedWords = ".loopty/slash-words"

// slash sends words as Claude Code's hook does, and returns the answer.
func (s *sandbox) slash(words string) string {
	s.t.Helper()
	quoted, _ := json.Marshal(words)
	shim := inSource("plugin/slash.sh")
	cmd := s.command("sh", shim)
	cmd.Stdin = strings.NewReader(`{"command_args":` + string(quoted) + `}`)
	out, err := cmd.Output()
	var answer struct {
		Continue   *bool
		StopReason string
	}
	if err != nil || json.Unmarshal(out, &answer) != nil || answer.Continue == nil || *answer.Continue {
		s.t.Fatalf("/loopty %s: %v\n%s", words, err, out)
	}
	return answer.StopReason
}

func TestSlash(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.env = append(s.env, "CLAUDECODE=1", "LOOPTY_NO_WRAPUP=1",
		`LOOPTY_AGENT=cat >../prompt; echo "outer=$CLAUDECODE" >>work; echo Work; until [ -e ../go ]; do sleep 0.05; done`)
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
	if n, left := s.status().Iterations, s.sh("ls . .loopty"); n != 3 || strings.Contains(left, "spliced") || strings.Contains(left, "slash-words") {
		t.Errorf("%d iterations, and the files:\n%s", n, left)
	}
}

func TestSlashWithoutLooptySaysHowToInstall(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	shim := inSource("plugin/slash.sh")
	s.sh(`ln -s "$(command -v dirname)" "$(command -v grep)" ../bin/`)
	s.env = append(s.env, "PATH="+filepath.Join(s.home, "bin"))
	out, err := s.command("/bin/sh", shim).CombinedOutput()
	if mustContain(t, string(out), "/install.sh"); exitCode(err) != 2 {
		t.Errorf("got %v, want the exit code that blocks the prompt", err)
	}
}

func TestPluginHasTheProgramsVersion(t *testing.T) {
	manifest, _ := os.ReadFile(inSource("plugin/.claude-plugin/plugin.json"))
	mustContain(t, string(manifest), `"version": "`+newSandbox(t).status().Version+`"`)
}
