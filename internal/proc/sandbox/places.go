package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/text"
)

// usualValues are what programs take a variable for when it is not set.
var usualValues = map[string]string{
	"XDG_CACHE_HOME":      "$HOME/.cache",
	"XDG_CONFIG_HOME":     "$HOME/.config",
	"XDG_DATA_HOME":       "$HOME/.local/share",
	"XDG_STATE_HOME":      "$HOME/.local/state",
	"XDG_RUNTIME_DIR":     fmt.Sprint("/run/user/", os.Getuid()),
	"CLAUDE_CONFIG_DIR":   "$HOME/.claude",
	"CODEX_HOME":          "$HOME/.codex",
	"GEMINI_CLI_HOME":     "$HOME",
	"PI_CODING_AGENT_DIR": "$HOME/.pi/agent",
	"COPILOT_HOME":        "$HOME/.copilot",
	"CARGO_HOME":          "$HOME/.cargo",
	"GRADLE_USER_HOME":    "$HOME/.gradle",
}

// Expand fills in the variables in paths. It leaves out a path that needs a variable which has no value.
func Expand(paths ...string) []string {
	var expanded []string
	for _, path := range paths {
		whole := true
		var valueOf func(name string) string
		valueOf = func(name string) string {
			value := cmp.Or(os.Getenv(name), os.Expand(usualValues[name], valueOf))
			whole = whole && value != ""
			return value
		}

		path = os.Expand(path, valueOf)
		if whole && filepath.IsAbs(path) {
			expanded = append(expanded, path)
		}
	}
	return expanded
}

// A Login names one of the logins that an agent may need, to reach its model.
type Login string

// Those logins.
const (
	AWS    Login = "aws"
	Google Login = "google"
	Azure  Login = "azure"
	GitHub Login = "github"
	// Keyring is the desktop's store of passwords.
	Keyring Login = "keyring"
)

// A login is the files and variables that let a program act as the user somewhere.
type login struct {
	name      Login // set if an agent may need it
	paths     []string
	variables []string
}

var logins = []login{
	{
		paths: []string{"$HOME/.ssh", "$SSH_AUTH_SOCK", "$HOME/.1password", "$XDG_RUNTIME_DIR/ssh-agent.socket",
			"$XDG_RUNTIME_DIR/openssh_agent"},
		variables: []string{"SSH_AUTH_SOCK"},
	},
	{paths: []string{"$HOME/.gnupg", "$GNUPGHOME", "$XDG_RUNTIME_DIR/gnupg", "$HOME/.password-store"}},
	{
		name:  AWS,
		paths: []string{"$HOME/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"},
		variables: []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
			"AWS_CONTAINER_AUTHORIZATION_TOKEN"},
	},
	{
		name:      Google,
		paths:     []string{"$HOME/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"},
		variables: []string{"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_ACCESS_TOKEN"},
	},
	{
		name:      Azure,
		paths:     []string{"$HOME/.azure", "$AZURE_CONFIG_DIR"},
		variables: []string{"AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET"},
	},
	{paths: []string{"$HOME/.kube", "$KUBECONFIG"}},
	{paths: []string{"$HOME/.terraform.d/credentials.tfrc.json"}},
	{paths: []string{"$HOME/.vault-token"}, variables: []string{"VAULT_TOKEN"}},
	{
		name:      GitHub,
		paths:     []string{"$XDG_CONFIG_HOME/gh", "$GH_CONFIG_DIR", "$XDG_CONFIG_HOME/hub"},
		variables: []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"},
	},
	{paths: []string{"$XDG_CONFIG_HOME/glab-cli"}, variables: []string{"GITLAB_TOKEN"}},
	{paths: []string{"$XDG_CONFIG_HOME/tea"}, variables: []string{"GITEA_TOKEN", "FORGEJO_TOKEN"}},
	{paths: []string{"$XDG_CONFIG_HOME/.jira"}, variables: []string{"JIRA_API_TOKEN", "JIRA_TOKEN"}},
	{paths: []string{"$HOME/.netrc"}},
	{paths: []string{"$HOME/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "$HOME/.git-credential-cache",
		"$XDG_CACHE_HOME/git/credential"}},

	// A socket works on a read-only file system too. These would run any command outside the sandbox,
	// or hand out stored passwords.
	{paths: []string{"$HOME/.docker", "/var/run/docker.sock", "$XDG_RUNTIME_DIR/docker.sock", "$XDG_RUNTIME_DIR/podman"}},
	{paths: []string{"$XDG_RUNTIME_DIR/systemd", "$XDG_RUNTIME_DIR/gcr", "$XDG_RUNTIME_DIR/keyring"}},
	{name: Keyring, paths: []string{"$XDG_RUNTIME_DIR/bus", "$XDG_DATA_HOME/keyrings"}},
}

// isAmong reports whether the user named one of the login's paths with --writable, which gives all of it back.
func (l login) isAmong(named []string) bool {
	opened := rulesFor(writable, named...)
	isOpened := func(r rule) bool { return slices.Contains(opened, r) }
	return slices.ContainsFunc(rulesFor(writable, Expand(l.paths...)...), isOpened)
}

