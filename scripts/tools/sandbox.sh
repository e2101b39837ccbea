#!/bin/sh
# Installs bubblewrap, which --sandbox uses on Linux.
set -eu
: "${LOOPTY_TOOLS:?set LOOPTY_TOOLS to the folder that holds the test tools}"
[ "$(uname)" = Linux ] || exit 0
package=bubblewrap=0.11.1
dir=$LOOPTY_TOOLS/sandbox
umask 022 # the tests run it as an ordinary user
if [ "$(cat "$dir/installed" 2>/dev/null)" != "$package" ]; then
	rm -rf "$dir"
	micromamba create -y -q -p "$dir" -c conda-forge "$package"
	echo "$package" >"$dir/installed"
fi
mkdir -p "$LOOPTY_TOOLS/bin"
ln -sf "$dir/bin/bwrap" "$LOOPTY_TOOLS/bin/bwrap"
