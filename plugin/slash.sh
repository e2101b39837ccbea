#!/bin/sh
# Hands /loopty to `loopty slash`. The user's words stay on stdin, or in a file: no shell reads them.
set -eu
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

for program in "$(command -v loopty || true)" "${HOME:-}/.local/bin/loopty"; do
	if [ -f "$program" ] && [ -x "$program" ]; then
		exec "$program" slash "$@"
	fi
done

# The source lies around the plugin, or in the clone that Claude Code keeps of the marketplace.
claude=${CLAUDE_CONFIG_DIR:-${HOME:-}/.claude}
install="./install.sh in a clone or an unpacked release of loopty"
for source in "${here%/*}" "$claude/plugins/marketplaces/loopty"; do
	grep -qsx 'module loopty' "$source/go.mod" || continue
	install="$source/install.sh, which needs Go"
	program=${CLAUDE_PLUGIN_DATA:-$claude/plugins/data/loopty-loopty}/loopty
	# With nothing changed this is quick, and it keeps the program in step with the plugin.
	if command -v go >/dev/null && CGO_ENABLED=0 go build -C "$source" -trimpath -buildvcs=false -o "$program" . </dev/null >&2; then
		exec "$program" slash "$@"
	fi
done

echo "loopty is not on PATH and could not be built. To install it, run $install." >&2
exit 2 # Claude Code shows the message and drops the prompt.
