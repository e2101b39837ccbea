package secret

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A spelling is one way in which a known value may be written.
type spelling struct {
	text  string
	value string
	// origin names the variable that holds the value.
	origin string
	// own is set for the user's secrets. The others were only seen on the way, and do not make a change fail.
	own bool
}

// known holds the values that were learnt. It belongs to the process, so that no writer can be built without it.
var known struct {
	sync.Mutex
	// spellings is longest first, since one may hold another. It is replaced, and never changed in place.
	spellings []spelling
	// private names the user's private files, by blob.
	private map[string]string
}

func knownSpellings() []spelling {
	known.Lock()
	defer known.Unlock()
	return known.spellings
}

// remember adds secrets to those that are known, for good.
func remember(secrets []variable, own bool) {
	known.Lock()
	defer known.Unlock()

	all := slices.Clone(known.spellings)
	for _, v := range secrets {
		origin := v.name
		if v.file != "" {
			origin += " in " + v.file
		}

		for _, text := range spellingsOf(v.value) {
			isKnown := func(s spelling) bool { return s.text == text && (s.own || !own) }
			if !slices.ContainsFunc(all, isKnown) {
				all = append(all, spelling{text: text, value: v.value, origin: origin, own: own})
			}
		}
	}

	slices.SortStableFunc(all, func(a, b spelling) int { return len(b.text) - len(a.text) })
	known.spellings = all
}

// spellingsOf returns a value as it is, and as it stands in a URL, in XML, in JSON and in base64.
func spellingsOf(value string) []string {
	byGo, _ := json.Marshal(value) // It escapes <, > and &, which other encoders do not.
	byOthers := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	spellings := []string{value, url.QueryEscape(value), html.EscapeString(value), string(byGo[1 : len(byGo)-1]), byOthers}

	// The two ends of the base64 depend on what is around the value, such as the user's name in a Basic login.
	for skipped := range 3 {
		if whole := (len(value) - skipped) / 3 * 3; whole >= 9 {
			spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(value[skipped:][:whole])))
		}
	}
	return spellings
}

// ownIn returns the first of the user's secrets that stands in s and is not tracked.
func ownIn(s string, t *tracked) (spelling, bool) {
	for _, candidate := range knownSpellings() {
		if candidate.own && strings.Contains(s, candidate.text) && !t.holds(candidate) {
			return candidate, true
		}
	}
	return spelling{}, false
}

// kind is what a finding calls the secret.
func (s spelling) kind() string { return "the secret value of " + s.origin }

// Hide replaces the user's own secrets in s, and leaves all else as it is. It is the part of Redact that is safe
// for a text that an agent or a parser must still understand.
func Hide(s string) string { return replaceKnown(s, true) }

func replaceKnown(s string, ownOnly bool) string {
	for _, candidate := range knownSpellings() {
		if candidate.own || !ownOnly {
			s = strings.ReplaceAll(s, candidate.text, redacted)
		}
	}
	return s
}

// ForgeTokens names every variable that may hold a forge's or Jira's token.
var ForgeTokens = []string{
	"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
	"GITEA_TOKEN", "FORGEJO_TOKEN", "GITLAB_TOKEN",
	"JIRA_TOKEN", "JIRA_API_TOKEN",
}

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
// It also learns which ignored files are private, whatever they hold.
func LearnCheckout(repo *git.Repo, allowed []string) {
	private := repo.PrivateFiles()
	known.Lock()
	known.private = private
	known.Unlock()

	// A worktree has none of the ignored files, so an agent fetches them from the first checkout.
	for _, checkout := range repo.WithFirstCheckout() {
		LearnFiles(checkout.Root, checkout.FilesNamed("*.env*", ".flaskenv", ".dev.vars*"), allowed)
	}

	var variables []variable
	for _, address := range repo.RemoteURLs() {
		login := urlHost().FindStringSubmatch(address)
		if login != nil && login[1] != "" {
			variables = append(variables, variable{name: "the login", value: login[0], file: "a remote's URL"})
		}
	}
	remember(secretsOf(variables), true)
}

