package weakened

import (
	"strings"
	"testing"
)

var rustTests = []string{
	"#[cfg(test)]\nmod tests { #[test] fn a() { assert_eq!(f(\"}\\\"\"), '}'); /* } */ // }\n } }",
	"#[cfg(test)] mod tests;",
	"#[tokio::test]\nasync fn a<'a>(x: &'a str) { let _ = r#\"\"}\"#; }",
	"#[cfg(all(test, unix))] use a::{b, c}",
}

func TestSplitRust(t *testing.T) {
	const before, after = "// #[test]\nfn f() { \"#[test]\"; }\n#[cfg(not(test))] fn g() {}\n", "\nfn h() {}\n"
	for _, item := range rustTests {
		if code, tests := SplitRust(before + item + after); code != before+after || tests != item+"\n" {
			t.Errorf("%s\ncode: %q\ntests: %q", item, code, tests)
		}
	}
}

func FuzzSplitRust(f *testing.F) {
	for _, item := range rustTests {
		f.Add(item)
	}
	f.Fuzz(func(t *testing.T, source string) {
		size := func(s string) int { return len(strings.ReplaceAll(s, "\n", "")) }
		if code, tests := SplitRust(source); size(code)+size(tests) != size(source) {
			t.Errorf("text was lost or made up: %q and %q", code, tests)
		}
	})
}
