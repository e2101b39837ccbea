#!/bin/sh
# Runs the real loop in a temporary repository. It needs only Go and git.
set -eu
source=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
command -v go >/dev/null || {
	echo "try.sh: Go is not on PATH" >&2
	exit 1
}
work=$(mktemp -d "${TMPDIR:-/tmp}/loopty-try.XXXXXX")
PATH=$work:$(go env GOROOT)/bin:$PATH
if [ -f "$source/go.mod" ]; then
	echo "Building loopty"
	CGO_ENABLED=0 go build -C "$source" -trimpath -buildvcs=false -o "$work/loopty" .
else
	cp "$source/loopty" "$work" # An unpacked release.
fi

cat >"$work/format-one" <<'END'
#!/bin/sh
file=$(gofmt -l . | head -n 1)
gofmt -w "$file"
echo "Format $file"
END
chmod +x "$work/format-one"

git init -q "$work/project"
cd "$work/project"
git config user.name "loopty example"
git config user.email loopty@example.com
git config commit.gpgsign false
printf 'module shapes\n\ngo 1.21\n' >go.mod
printf 'package shapes\nfunc Square(side int)int{return side*side}\n' >square.go
printf 'package shapes\nfunc Cube(side int)int{\nreturn Square( side )*side}\n' >cube.go
printf 'package shapes\nfunc Rectangle(w,h int)int{return w*h;}\n' >rectangle.go
git add .
git commit -q -m "Add three badly formatted files"

cat <<'END'

No model is involved. The agent is a three-line script that runs gofmt on one file an iteration.
The rest is the real loop: it verifies, journals and commits each change until --until passes.

END
# shellcheck disable=SC2016 # loopty runs the command
loopty --goal "Format every Go file." --agent format-one --no-wrapup --max-iters 5 \
	--verify 'go vet ./...' --until 'test -z "$(gofmt -l .)"'
echo
loopty status
echo
git --no-pager log --oneline
printf '\nLook around in %s, then remove %s.\n' "$PWD" "$work"
