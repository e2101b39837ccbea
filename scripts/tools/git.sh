#!/bin/sh
# Installs the newest git. It is not linked into bin/, so only the tests that ask for it get it.
set -eu
: "${LOOPTY_TOOLS:?set LOOPTY_TOOLS to the folder that holds the test tools}"
package=git=2.56.0
dir=$LOOPTY_TOOLS/git
umask 022 # the tests run it as an ordinary user
if [ "$(cat "$dir/installed" 2>/dev/null)" != "$package" ]; then
	rm -rf "$dir"
	micromamba create -y -q -p "$dir" -c conda-forge "$package"
	echo "$package" >"$dir/installed"
fi
