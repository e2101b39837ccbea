#!/bin/sh
# Installs the six agent CLIs that the real tests drive, at the versions the docs name.
set -eu
: "${LOOPTY_TOOLS:?set LOOPTY_TOOLS to the folder that holds the test tools}"
packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
@earendil-works/pi-coding-agent@1.11.0 @github/copilot@1.0.102"
node=nodejs=24
dir=$LOOPTY_TOOLS/agents
umask 022 # some tests run them as an ordinary user
mkdir -p "$dir/bin" "$LOOPTY_TOOLS/bin"
if [ "$(cat "$dir/installed" 2>/dev/null)" != "$packages $node" ]; then
	# shellcheck disable=SC2086 # one word a package
	npm install --prefix "$dir" --no-audit --no-fund --loglevel=error $packages
	rm -rf "$dir/node"
	micromamba create -y -q -p "$dir/node" -c conda-forge "$node"
	echo "$packages $node" >"$dir/installed"
fi
for name in claude codex gemini opencode copilot; do
	ln -sf "../node_modules/.bin/$name" "$dir/bin/$name"
done

# pi needs a newer Node than some machines have, so it brings its own.
cat >"$dir/bin/pi" <<'END'
#!/bin/sh
dir=$(dirname "$(readlink -f "$0")")/..
exec "$dir/node/bin/node" "$dir/node_modules/.bin/pi" "$@"
END
chmod +x "$dir/bin/pi"
ln -sf "$dir"/bin/* "$LOOPTY_TOOLS/bin/"
