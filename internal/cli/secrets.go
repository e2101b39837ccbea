package cli

import (
	"slices"

	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/proc/sandbox"
)

// commandSettings are the settings that hold command lines, which reports and pull requests quote.
var commandSettings = []string{"verify", "review", "setup", "until", "minimize", "maximize", "agent", "agent-arg"}

// secretSettings shares its names with the loop's, so that every command follows them, whether or not it has the flags.
type secretSettings struct {
	AllowSecret []string `flag:"allow-secret" adds:"yes"`
	Writable    []string `flag:"writable" adds:"yes"`
}

// GuardSecrets learns the secrets of the user's checkout and settings, which nothing that loopty writes then repeats.
func (in *Invocation) GuardSecrets() {
	var s secretSettings
	_ = config.Declare(&s).Load(in.Layers) // A mistake in the settings is the command's to report.

	in.Project.Anchor(s.AllowSecret)
	secret.LearnCheckout(in.Project.Git(), s.AllowSecret)

	for _, setting := range in.Settings {
		if slices.Contains(commandSettings, setting.Name) {
			secret.NoteCommands(setting.Values())
		}
	}
}

// WithheldTokens names the tokens of forges and Jira, which no agent or check gets, in the sandbox or out of it.
// It leaves out those of a login that the user gave back with --writable. A tracked file cannot do that.
func (in *Invocation) WithheldTokens() []string {
	settings := config.Declare(new(secretSettings))
	_ = settings.Load(in.Layers) // A mistake in the settings is the command's to report.

	named, _ := sandbox.Named(settings.OwnValues("writable"), in.Project.Dir) // So is a path that is missing.
	givenBack := sandbox.GivenBack(named)
	return slices.DeleteFunc(slices.Clone(secret.ForgeTokens), func(name string) bool {
		return slices.Contains(givenBack, name)
	})
}
