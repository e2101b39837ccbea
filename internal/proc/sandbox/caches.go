package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/text"
)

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
