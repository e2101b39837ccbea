package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/text"
)

// noPush stands in git's complaint where the remote's address would.
const noPush = "(loopty lets no agent push, so go on without it)"

var configValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// NoPushEnv returns the variables under which a push from the repository at dir to one of its remotes fails.
// Fetching still works, and so does a push from any other repository, such as one that a test suite makes.
func NoPushEnv(dir string) ([]string, error) {
	r, err := Open(dir)
	if errors.Is(err, ErrNoRepo) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	remotes := splitNUL(r.ask("config", "-z", "--get-regexp", `^remote\..*\.url$`))
	if len(remotes) == 0 {
		return nil, nil
	}

	settings := fmt.Sprintf("[url \"%s/\"]\n", noPush)
	for _, remote := range remotes {
		_, url, _ := strings.Cut(remote, "\n")
		settings += fmt.Sprintf("\tpushInsteadOf = \"%s\"\n", configValue.Replace(url))
	}

	file := filepath.Join(r.GitDir, "loopty", "no-push")
	if err := text.WritePrivate(file, []byte(settings)); err != nil {
		return nil, fmt.Errorf("keeping the agent from pushing: %w", err)
	}

	// git does not rewrite a remote's pushurl. Then every push from this repository is stopped, by a bad value for
	// a setting that only `git push` reads.
	for line := range strings.Lines(r.ask("-c", "include.path="+file, "remote", "--verbose")) {
		if !strings.HasSuffix(strings.TrimSpace(line), "(push)") || strings.Contains(line, noPush) {
			continue
		}
		if err := text.WritePrivate(file, []byte("[push]\n\trecurseSubmodules = "+noPush+"\n")); err != nil {
			return nil, fmt.Errorf("keeping the agent from pushing: %w", err)
		}
		break
	}

	// This is how git hands on its -c options. Some agent CLIs would drop GIT_CONFIG_KEY_0 as a secret, and git would
	// then refuse every command.
	options := os.Getenv("GIT_CONFIG_PARAMETERS")
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	common := patternSyntax.ReplaceAllString(r.CommonDir, `\$0`)
	for _, gitDir := range []string{common, common + "/worktrees/*"} {
		options += " " + quote("includeIf.gitdir:"+gitDir+".path") + "=" + quote(file)
	}
	return []string{"GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(options)}, nil
}
