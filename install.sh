#!/bin/sh
# Installs loopty from a clone, which needs Go, or from an unpacked release, which does not.
set -eu

usage() {
	cat <<'END'
usage: install.sh [--uninstall] [PROJECT]

Installs loopty, its man page and its completions under $PREFIX (default ~/.local).
With a PROJECT folder, also installs Claude Code's /loopty command there.
--uninstall removes those files, and no others.
END
}

fail() {
	printf 'install.sh: %s\nhint: %s\n' "$1" "$2" >&2
	exit 1
}

action=install project=
for word; do
	case $word in
	--uninstall) action=uninstall ;;
	-h | --help) usage && exit ;;
	-*) fail "unknown option $word" "see install.sh --help" ;;
	*)
		[ -z "$project" ] || fail "more than one project was named" "run it once for each"
		[ -d "$word" ] || fail "$word is not a folder" "name the project that should get /loopty"
		project=$(CDPATH='' cd -- "$word" && pwd -P)
		;;
	esac
done

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
prefix=${PREFIX:-${HOME:?set PREFIX or HOME}/.local}
case $prefix in
/*) ;;
\~/*) prefix=$HOME/${prefix#??} ;;
*) prefix=$PWD/$prefix ;;
esac
prefix=${prefix%/}
# The receipt holds a checksum for each file put in place, which tells ours from the user's.
receipt=$prefix/share/loopty/installed
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

# each_file calls a function with the source and the place of every file.
each_file() {
	"$1" "$work/loopty" "$prefix/bin/loopty"
	"$1" "$work/man" "$prefix/share/man/man1/loopty.1"
	"$1" "$work/bash" "$prefix/share/bash-completion/completions/loopty"
	"$1" "$work/zsh" "$prefix/share/zsh/site-functions/_loopty"
	"$1" "$work/fish" "$prefix/share/fish/vendor_completions.d/loopty.fish"
	[ -n "$project" ] || return 0
	for file in SKILL.md slash.sh hooks/hooks.json .claude-plugin/plugin.json; do
		"$1" "$here/plugin/$file" "$project/.claude/skills/loopty/$file"
	done
}

entry() { printf '%s %s\n' "$(cksum <"$1")" "$1"; }

ours() { cmp -s "$1" "$2" || { [ -f "$2" ] && grep -qsxF -- "$(entry "$2")" "$receipt"; }; }

put() {
	mkdir -p "${2%/*}" || fail "cannot write to ${2%/*}" "choose another PREFIX"
	if [ -e "$2" ] && ! ours "$1" "$2"; then
		saved=$2.old
		while [ -e "$saved" ]; do saved=$saved.old; done
		mv "$2" "$saved"
		echo "Kept the earlier $2 as $saved"
	fi
	# A rename leaves a running loopty undisturbed.
	cp "$1" "$2.$$" || fail "cannot write to ${2%/*}" "choose another PREFIX"
	mv -f "$2.$$" "$2"
	grep -qsxF -- "$(entry "$2")" "$receipt" || entry "$2" >>"$receipt"
}

remove() {
	if ours "$1" "$2"; then
		rm "$2"
		echo "Removed $2"
	elif [ -e "$2" ]; then
		echo "Kept $2, which is not as install.sh left it"
	fi
}

if [ $action = uninstall ]; then
	each_file remove
	rm -f "$receipt"
	rmdir "${receipt%/*}" 2>/dev/null || true
	if [ -n "$project" ]; then
		for folder in skills/loopty/hooks skills/loopty/.claude-plugin skills/loopty skills ''; do
			rmdir "$project/.claude/$folder" 2>/dev/null || true
		done
	fi
	exit
fi

if [ -f "$here/go.mod" ]; then
	command -v go >/dev/null || fail "building loopty needs Go, which is not on PATH" "install Go, or use a release archive"
	echo "Building loopty"
	sh "$here/scripts/build.sh" "$work/loopty"
elif [ -f "$here/loopty" ]; then
	cp "$here/loopty" "$work/loopty"
	chmod +x "$work/loopty"
else
	fail "$here holds neither loopty nor its source" "run install.sh where it lies, in a clone or an unpacked release"
fi
for page in man bash zsh fish; do
	"$work/loopty" manual $page >"$work/$page" || fail "loopty does not run on this machine" "use the archive for $(uname -sm)"
done
mkdir -p "${receipt%/*}" || fail "cannot write to $prefix" "choose another PREFIX"
each_file put

echo "Installed $prefix/bin/loopty"
[ -z "$project" ] || echo "Installed /loopty in $project/.claude/skills/loopty"
case :$PATH: in
*:"$prefix/bin":*) ;;
*) echo "It is not on your PATH yet: export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
