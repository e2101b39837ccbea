#!/bin/sh
# Builds the release archives and their checksums.
# usage: scripts/release.sh [FOLDER [OS/ARCH...]]    By default dist/, for all four targets.
set -eu
source=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
mkdir -p -- "${1:-$source/dist}"
out=$(CDPATH='' cd -- "${1:-$source/dist}" && pwd)
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
cd "$source"
umask 022

sh scripts/build.sh "$work/loopty"
version=$("$work/loopty" --version)
version=${version##* }
common=$work/common
mkdir -p "$common/completions"
cp -R README.md CHANGELOG.md install.sh docs examples plugin .claude-plugin "$common"
"$work/loopty" manual man >"$common/loopty.1"
"$work/loopty" manual bash >"$common/completions/loopty.bash"
"$work/loopty" manual zsh >"$common/completions/_loopty"
"$work/loopty" manual fish >"$common/completions/loopty.fish"

archives=
for target; do
	name=loopty-$version-${target%/*}-${target#*/}
	cp -R "$common" "$work/$name"
	(export GOOS="${target%/*}" GOARCH="${target#*/}" && sh scripts/build.sh "$work/$name/loopty")
	tar -czf "$out/$name.tar.gz" -C "$work" "$name"
	archives="$archives $name.tar.gz"
	echo "$out/$name.tar.gz"
done

cd "$out"
sum=sha256sum
command -v $sum >/dev/null || sum="shasum -a 256"
# shellcheck disable=SC2086 # the names hold no spaces
$sum $archives >SHA256SUMS
echo "$out/SHA256SUMS"
