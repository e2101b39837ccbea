package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"loopty/internal/config"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

func testCommands() table {
	return table{
		{Name: "run", Operands: "[PROMPT_FILE]", Settings: []any{new(config.Goal), new(config.Loop)}},
		{Name: "status", Settings: []any{new(config.Selection)}},
		{Name: "steer", Operands: "TEXT...", Settings: []any{new(config.Selection)}},
	}
}

// read returns the command that a line names, its flags as the library collects them, and its operands.
func read(args string) (string, error) {
	var got []string
	commands := testCommands()
	for i := range commands {
		commands[i].onlyPrints = true
		commands[i].Action = func(_ context.Context, in *Invocation) error {
			got = []string{in.Command.Name}
			for _, name := range slices.Sorted(maps.Keys(in.Layers.Flags)) {
				got = append(got, name+"="+strings.Join(in.Layers.Flags[name], "+"))
			}
			got = append(got, in.Operands...)
			return nil
		}
	}

	ctx, out := context.Background(), ui.New()
	in := &Invocation{UI: out, Events: progress.NewEvents(ctx, out), commands: commands}
	err := in.dispatch(ctx, strings.Split(args, ","))
	return strings.Join(got, ","), err
}

// The arguments in these tables are separated by commas.
func TestFlagsMayStandAnywhere(t *testing.T) {
	for args, want := range map[string]string{
		"-n,5":                      "run,max-iters=5",
		"-n5":                       "run,max-iters=5",
		"-n=5":                      "run,max-iters=5",
		"-qn5":                      "run,max-iters=5,quiet=true",
		"-n,1,--max-iters,2":        "run,max-iters=2",
		"-ga=b":                     "run,goal=a=b",
		"-model,opus":               "run,model=opus",
		"goal.md,-n,010":            "run,max-iters=010,goal.md",
		"--verify, a,--verify=b=c":  "run,verify= a+b=c",
		"--no-commit=no":            "run,no-commit=no",
		"-g,- a list item":          "run,goal=- a list item",
		"-g,status":                 "run,goal=status",
		"-g,--":                     "run,goal=--",
		"--agent-arg,--quiet":       "run,agent-arg=--quiet",
		"--agent-arg,--help":        "run,agent-arg=--help",
		"--format,json,status":      "status,format=json",
		"-C,dir,status":             "status",
		"-Cdir,status":              "status",
		"steer,use,--run,x,the API": "steer,run=x,use,the API",
		"steer,--,--run,x":          "steer,--run,x",
		"steer,help":                "steer,help",
		"steer,h,status":            "steer,h,status",
	} {
		if got, err := read(args); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", args, got, err, want)
		}
	}
}

func TestSlipsInArgumentsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-n":                "-n needs a value",
		"--verify,-n,5":     "--verify needs a value",
		"--verfy,x":         "did you mean --verify?",
		"-verfy,x":          "did you mean --verify?",
		"--wrapup-t=5":      "did you mean --wrapup-timeout?",
		"-qx":               "unknown flag -x",
		"---n":              "---n",
		"--verify,x,status": "unknown flag --verify",
		"status,--verify,x": "unknown flag --verify",
		"status,extra":      "extra",
		"steer":             "TEXT",
		"statsu":            "status",
		"--help,--verfy":    "did you mean --verify?",
	} {
		_, err := read(args)
		stop := stage.AsStop(err)
		if said := stop.Message + "\n" + stop.Hint; stop.Reason != stage.Usage || !strings.Contains(said, want) {
			t.Errorf("%s: ended as %s with %q, want a word of %q", args, stop.Reason, said, want)
		}
	}
}
