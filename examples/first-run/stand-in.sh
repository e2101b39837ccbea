#!/bin/sh
# Stands in for a model in docs/start.md. Its edits and its words are fixed, and it makes one mistake on purpose.
set -eu

# edit FILE SCRIPT changes a file with sed, whose -i differs between systems.
edit() {
	changed=$(sed "$2" "$1")
	printf '%s\n' "$changed" >"$1"
}

tick() { edit plan.md "s/- \[ \] $1/- [x] $1/"; }

work() {
	case $LOOPTY_ITERATION in
	1)
		edit slug.go 's/return .*/return strings.Join(strings.Fields(strings.ToLower(title)), "-")/'
		printf '\n%s\n' 'func TestWords(t *testing.T) { check(t, "Two  words", "two-words") }' >>slug_test.go
		tick Join
		;;
	2)
		edit slug.go 's/strings.ToLower(title)/strings.Trim(&, ",.!?")/'
		printf '\n%s\n' 'func TestPunctuation(t *testing.T) { check(t, "Hello, world!", "hello-world") }' >>slug_test.go
		tick Drop
		;;
	3)
		edit slug.go 's/Fields(.*), "-")/FieldsFunc(strings.ToLower(title), isGap), "-")/'
		printf '\n%s\n' "func isGap(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }" >>slug.go
		tick Drop
		;;
	4)
		printf '# slug\n\nMake turns "Hello, world!" into "hello-world".\n' >README.md
		tick Describe
		;;
	esac
}

# journal SUBJECT ATTEMPTED NEXT prints what a wrap-up must.
journal() { printf '%s\n\n## What was attempted\n\n%s\n\n## Concrete next steps\n\n%s\n' "$@"; }

wrap_up() {
	case $LOOPTY_ITERATION in
	1) journal "Join words with hyphens" "Make now joins the words of a title with hyphens." "Drop punctuation." ;;
	2)
		journal "Trim punctuation" "Trimmed punctuation from both ends of the title." "Split at punctuation instead."
		printf '\n## Dead ends\n\nstrings.Trim misses a comma in the middle of a title.\n'
		;;
	3)
		journal "Drop punctuation" "Anything but a letter or a digit now ends a word." "Write the README."
		printf '\n## For the user\n\n- Accented letters are dropped too. Should they be kept?\n'
		;;
	4) journal "Describe the package" "A README shows what Make does." "None." ;;
	esac
}

case $LOOPTY_ROLE in
work) work ;;
wrapup) wrap_up ;;
esac
