#!/bin/sh
# Runs loopty's tests.
#
#   ./test.sh           the quick tests, in two or three minutes; they need only Go and git
#   ./test.sh long      the sweeps of kills, floods, long runs, the slower flows and the upgrade from the last release
#   ./test.sh lint      golangci-lint, go vet and shellcheck
#   ./test.sh real      the real agent CLIs, test runners and Gitea, on loopback
#   ./test.sh release   builds the archives, installs one and a clone, and runs a loop with each
#   ./test.sh tools     installs what real needs, and runs nothing
#
# lint and real install pinned tools into $LOOPTY_TOOLS, with go, npm and micromamba.
# Arguments after long or real, or in place of a word, go to `go test`.
set -eu
cd "$(dirname "$0")"
LOOPTY_TOOLS=${LOOPTY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/loopty-tools}
export LOOPTY_TOOLS

need() {
	for program; do
		command -v "$program" >/dev/null && continue
		echo "test.sh: $program is not on PATH, and this test needs it" >&2
		exit 1
	done
}

# Go's test cache cannot see the source of the binary that e2e/ builds, so -count=1 turns it off.
# Many of those tests mostly wait, so more of them run at once than there are cores.
suite() {
	set -- -count=1 -timeout=30m -parallel "$(($(getconf _NPROCESSORS_ONLN) * 3))" "$@" ./...
	case " $* " in
	*" -v "* | *" -json "*) go test "$@" ;;
	*) go run ./scripts/progress "$@" ;;
	esac
}

lint() {
	linters=$LOOPTY_TOOLS/golangci-lint-2.12.2-shellcheck-0.11.0
	if [ ! -x "$linters/bin/shellcheck" ]; then
		need micromamba
		micromamba create -y -q -p "$linters" -c conda-forge golangci-lint=2.12.2 shellcheck=0.11.0
	fi
	go vet -tags real,long ./...
	"$linters/bin/golangci-lint" run --allow-parallel-runners ./...
	git grep -lE '^#!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.txtar' ':!*.go' ':!*.md' | xargs "$linters/bin/shellcheck"
	echo "lint: clean"
}

tools() {
	need npm micromamba
	for script in scripts/tools/*.sh; do sh "$script"; done
	go mod download
}

real() {
	tools
	PATH=$LOOPTY_TOOLS/bin:$PATH
	set -- go test -tags real -count=1 -timeout=40m -p 1 -run '^TestReal' "$@" ./...
	# Where the system allows it, the tests get a network that holds only loopback.
	if unshare --net ip link set lo up 2>/dev/null; then
		exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
	fi
	exec "$@"
}

need go git
case ${1:-} in
long) shift && suite -tags long -run '^TestLong' "$@" ;;
lint) lint ;;
real) shift && real "$@" ;;
release) sh scripts/test-release.sh ;;
tools) tools ;;
'' | -*) suite "$@" ;;
*)
	echo "usage: test.sh [long | lint | real | release | tools]" >&2
	exit 1
	;;
esac
