#!/bin/sh
# Builds loopty as it is released: static, stripped and the same on every machine.
# usage: scripts/build.sh OUTPUT [SOURCE]    OUTPUT is an absolute path. SOURCE is loopty unless another is named.
set -eu

# The forges need no HTTP/2, which would add 0.4 MB. loopty's own code mostly waits for git, so it gains nothing
# from inlining and wide alignment, which would add 0.8 MB. The command-line library's own man pages and suggestions
# are not used.
CGO_ENABLED=0 exec go build -C "$(dirname -- "$0")/.." -trimpath -buildvcs=false \
	-tags nethttpomithttp2,urfave_cli_no_docs,urfave_cli_no_suggest \
	-gcflags 'loopty/...=-l' -ldflags '-s -w -funcalign=16' -o "$1" "${2:-.}"
