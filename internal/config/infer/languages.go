package infer

// This file has the toolchains that fetch their own dependencies, and so need no set-up.

import (
	"regexp"
	"strings"
)

// golang has no build command, since go test compiles every package, with tests or without.
func (f folder) golang() toolchain {
	var t toolchain
	t.add(len(f.glob(".golangci.*")) > 0, Lint, "golangci-lint run")
	t.add(true, Test, "go test ./...")
	return t
}

func (f folder) rust() toolchain {
	// In a workspace whose root is a package, Cargo would look at that package alone.
	all := ""
	if f.mentions("[workspace]", "Cargo.toml") {
		all = " --workspace"
	}

	var t toolchain
	t.add(f.has("clippy.toml", ".clippy.toml") || f.mentions("lints.clippy]", "Cargo.toml"), Lint, "cargo clippy"+all)
	t.add(true, Test, "cargo test"+all)
	return t
}

func (f folder) maven() toolchain {
	mvn := "mvn -B "
	if f.has("mvnw") {
		mvn = "./mvnw -B "
	}

	var t toolchain
	t.add(f.mentions("spotless-maven-plugin", "pom.xml"), Lint, mvn+"spotless:check")
	t.add(f.mentions("maven-checkstyle-plugin", "pom.xml"), Lint, mvn+"checkstyle:check")
	t.add(true, Test, mvn+"test")
	return t
}

var (
	gradleFiles   = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
	gradleLinters = regexp.MustCompile(`\b(checkstyle|spotless|ktlint|detekt|pmd)\b`)
)

func (f folder) gradle() toolchain {
	gradle := "gradle "
	if f.has("gradlew") {
		gradle = "./gradlew "
	}

	var t toolchain
	t.add(gradleLinters.MatchString(f.read(gradleFiles...)), Lint, gradle+"check -x test")
	t.add(true, Test, gradle+"test")
	return t
}

func (f folder) ruby() toolchain {
	bundled := ""
	if f.has("Gemfile") {
		bundled = "bundle exec "
	}

	// Minitest has specs too, which only the Rakefile knows how to run.
	gems := f.read(f.glob("Gemfile", "*.gemspec")...)
	hasSpecs := len(f.glob("spec/*_spec.rb", "spec/*/*_spec.rb")) > 0
	usesRSpec := f.has(".rspec") || (hasSpecs && (strings.Contains(gems, "rspec") || !strings.Contains(gems, "minitest")))

	var t toolchain
	t.add(f.has(".rubocop.yml"), Lint, bundled+"rubocop")
	t.add(usesRSpec, Test, bundled+"rspec")
	t.add(hasSpecs && !usesRSpec && f.has("Rakefile"), Test, bundled+"rake")
	t.add(f.has("Rakefile") && len(f.glob("test/*.rb", "test/*/*.rb")) > 0, Test, bundled+"rake test")
	return t
}

var (
	makeFiles   = []string{"GNUmakefile", "Makefile", "makefile"}
	makeTargets = map[Kind]*regexp.Regexp{
		Types: regexp.MustCompile(`(?m)^(typecheck|type-check) *:([^=]|$)`),
		Lint:  regexp.MustCompile(`(?m)^(lint) *:([^=]|$)`),
		Test:  regexp.MustCompile(`(?m)^(test|check) *:([^=]|$)`),
	}
)

// makefile has no build command, since a test target depends on what it needs.
func (f folder) makefile() toolchain {
	rules := f.read(makeFiles...)

	var t toolchain
	for kind, target := range makeTargets {
		if found := target.FindStringSubmatch(rules); found != nil {
			t.add(true, kind, "make "+found[1])
		}
	}
	return t
}
