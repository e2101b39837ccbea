package infer

import (
	"encoding/json"
	"regexp"
	"strings"
)

// A packageFile is what matters here of a package.json.
type packageFile struct {
	Scripts         map[string]string
	Dependencies    map[string]json.RawMessage
	DevDependencies map[string]json.RawMessage
	Workspaces      json.RawMessage
}

func (f folder) packageFile() packageFile {
	var p packageFile
	_ = json.Unmarshal([]byte(f.read("package.json")), &p) // One that cannot be read says nothing.
	return p
}

var nodeLockFiles = []string{
	"pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json",
}

// checkScripts has the usual names of the scripts that check a package, other than its tests.
var checkScripts = map[Kind][]string{
	Build: {"build"},
	Types: {"typecheck", "type-check", "check-types", "check:types", "test:types", "tsc"},
	Lint:  {"lint"},
}

// isNoCheck matches a script that never ends, or that edits the code which it should judge.
var isNoCheck = regexp.MustCompile(`\s--(watch|watchAll|fix|write)(\s|$)`)

func (f folder) node() toolchain {
	manifest := f.packageFile()
	manager, install := f.packageManager(manifest)
	t := toolchain{setup: install}

	test := manager + " test"
	if manager == "bun" {
		test = "bun run test" // Without "run", it would be bun's own test runner.
	}
	script := manifest.Scripts["test"]
	t.add(script != "" && !strings.Contains(script, "no test specified"), Test, test)

	// What the test script runs by itself need not run twice.
	withTests := " " + manifest.Scripts["pretest"] + " " + script + " " + manifest.Scripts["posttest"] + " "
	covered := withTests
	for kind := Build; kind < Test; kind++ {
		for _, name := range checkScripts[kind] {
			script := manifest.Scripts[name]
			if script == "" || isNoCheck.MatchString(script) {
				continue
			}

			runsWithTests := strings.Contains(withTests, " "+name+" ") || strings.Contains(withTests, " "+script+" ")
			t.add(!runsWithTests, kind, manager+" run "+name)
			covered += script + " "
			break
		}
	}

	// Most test runners strip types without checking them.
	usesTypeScript := f.has("tsconfig.json") && manifest.DevDependencies["typescript"] != nil
	t.add(usesTypeScript && !strings.Contains(covered, "tsc"), Types, "npx --no-install tsc --noEmit")
	return t
}

// packageManager returns the program that the lock file belongs to, and its command to install from that file.
func (f folder) packageManager(manifest packageFile) (program, install string) {
	locks := f.lockFolder(nodeLockFiles, func(above folder) bool {
		return above.has("pnpm-workspace.yaml") || above.packageFile().Workspaces != nil
	})

	switch {
	case locks.has("pnpm-lock.yaml"):
		return "pnpm", "pnpm install --frozen-lockfile"
	case locks.mentions("\n__metadata:", "yarn.lock"): // Yarn 2 or later.
		return "yarn", "yarn install --immutable"
	case locks.has("yarn.lock"):
		return "yarn", "yarn install --frozen-lockfile"
	case locks.has("bun.lock", "bun.lockb"):
		return "bun", "bun install --frozen-lockfile"
	case locks.has("package-lock.json", "npm-shrinkwrap.json"):
		return "npm", "npm ci"
	case len(manifest.Dependencies)+len(manifest.DevDependencies) > 0 || manifest.Workspaces != nil:
		return "npm", "npm install --no-package-lock"
	}
	return "npm", ""
}
