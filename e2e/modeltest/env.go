package modeltest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Key is the made-up key that every CLI is given.
const Key = "made-up-for-tests"

// settings point each CLI at the server and turn off all its other traffic.
var settings = map[string]string{
	".codex/config.toml": `model = "gpt-5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false }
model_providers.scripted = { name = "scripted", base_url = "URL/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
`,
	".gemini/settings.json": `{"model": {"name": "gemini-2.5-pro"},
"security": {"auth": {"selectedType": "gemini-api-key"}},
"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`,
	".config/opencode/opencode.json": `{"model": "anthropic/claude-sonnet-4-5", "enabled_providers": ["anthropic"],
"provider": {"anthropic": {"options": {"baseURL": "URL/v1"}}}, "autoupdate": false, "share": "disabled"}`,
	".pi/agent/models.json":   `{"providers": {"anthropic": {"baseUrl": "URL/"}}}`,
	".pi/agent/settings.json": `{"defaultProvider": "anthropic", "defaultModel": "claude-sonnet-4-5"}`,
}

// Env writes the CLIs' settings into home, a throwaway folder, and returns a whole environment
// in which they talk to the server. Of the caller's own environment only PATH is kept.
func (s *Server) Env(t testing.TB, home string) []string {
	t.Helper()
	for name, content := range settings {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "URL/", s.URL+"/")), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	path := os.Getenv("PATH")
	if tools := os.Getenv("LOOPTY_TOOLS"); tools != "" {
		path = filepath.Join(tools, "bin") + ":" + path
	}
	return []string{
		"PATH=" + path, "HOME=" + home, "SHELL=/bin/bash",
		"ANTHROPIC_BASE_URL=" + s.URL, "ANTHROPIC_API_KEY=" + Key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1",
		"DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1",
		"SCRIPTED_KEY=" + Key,
		"GOOGLE_GEMINI_BASE_URL=" + s.URL, "GEMINI_API_KEY=" + Key,
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"PI_OFFLINE=1", "PI_TELEMETRY=0",
		"COPILOT_OFFLINE=true", "COPILOT_MODEL=claude-sonnet-4.5", "COPILOT_PROVIDER_TYPE=anthropic",
		"COPILOT_PROVIDER_BASE_URL=" + s.URL, "COPILOT_PROVIDER_API_KEY=" + Key,
		"npm_config_offline=true", // OpenCode installs packages for itself.
	}
}

// Setenv replaces the test's own environment with Env's, for a test that starts a CLI itself.
func (s *Server) Setenv(t testing.TB) {
	t.Helper()
	env := s.Env(t, t.TempDir())
	if tools := os.Getenv("LOOPTY_TOOLS"); tools != "" {
		// Copilot CLI would otherwise unpack itself anew for each test, which takes seconds.
		env = append(env, "COPILOT_PKG_CACHE_HOME="+filepath.Join(tools, "agents", "unpacked"))
	}

	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "" && name != "LOOPTY_TOOLS" {
			t.Setenv(name, "") // Registers the variable to be put back.
			_ = os.Unsetenv(name)
		}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}
