package config

import (
	"os"

	"loopty/internal/text"
)

// beyondSandbox names the settings that open the sandbox further, or make loopty run or write something outside it.
var beyondSandbox = []string{"writable", "notify", "worktree-dir", "agent-path"}

// holdSandbox keeps the files that come with a clone from loosening a sandbox that a flag or a variable asks for.
//
// It reads the flag and the variable itself, since it is also called when a mistake in a file has cut loading short.
// --notify is told of that mistake.
func (set Set) holdSandbox(layers Layers) {
	sandbox := set.Find("sandbox")
	if sandbox == nil {
		return
	}

	word := os.Getenv(sandbox.Variable())
	for _, given := range layers.Flags[sandbox.Name] {
		word = given
	}
	if isAsked, _ := text.Bool(word); !isAsked {
		return
	}

	for _, name := range beyondSandbox {
		if s := set.Find(name); s != nil {
			s.Ignored = set.IgnoreTracked(name)
		}
	}
}

// OwnValues returns the values that the settings were given by anything but a tracked file.
func (set Set) OwnValues(names ...string) []string {
	var values []string
	for _, name := range names {
		if s := set.Find(name); s != nil {
			for _, c := range s.choices {
				if !c.tracked {
					values = append(values, c.values...)
				}
			}
		}
	}
	return values
}