// GivenBack returns the variables of the logins that the user gave back. The paths are those that Named returns.
func GivenBack(named []string) []string {
	var variables []string
	for _, login := range logins {
		if login.isAmong(named) {
			variables = append(variables, login.variables...)
		}
	}
	return variables
}

// hiddenLogins returns what to hide. A login stays whole if an agent needs it, or if the user gave it back.
func hiddenLogins(policy Policy) (paths, variables []string) {
	for _, login := range logins {
		if !slices.Contains(policy.Logins, login.name) && !login.isAmong(policy.Writable) {
			paths = append(paths, Expand(login.paths...)...)
			variables = append(variables, login.variables...)
		}
	}
	return paths, variables
}

// buildCaches lists where build tools keep what they download and compile.
var buildCaches = []struct {
	program string // the folders are made only if this is installed
	folders []string
	// question is a shell line that prints more folders, for a tool whose own settings may move them.
	question string
}{
	{program: "sh", folders: []string{"$XDG_CACHE_HOME"}},
	{program: "sw_vers", folders: []string{"$HOME/Library/Caches"}},
	{program: "go", question: `go env GOCACHE GOMODCACHE GOTMPDIR && go env GOPATH | sed 's|:.*||; s|.$|&/pkg|'`},
	{program: "npm", question: "npm config get cache"},
	{program: "yarn", folders: []string{"$HOME/.yarn/berry", "$YARN_CACHE_FOLDER"}},
	{program: "bun", folders: []string{"$HOME/.bun/install/cache"}},
	{program: "cargo", folders: []string{"$CARGO_HOME/registry", "$CARGO_HOME/git", "$CARGO_TARGET_DIR"}},
	{program: "python3", folders: []string{"$PIP_CACHE_DIR"}},
	{program: "uv", folders: []string{"$XDG_DATA_HOME/uv"}, question: "uv cache dir; uv tool dir; uv python dir"},
	{program: "java", folders: []string{"$HOME/.m2/repository", "$HOME/.m2/wrapper", "$GRADLE_USER_HOME"}},
	{program: "dotnet", folders: []string{"$HOME/.nuget/packages"}},
	{program: "ccache", folders: []string{"$CCACHE_DIR"}},
}

// caches returns the build caches. Those of installed tools end in a slash.
func caches(ctx context.Context) []string {
	var paths []string
	for _, cache := range buildCaches {
		folders := Expand(cache.folders...)
		if _, err := exec.LookPath(cache.program); err != nil {
			paths = append(paths, folders...)
			continue
		}

		for _, folder := range append(folders, askForFolders(ctx, cache.question)...) {
			paths = append(paths, folder+"/")
		}
	}
	return paths
}

// askForFolders runs a shell line, and returns the absolute paths that it prints. It runs in the home folder,
// where no file of the project's has a say in the answer.
func askForFolders(ctx context.Context, question string) []string {
	if question == "" {
		return nil
	}

	// A tool that does not answer has no folder opened.
	answer := &text.Buffer{Limit: 4000}
	_, _ = proc.Run(ctx, proc.Cmd{
		Args:   proc.Shell("cd && { " + question + "; }"),
		Env:    []string{"npm_config_update_notifier=false", "COREPACK_ENABLE_NETWORK=0"},
		Stdout: answer,
		Budget: 30 * time.Second,
	})

	var folders []string
	for line := range strings.SplitSeq(answer.String(), "\n") {
		if filepath.IsAbs(line) {
			folders = append(folders, line)
		}
	}
	return folders
}

var namesAStore = regexp.MustCompile(`(?m)^\s*(store-dir|storeDir)\b`)

// pnpmStore returns pnpm's store, and the variable that holds pnpm to it.
//
// pnpm leaves a store from which it cannot make hard links, and then refuses the packages that came from there.
// In the sandbox no link reaches the store. So pnpm is held to it wherever it would have used it outside.
func pnpmStore(ctx context.Context, tree string) (folders, env []string) {
	answer := askForFolders(ctx, "pnpm store path")
	if len(answer) != 1 {
		return nil, nil
	}
	store := filepath.Dir(answer[0]) // The answer ends with the version of the store's format.
	folders = provide([]string{store + "/"})

	for _, name := range []string{".npmrc", "pnpm-workspace.yaml"} {
		if settings, _ := text.ReadFile(filepath.Join(tree, name), text.MaxFile); namesAStore.MatchString(settings) {
			return folders, nil
		}
	}
	if deviceOf(store) != deviceOf(tree) {
		return folders, nil
	}
	return folders, []string{"pnpm_config_store_dir=" + store}
}

// deviceOf identifies the file system that a path is on, or will be on once it is made.
func deviceOf(path string) uint64 {
	for !text.Exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}

	var status syscall.Stat_t
	_ = syscall.Stat(path, &status)
	return uint64(status.Dev) //nolint:unconvert // It is narrower on macOS.
}

// provide makes the paths that end in a slash, since a confined command could not. It returns all the paths.
func provide(paths []string) []string {
	for _, path := range paths {
		if filepath.IsAbs(path) && strings.HasSuffix(path, "/") {
			_ = os.MkdirAll(path, 0o700) // Where this fails, it would fail without a sandbox too.
		}
	}
	return paths
}
