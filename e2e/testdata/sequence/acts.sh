#!/bin/sh
# Shell functions for the agent, the check, the hooks and the user of TestSequences. They write the ledgers in HOME.

# Only loopty and its git meet the full disk.
# shellcheck disable=SC3045 # every sh in use has these flags
lift_limit() { ulimit -S -f "$(ulimit -H -f)"; }

# moment counts a point at which a run can be broken. From number $HOLD_AT on, it tells the test and waits.
moment() {
	[ -n "${HOLD_AT:-}" ] && [ ! -e "$HOME/go-on" ] || return 0
	echo >>"$HOME/moments"

	moments=0
	while read -r _; do moments=$((moments + 1)); done <"$HOME/moments"
	[ "$moments" -ge "$HOLD_AT" ] || return 0

	echo "$1" >>"$HOME/held"
	until [ -e "$HOME/go-on" ]; do sleep 0.2; done
}

# touches PATH... notes that the agent is about to change these paths.
touches() { printf '%s\n' "$@" >>"$HOME/touched"; }

# destroys notes that the agent is about to delete or overwrite files of the user's.
destroys() { : >"$HOME/destroyed"; }

# resets ARG... runs a git command that writes tracked files anew, and so drops what a filter strips.
resets() { : >"$HOME/reset" && git "$@"; }

# put MARK FILE adds a line of the agent's to a file.
put() {
	touches "$2"
	echo "$1" >>"$2" && echo "$1" >>"$HOME/wrote"
}

# empty_state_file does what a disk may do at a power cut.
empty_state_file() {
	for file in .git/loopty/runs/*/live.yaml; do
		[ ! -f "$file" ] || : >"$file"
	done
}

# as_user ACT MARK does an act in the user's checkout, with the user's environment.
as_user() {
	# shellcheck disable=SC2016 # the inner shell expands them
	(cd "$CHECKOUT" && env -i HOME="$HOME" PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 sh -c '. ~/acts.sh; "$@"' sh "$@")
}

# commit_file FILE commits one file of the user's, whatever else is changed or staged.
commit_file() {
	git add "$1" && git commit -q --no-verify -m "Mine" -- "$1" && git rev-parse HEAD >>"$HOME/commits"
}

# commits MARK makes a new file and commits it.
commits() {
	mkdir -p src
	echo "$1" >"src/$1.txt" && commit_file "src/$1.txt"
}

# colleague_commits MARK FILE FILE prints a new commit on top of HEAD, in which both files hold the mark.
colleague_commits() (
	export GIT_INDEX_FILE="$HOME/their-index" GIT_COMMITTER_NAME=Colleague
	git -c core.sparseCheckout=false read-tree HEAD
	blob=$(echo "$1" | git hash-object -w --stdin)
	git update-index --add --cacheinfo "100644,$blob,$2" --cacheinfo "100644,$blob,$3"
	git commit-tree -p HEAD -m Theirs "$(git write-tree)"
)

# pulls MARK pulls a colleague's commit, which changes a folder that a sparse checkout leaves out.
pulls() {
	theirs=$(colleague_commits "$1" "far/$1.txt" far/away.txt)
	git pull -q --ff-only . "$theirs" && echo "$theirs" >>"$HOME/commits"
}

# pulls_conflict MARK pulls a colleague's commit, which adds a file and conflicts with a commit of the user's.
# git refuses that while anything is staged.
pulls_conflict() {
	[ ! -e "$HOME/merging" ] || return 0
	theirs=$(colleague_commits "$1" "src/$1.txt" shared.txt)
	echo "not $1" >shared.txt
	commit_file shared.txt || return
	git pull -q --no-rebase . "$theirs" >/dev/null 2>&1
	if [ -e .git/MERGE_HEAD ]; then
		echo "$theirs src/$1.txt" >"$HOME/merging"
		: >"$HOME/interfered"
	fi
}

# finishes_merge resolves that conflict.
finishes_merge() {
	echo resolved >shared.txt && git add shared.txt && git commit -q --no-verify --no-edit || return
	git rev-parse HEAD HEAD^2 >>"$HOME/commits"
	rm "$HOME/merging"
}

# edits MARK adds a line to a tracked file that no agent touches.
edits() {
	echo "$1" >>README && echo "$1" >>"$HOME/edited"
	: >"$HOME/interfered"
}

# edits_under_check MARK adds a line to a tracked file in the agent's time.
edits_under_check() {
	touches GUIDE
	echo "$1" >>GUIDE && echo "$1" >>"$HOME/edited"
	[ ! -e .loopty/worktrees ] && [ ! -e "$HOME/trees" ] || commit_file GUIDE
}

# makes MARK makes a file that is the user's own.
makes() { echo "$1" >"diary${1#private}.txt" && echo "$1" >>"$HOME/made"; }

# once FILE does the act that is planned in a file, the first time that it is asked to.
once() {
	[ -s "$1" ] || return 0
	act=$(cat "$1")
	: >"$1"
	$act
}

# unhooks takes away the hook that refuses, wherever it is defined.
unhooks() {
	rm -f "$(git rev-parse --git-path hooks)/pre-commit"
	git config --remove-section hook.on-pre-commit 2>/dev/null
}
