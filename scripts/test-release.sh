#!/bin/sh
# Installs loopty as its users do, from the archive and from a clone of HEAD, and runs a loop with each.
set -eu
source=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
cd "$work"

fail() {
	echo "test-release.sh: $*" >&2
	exit 1
}

# try_install runs a folder's install.sh, uses what it installed, and removes it.
try_install() (
	from=$1 project="$work/a project"
	export PREFIX="$work/a prefix" GIT_CONFIG_GLOBAL="$work/gitconfig" GIT_CONFIG_NOSYSTEM=1
	git config --global user.name Test
	git config --global user.email test@example.com
	git init -q "$project"
	mkdir -p "$PREFIX/bin" "$project/.claude"
	echo theirs >"$PREFIX/bin/loopty"
	echo theirs >"$project/.claude/settings.json"
	"$from/install.sh" "$project"
	"$from/install.sh" "$project"
	[ "$(cat "$PREFIX"/bin/loopty.old*)" = theirs ] || fail "the user's own loopty was not kept, once"
	grep -q '^\.TH' "$PREFIX/share/man/man1/loopty.1" || fail "no man page"
	[ -f "$project/.claude/skills/loopty/hooks/hooks.json" ] || fail "no /loopty"

	"$PREFIX/bin/loopty" -C "$project" -g "Count." -n 2 --no-wrapup --agent 'echo one >>count; echo Count one more'
	[ "$(git -C "$project" show HEAD:count | wc -l)" -eq 2 ] || fail "the loop did not commit twice"

	echo edited >>"$project/.claude/skills/loopty/SKILL.md"
	"$from/install.sh" --uninstall "$project"
	[ "$(find "$PREFIX" -type f)" = "$PREFIX/bin/loopty.old" ] || fail "--uninstall left the wrong files in PREFIX"
	[ "$(find "$project/.claude" -type f | wc -l)" -eq 2 ] || fail "--uninstall should leave the settings and the edited file alone"
	[ "$(find "$project/.loopty/journal" -name '*.md' | wc -l)" -eq 2 ] || fail "--uninstall lost the journals"
	rm -rf "$PREFIX" "$project"
)

echo "== The archive, with no Go"
"$source/scripts/release.sh" dist "$(go env GOHOSTOS)/$(go env GOHOSTARCH)"
(cd dist && if command -v sha256sum >/dev/null; then sha256sum -c SHA256SUMS; else shasum -a 256 -c SHA256SUMS; fi)
mkdir archive no-go
tar -xzf dist/*.tar.gz -C archive --strip-components=1
printf '#!/bin/sh\necho "Go was called" >&2\nexit 127\n' >no-go/go
chmod +x no-go/go
path=$PATH PATH=$work/no-go:$PATH
try_install "$work/archive"
PATH=$path

echo "== A clone"
git clone -q "file://$source" clone
try_install "$work/clone"
TMPDIR=$work clone/examples/try.sh

echo "== The macOS build"
CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go vet -C "$source" ./...
echo "The release installs and runs."
