package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
