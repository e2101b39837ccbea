package cli

import (
	"strings"
	"testing"

	"loopty/internal/config"
	"loopty/internal/stage"
)

func testCommands() table {
	return table{
		{Name: "run", Operands: "[PROMPT_FILE]", Settings: []any{new(config.Goal), new(config.Loop)}},
		{Name: "status", Settings: []any{new(config.Selection)}},
		{Name: "steer", Operands: "TEXT...", Settings: []any{new(config.Selection)}},
	}
}

// The arguments in these tables are separated by commas.
func sortLine(args string) (commandLine, error) {
	return sortArgs(strings.Split(args, ","), testCommands())
}

func TestArgumentsAreSorted(t *testing.T) {
	for args, want := range map[string]string{
		"-n,5":                      "run,--max-iters=5,--",
		"-n5":                       "run,--max-iters=5,--",
		"-n=5":                      "run,--max-iters=5,--",
		"-qn5":                      "run,--quiet,--max-iters=5,--",
		"goal.md,-n,010":            "run,--max-iters=010,--,goal.md",
		"--verify,a,--verify=b=c":   "run,--verify=a,--verify=b=c,--",
		"--no-commit=no":            "run,--no-commit=false,--",
		"-g,- a list item":          "run,--goal=- a list item,--",
		"-g,status":                 "run,--goal=status,--",
		"--agent-arg,--quiet":       "run,--agent-arg=--quiet,--",
		"--format,json,status":      "status,--format=json,--",
		"-C,dir,status":             "status,--",
		"steer,use,--run,x,the API": "steer,--run=x,--,use,the API",
		"steer,--,--run,x":          "steer,--,--run,x",
	} {
		line, err := sortLine(args)
		if got := strings.Join(line.sorted(), ","); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", args, got, err, want)
		}
	}
}

func TestSlipsInArgumentsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-n":                "-n needs a value",
		"--verify,-n,5":     "--verify needs a value",
		"--verfy,x":         "--verify",
		"-verify,x":         "--verify",
		"--no-commit=maybe": "--no-commit needs no value",
		"status,--verify,x": "--verify",
		"status,extra":      "extra",
		"steer":             "TEXT",
		"statsu":            "status",
	} {
		_, err := sortLine(args)
		stop := stage.AsStop(err)
		if said := stop.Message + "\n" + stop.Hint; stop.Reason != stage.Usage || !strings.Contains(said, want) {
			t.Errorf("%s: ended as %s with %q, want a word of %q", args, stop.Reason, said, want)
		}
	}
}

func TestHelpNeedsNoOperands(t *testing.T) {
	for _, args := range []string{"steer,--help", "help,steer", "-h,steer"} {
		if line, err := sortLine(args); err != nil || !line.help || line.command.Name != "steer" {
			t.Errorf("%s: got %+v (%v)", args, line, err)
		}
	}
}
