package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// scripted is a shell that prints the same each time, and exits with each of its codes in turn.
type scripted struct {
	prints string
	exits  []int
}

func (s *scripted) Shell(_ context.Context, c stage.Command) (stage.Output, error) {
	_, _ = io.WriteString(c.Stream, s.prints)

	out := stage.Output{Exit: s.exits[0], Text: text.Clip(s.prints, 64<<10), Log: "check.out"}
	s.exits = s.exits[1:]

	if stage.CannotRun(out.Exit) {
		return out, errors.New("not found")
	}

	return out, nil
}

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		retries int
		exits   []int
		want    stage.Result
		flaky   bool
	}{
		{0, []int{1}, stage.Fail, false},
		{2, []int{0}, stage.Pass, false},
		{2, []int{1, 1, 0}, stage.Pass, true},
		{2, []int{1, 1, 1}, stage.Fail, false},
	} {
		shell := &scripted{prints: "--- FAIL: TestClock\n", exits: c.exits}

		got, err := Command(VerifyName, shell, "make test", c.retries).Judge(t.Context(), stage.Change{})
		namesFlake := len(got.Findings) == 1 && strings.Contains(got.Findings[0].Evidence, "TestClock")

		if err != nil || got.Result != c.want || namesFlake != c.flaky || len(shell.exits) != 0 {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestAMissingProgramIsAnErrorAndIsNotRetried(t *testing.T) {
	shell := &scripted{exits: []int{127, 127}}

	_, err := Command(VerifyName, shell, "./test.sh", 3).Judge(t.Context(), stage.Change{})
	if err == nil || len(shell.exits) != 1 {
		t.Errorf("got %v, with %d runs left", err, len(shell.exits))
	}
}

func TestAFailureInTheMiddleOfALongOutputIsShown(t *testing.T) {
	var chatter strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&chatter, "step %d went well\n", i)
	}

	logged := "ERROR retrying, as this test expects\n"

	for _, failure := range []string{
		"    sum_test.go:9: got 3, want 4\n--- FAIL: TestSum (0.00s)\n",
		"tests/test_sum.py::test_sum FAILED [ 50%]\n",
		"not ok 7 - sums\n  error: 3 is not 4\n",
		"  ● sum › adds\n\n    Expected: 4\n",
		"\x1b[31m✖ sums\x1b[0m\n",
		"test sum::adds ... FAILED\n",
		"test_sum (tests.Sum.test_sum) ... FAIL\n",
		"src/sum.c:3:1: error: expected ';'\n",
	} {
		before := chatter.String()
		if !strings.Contains(failure, "sum.c") {
			before += strings.Repeat(logged, 500)
		}

		shell := &scripted{prints: before + failure + chatter.String() + "the end\n", exits: []int{1}}
		got, _ := Command(VerifyName, shell, "make test", 0).Judge(t.Context(), stage.Change{})

		for _, want := range []string{text.Clean(failure), "check.out", "the end"} {
			if !strings.Contains(got.Output, want) || len(got.Output) > 7<<10 {
				t.Errorf("%q is not in these %d bytes:\n%s", want, len(got.Output), got.Output)
			}
		}
	}
}

func TestWhatFailed(t *testing.T) {
	for output, want := range map[string]string{
		"":                                       "",
		"one\ntwo\n":                             "two",
		"--- FAIL: TestA\nx\n--- FAIL: TestB\ny": "--- FAIL: TestA; --- FAIL: TestB",
	} {
		if got := WhatFailed(output); got != want {
			t.Errorf("%q: got %q", output, got)
		}
	}
}
