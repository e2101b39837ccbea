#!/bin/sh
# Installs actionlint for the example workflows, and the shells whose completions are tested.
set -eu
: "${LOOPTY_TOOLS:?set LOOPTY_TOOLS to the folder that holds the test tools}"
packages="actionlint=1.7.12 zsh=5.9 fish=4"
dir=$LOOPTY_TOOLS/shells
if [ "$(cat "$dir/installed" 2>/dev/null)" != "$packages" ]; then
	rm -rf "$dir"
	# shellcheck disable=SC2086 # one word a package
	micromamba create -y -q -p "$dir" -c conda-forge $packages
	echo "$packages" >"$dir/installed"
fi
mkdir -p "$LOOPTY_TOOLS/bin"
for name in actionlint zsh fish; do
	ln -sf "$dir/bin/$name" "$LOOPTY_TOOLS/bin/$name"
done
