#!/bin/sh
# A test runner that reports in JUnit XML. Each file in tests/ is one test.
# shellcheck disable=SC2317,SC2329 # the tests call it
expect() {
	want=$1
	shift
	got=$("$@") || exit
	[ "$got" = "$want" ] || exit 1
}
status=0
{
	echo '<testsuite>'
	for test in tests/*.sh; do
		printf '<testcase name="%s">' "$test"
		# shellcheck disable=SC1090,SC1091
		(. ./lib.sh && . "./$test") >&2
		case $? in
		0) ;;
		77) echo '<skipped/>' ;;
		1) status=1 && echo '<failure type="AssertionError"/>' ;;
		127) status=1 && echo '<error type="NameError"/>' ;;
		*) status=1 && echo '<error type="RuntimeError"/>' ;;
		esac
		echo '</testcase>'
	done
	echo '</testsuite>'
} >results.xml
exit $status
