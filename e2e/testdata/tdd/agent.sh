#!/bin/sh
# A scripted agent for every role, which builds the functions times1, times2 and so on, one a slice.
# A test changes it with files in $HOME/agent: ROLE is run in place of a role's work, and after-ROLE after it.
prompt=$(cat)
printf '%s\n' "$prompt" >"$HOME/prompt-$LOOPTY_ITERATION-$LOOPTY_ROLE"
echo "$LOOPTY_ROLE" >>"$HOME/calls"
asks() { printf '%s\n' "$prompt" | grep -q "$1"; }
n=$(printf '%s\n' "$prompt" | sed -En 's/^(Write the tests for|The uncommitted tests describe) slice ([0-9]+).*/\2/p')
n=${n:-2}

define() {
	grep -v "^times$n()" lib.sh >lib.new
	echo "times$n() { $1; }" >>lib.new
	mv lib.new lib.sh
}
plan() {
	criteria='' slices=''
	for i in $(seq "${SLICES:-2}"); do
		criteria="$criteria,\"times$i multiplies by $i\"" slices="$slices,{\"title\":\"Add times$i\",\"criteria\":[$i]}"
	done
	printf 'Here it is.\n```json\n{"spec":"Multiply.","criteria":[%s],"slices":[%s],\n' "${criteria#,}" "${slices#,}"
	printf '"commands":{"test":"sh run.sh","verify":["sh -n lib.sh"],"start":"sh lib.sh"}}\n```\n'
}
red() {
	[ -f run.sh ] || cp -R "$TESTDATA/tdd/project/." .
	echo "expect $((n * 5)) times$n 5" >"tests/times${n}_test.sh"
	define :
}
green() {
	define "echo \$((\$1 * $n))"
	echo "times$n gave nothing."
}
fix() { echo "# reviewed in $LOOPTY_ITERATION" >>lib.sh; }
docs() {
	if asks 'Write README.md'; then echo 'Run sh lib.sh.' | tee README.md >CHANGELOG.md; fi
	echo 'The writer explains the change.'
}
review() {
	passes=$(for i in $(seq "${SLICES:-2}"); do printf ',{"criterion":"%s","verdict":"pass"}' "$i"; done)
	echo "{\"verdict\":\"accept\",\"criteria\":[${passes#,}]}"
}
reject() { echo '{"verdict":"reject","findings":[{"severity":"major","file":"lib.sh","line":1,"evidence":"overflow is ignored"}]}'; }

# shellcheck disable=SC1090
if [ -f "$HOME/agent/$LOOPTY_ROLE" ]; then . "$HOME/agent/$LOOPTY_ROLE"; else "$LOOPTY_ROLE"; fi
# shellcheck disable=SC1090
if [ -f "$HOME/agent/after-$LOOPTY_ROLE" ]; then . "$HOME/agent/after-$LOOPTY_ROLE"; fi
