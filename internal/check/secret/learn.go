package secret

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// ForgeTokens names every variable that may hold a forge's or Jira's token.
var ForgeTokens = []string{
	"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
	"GITEA_TOKEN",
	"JIRA_TOKEN", "JIRA_API_TOKEN",
}

// Allowed reports whether the user has said that a path may hold test keys, and so has nothing to hide.
type Allowed func(path string) bool

// LearnEnvironment learns the secrets in loopty's own variables.
func LearnEnvironment() {
	var variables []variable
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		variables = append(variables, variable{name: name, value: value})
	}
	remember(secretsOf(variables), true)
}

// LearnToken learns a token that is in no variable, under the name of what gave it.
func LearnToken(origin, token string) {
	if len(token) >= shortest {
		remember([]variable{{name: origin, value: token}}, true)
	}
}

// LearnCheckout learns the secrets in the .env files of the user's checkout, and in the URLs of its remotes.
// A file that cannot be read is passed over: the agent cannot read it either, or it is no file of variables.
// It also learns which ignored files are private, whatever they hold.
func LearnCheckout(repo *git.Repo, allowed Allowed) {
	private := repo.PrivateFiles()
	known.Lock()
	known.private = private
	known.Unlock()

	var variables []variable
	for _, file := range repo.FilesNamed("*.env*", ".dev.vars") {
		full := filepath.Join(repo.Root, file)
		info, err := os.Stat(full)
		if err != nil || !info.Mode().IsRegular() || !holdsVariables(file) || allowed(file) {
			continue
		}

		content, _ := text.ReadFile(full, text.MaxFile)
		variables = append(variables, parseEnv(file, content)...)
	}

	for _, address := range repo.RemoteURLs() {
		login := urlHost().FindStringSubmatch(address)
		if login != nil && login[1] != "" {
			variables = append(variables, variable{name: "the login", value: login[0], file: "a remote's URL"})
		}
	}
	remember(secretsOf(variables), true)
}

// holdsVariables is wider than IsEnvFile, since projects do commit an .envrc or a test.env.
func holdsVariables(file string) bool {
	name := strings.ToLower(path.Base(file))
	if stem, found := strings.CutSuffix(name, ".env"); found {
		return IsEnvFile(".env." + stem)
	}
	return IsEnvFile(name) || slices.Contains([]string{".envrc", ".envrc.local", ".dev.vars"}, name)
}

// NoteCommands keeps the passwords in the user's command lines out of journals, reports and pull requests.
// The agent is still told each whole line, since it may have to run it.
func NoteCommands(lines []string) {
	for _, password := range passwordsIn(strings.Join(lines, "\n")) {
		remember([]variable{{value: password}}, false)
	}
}

// NoteChange does the same for the secrets that a change puts in .env files, which an agent may repeat as it deletes
// the file. They may be its own inventions, so a later change is free to use them.
func NoteChange(change stage.Change, allowed Allowed) error {
	private := func(path string) bool { return IsEnvFile(path) && !allowed(path) }
	if !slices.ContainsFunc(git.Paths(change.Files), private) {
		return nil
	}

	var variables []variable
	err := change.Added(func(path string, _ int, line string) {
		if private(path) {
			variables = append(variables, parseEnv(path, line)...)
		}
	})
	if err != nil {
		return fmt.Errorf("reading the change's .env files: %w", err)
	}

	remember(secretsOf(variables), false)
	return nil
}

// ExemptTracked stops hiding the values that a commit holds, which are no secret from anybody who has the repository.
func ExemptTracked(repo *git.Repo, commit string) {
	known.Lock()
	defer known.Unlock()
	known.tracked = &tracked{repo: repo, commit: commit}
}

// tracked says which known values a commit holds. To search a large repository takes seconds, so it is searched
// only for a value that has turned up somewhere.
type tracked struct {
	repo *git.Repo
	// commit is "" before the first one.
	commit string
	// answers holds a bool for the text of each spelling that was looked for.
	answers sync.Map
}

func (t *tracked) holds(s spelling) bool {
	if t == nil || t.commit == "" {
		return false
	}

	answer, asked := t.answers.Load(s.text)
	if !asked {
		answer = t.repo.Mentions(t.commit, s.text, s.value)
		t.answers.Store(s.text, answer)
	}
	return answer == true
}