// LearnFiles learns the secrets in those of some files that hold variables, and reports whether there were any.
// A file that cannot be read is passed over: the agent cannot read it either, or it is no file of variables.
func LearnFiles(root string, files, allowed []string) bool {
	var variables []variable
	for _, file := range files {
		if !holdsVariables(file) || text.MatchesAny(allowed, file) {
			continue
		}

		full := filepath.Join(root, file)
		if info, err := os.Stat(full); err == nil && info.Mode().IsRegular() {
			content, _ := text.ReadFile(full, text.MaxFile)
			variables = append(variables, parseEnv(file, content)...)
		}
	}

	secrets := secretsOf(variables)
	remember(secrets, true)
	return len(secrets) > 0
}

// ForgetTracked lets go of the values that a commit holds, such as the password "postgres" of a test database.
// They are no secret from anybody who has the repository, and hiding them would garble the tests' output.
func ForgetTracked(repo *git.Repo, commit string) {
	held := &tracked{repo: repo, commit: commit}
	var public []string
	for _, s := range knownSpellings() {
		if s.own && s.text == s.value && held.holds(s) {
			public = append(public, s.value)
		}
	}

	known.Lock()
	defer known.Unlock()
	isPublic := func(s spelling) bool { return slices.Contains(public, s.value) }
	known.spellings = slices.DeleteFunc(slices.Clone(known.spellings), isPublic)
}

var variablesFile = lazy(`^\.(env|envrc|flaskenv|dev\.vars)([._-]|$)|\.env$`)

// holdsVariables is wider than IsEnvFile, since projects do commit an .envrc or a test.env.
func holdsVariables(file string) bool {
	name := strings.ToLower(path.Base(file))
	return variablesFile().MatchString(name) && IsEnvFile(".env."+strings.NewReplacer("-", ".", "_", ".").Replace(name))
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
func NoteChange(change stage.Change, allowed []string) error {
	private := func(path string) bool { return IsEnvFile(path) && !text.MatchesAny(allowed, path) }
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

// Run is proc.Run for an agent or one of the user's commands. The user's secrets are taken out of its output as that
// comes, so whatever stores the output, or cuts it short, cannot be left with a secret or with half of one.
func Run(ctx context.Context, c proc.Cmd) (proc.Result, error) {
	stdout, stderr := &writer{to: c.Stdout}, &writer{to: c.Stderr}
	if c.Stderr == c.Stdout {
		stderr = stdout
	}
	defer stdout.flush()
	defer stderr.flush()

	c.Stdout, c.Stderr = stdout, stderr
	return proc.Run(ctx, c)
}

// A writer applies Hide to a stream, in which a secret may be split between two writes.
type writer struct {
	to io.Writer
	// held is the end of what was written, while it may be the start of a secret.
	held string
}

func (w *writer) Write(p []byte) (int, error) {
	// Output can be huge, and need not be copied if the user has no secrets.
	if len(knownSpellings()) == 0 {
		return w.to.Write(p)
	}

	s := Hide(w.held + string(p))

	cut := unfinished(s)
	w.held = s[cut:]
	_, err := io.WriteString(w.to, s[:cut])
	return len(p), err
}

// flush passes on what was held back, once the stream has ended.
func (w *writer) flush() {
	if w.held != "" {
		_, _ = io.WriteString(w.to, w.held) // The writes before it have met the same error.
		w.held = ""
	}
}

// unfinished returns where the longest end of s starts that could go on to be one of the user's secrets.
func unfinished(s string) int {
	start := len(s)
	for _, candidate := range knownSpellings() {
		for i := max(len(s)-len(candidate.text)+1, 0); i < start && candidate.own; i++ {
			if strings.HasPrefix(candidate.text, s[i:]) {
				start = i
			}
		}
	}
	return start
}
