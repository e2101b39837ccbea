package main

import (
	"strings"
	"testing"
)

func TestOnlyTheOutputOfFailuresIsShown(t *testing.T) {
	const events = `
{"Action":"build-output","Output":"a.go:1: undefined\n"}
{"Action":"output","Package":"p","Test":"Good","Output":"chatter\n"}
{"Action":"output","Package":"p","Test":"Bad","Output":"the reason\n"}
{"Action":"output","Package":"p","Test":"Stuck","Output":"panic: timed out\n"}
{"Action":"pass","Package":"p","Test":"Good"}
{"Action":"fail","Package":"p","Test":"Bad"}
{"Action":"fail","Package":"p"}`

	var out strings.Builder
	if err := show(&out, strings.NewReader(events)); err != nil {
		t.Fatal(err)
	}

	const failures = "a.go:1: undefined\nthe reason\npanic: timed out\n"
	const count = "1 passed, 1 failed, 0 skipped, in all\n"
	if got := out.String(); !strings.HasPrefix(got, failures) || !strings.HasSuffix(got, count) {
		t.Errorf("got:\n%s", got)
	}
}
