#!/bin/sh
# Installs the four agent CLIs that the real tests drive, at the versions the docs name.
set -eu
: "${LOOPTY_TOOLS:?set LOOPTY_TOOLS to the folder that holds the test tools}"
packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5"
dir=$LOOPTY_TOOLS/agents
umask 022 # one test runs Claude Code as an ordinary user
mkdir -p "$dir" "$LOOPTY_TOOLS/bin"
if [ "$(cat "$dir/installed" 2>/dev/null)" != "$packages" ]; then
	# shellcheck disable=SC2086 # one word a package
	npm install --prefix "$dir" --no-audit --no-fund --loglevel=error $packages
	echo "$packages" >"$dir/installed"
fi
for name in claude codex gemini opencode; do
	ln -sf "$dir/node_modules/.bin/$name" "$LOOPTY_TOOLS/bin/$name"
done
