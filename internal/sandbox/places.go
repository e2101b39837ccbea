package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// usualValues are what programs take a variable for when it is not set.
var usualValues = map[string]string{
	"XDG_CACHE_HOME":    "$HOME/.cache",
	"XDG_CONFIG_HOME":   "$HOME/.config",
	"XDG_DATA_HOME":     "$HOME/.local/share",
	"XDG_STATE_HOME":    "$HOME/.local/state",
	"XDG_RUNTIME_DIR":   fmt.Sprint("/run/user/", os.Getuid()),
	"CLAUDE_CONFIG_DIR": "$HOME/.claude",
	"CODEX_HOME":        "$HOME/.codex",
	"GEMINI_CLI_HOME":   "$HOME",
	"GOPATH":            "$HOME/go",
	"CARGO_HOME":        "$HOME/.cargo",
	"GRADLE_USER_HOME":  "$HOME/.gradle",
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

// buildCaches lists where build tools keep what they download and compile.
var buildCaches = []struct {
	program string // the folders are made only if this is installed
	folders []string
}{
	{"sh", []string{"$XDG_CACHE_HOME"}},
	{"sw_vers", []string{"$HOME/Library/Caches"}},
	{"go", []string{"$GOPATH/pkg", "$GOCACHE", "$GOMODCACHE"}},
	{"npm", []string{"$HOME/.npm", "$npm_config_cache", "$NPM_CONFIG_CACHE"}},
	{"pnpm", []string{"$XDG_DATA_HOME/pnpm/store", "$PNPM_HOME/store"}},
	{"yarn", []string{"$HOME/.yarn/berry", "$YARN_CACHE_FOLDER"}},
	{"bun", []string{"$HOME/.bun/install/cache"}},
	{"cargo", []string{"$CARGO_HOME/registry", "$CARGO_HOME/git", "$CARGO_TARGET_DIR"}},
	{"python3", []string{"$PIP_CACHE_DIR", "$UV_CACHE_DIR"}},
	{"java", []string{"$HOME/.m2/repository", "$HOME/.m2/wrapper", "$GRADLE_USER_HOME"}},
	{"dotnet", []string{"$HOME/.nuget/packages"}},
	{"ccache", []string{"$CCACHE_DIR"}},
}

// caches returns the build caches. Those of installed tools end in a slash.
func caches() []string {
	var paths []string
	for _, cache := range buildCaches {
		_, err := exec.LookPath(cache.program)
		for _, folder := range Expand(cache.folders...) {
			if err == nil {
				folder += "/"
			}
			paths = append(paths, folder)
		}
	}
	return paths
}

// A Cloud is a provider that may serve an agent's model.
type Cloud string

// The clouds.
const (
	AWS    Cloud = "aws"
	Google Cloud = "google"
	Azure  Cloud = "azure"
)

// A login is the files and variables that let a program act as the user somewhere.
type login struct {
	cloud     Cloud // set if an agent may need it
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
		cloud: AWS,
		paths: []string{"$HOME/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"},
		variables: []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
			"AWS_CONTAINER_AUTHORIZATION_TOKEN"},
	},
	{
		cloud:     Google,
		paths:     []string{"$HOME/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"},
		variables: []string{"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_ACCESS_TOKEN"},
	},
	{
		cloud:     Azure,
		paths:     []string{"$HOME/.azure", "$AZURE_CONFIG_DIR"},
		variables: []string{"AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET"},
	},
	{paths: []string{"$HOME/.kube", "$KUBECONFIG"}},
	{paths: []string{"$HOME/.terraform.d/credentials.tfrc.json"}},
	{paths: []string{"$HOME/.vault-token"}, variables: []string{"VAULT_TOKEN"}},
	{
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
	{paths: []string{"$XDG_RUNTIME_DIR/bus", "$XDG_RUNTIME_DIR/systemd", "$XDG_RUNTIME_DIR/keyring",
		"$XDG_RUNTIME_DIR/gcr", "$XDG_DATA_HOME/keyrings"}},
}

// hiddenLogins returns what to hide. A login stays whole if an agent needs it, or if the user named one of its paths.
func hiddenLogins(policy Policy) (paths, variables []string) {
	named := rulesFor(writable, policy.Writable...)
	isNamed := func(r rule) bool { return slices.Contains(named, r) }

	for _, login := range logins {
		its := Expand(login.paths...)
		if slices.Contains(policy.Clouds, login.cloud) || slices.ContainsFunc(rulesFor(writable, its...), isNamed) {
			continue
		}
		paths = append(paths, its...)
		variables = append(variables, login.variables...)
	}
	return paths, variables
}
