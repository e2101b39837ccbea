#!/bin/sh
# The agent of the control and place tests. It saves its prompt as ~/NAME-ROLE-N, where NAME is $NAME or
# "a" and N the iteration, changes a file, and then stays at work for as long as ~/hold-N exists.
name=${NAME:-a}
cat >"$HOME/$name-$LOOPTY_ROLE-$LOOPTY_ITERATION"
if [ "$LOOPTY_ROLE" = wrapup ]; then
	printf 'Step %s\n\n## What was attempted\nMemory of %s %s.\n' "$LOOPTY_ITERATION" "$name" "$LOOPTY_ITERATION"
	exit
fi
echo "$LOOPTY_ITERATION" >>"$name.txt"
printf 'began %s, ' "$LOOPTY_ITERATION"
touch "$HOME/$name-at-$LOOPTY_ITERATION"
while [ -e "$HOME/hold-$LOOPTY_ITERATION" ]; do sleep 0.05; done
echo "finished $LOOPTY_ITERATION"
