#!/bin/sh
# The agent of the spec tests. Call N of a role saves its prompt as ~/ROLE-N and first runs ~/ROLE-N.sh,
# if that exists. Review N answers with word N of $REVIEWS: accept, unclear, nonsense, or how many criteria fail.
n=1
while [ -e "$HOME/$LOOPTY_ROLE-$n" ]; do n=$((n + 1)); done
prompt=$HOME/$LOOPTY_ROLE-$n
cat >"$prompt"
echo "$LOOPTY_ROLE ${LOOPTY_MODEL:--}" >>"$HOME/calls"
# shellcheck disable=SC1090
[ ! -e "$prompt.sh" ] || . "$prompt.sh"

case $LOOPTY_ROLE in
interview)
	spec=$(sed -n 's/^Spec file: //p' "$prompt")
	mkdir -p "$(dirname "$spec")"
	[ -e "$spec" ] || printf '# Greeter\n\n## Acceptance criteria\n\n1. Greets.\n2. Waves.\n3. Leaves.\n' >"$spec"
	{ echo "Decided in call $n."; grep '^A: ' "$prompt"; } >>"${spec%.md}-decisions.md"
	echo 'Written.'
	;;
work)
	echo "round $n" >>app.txt
	printf 'PRIVATE-REASONING\n\n## How to use\n\nRead app.txt.\n'
	;;
review)
	word=$(echo "${REVIEWS:-accept}" | awk -v n="$n" '{ print $(n < NF ? n : NF) }')
	case $word in
	nonsense) echo 'Looks good to me.' ;;
	unclear) echo '{"verdict":"unclear","questions":["Which hand?","How long?"]}' ;;
	*)
		verdict=reject findings='{"severity":"major","file":"app.txt","line":1,"evidence":"Too curt.","fix":"FIX-'$n'"}' rows=
		[ "$word" != accept ] || verdict=accept findings='' word=0
		for i in 1 2 3; do
			[ "$i" -le "$word" ] && result=fail || result=pass
			rows="$rows${rows:+,}{\"criterion\":\"$i. a|b\",\"verdict\":\"$result\",\"evidence\":\"seen\",\"test\":\"Test$i\"}"
		done
		echo "{\"verdict\":\"$verdict\",\"criteria\":[$rows],\"findings\":[$findings]}"
		;;
	esac
	;;
esac
