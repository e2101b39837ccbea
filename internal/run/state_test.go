package run

import (
	"os"
	"testing"
)

// A run that was killed under format 1 must be recoverable by every later version.
func TestLiveStateOfFormat1(t *testing.T) {
	stored, err := os.ReadFile("../../e2e/testdata/formats/live-1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := Run{StateDir: t.TempDir()}
	if err := os.WriteFile(r.liveFile(), stored, 0o600); err != nil {
		t.Fatal(err)
	}

	if err := r.SaveLive(new(r.ReadLive())); err != nil {
		t.Fatal(err)
	}
	if again, err := os.ReadFile(r.liveFile()); err != nil || string(again) != string(stored) {
		t.Errorf("%v; it reads back as\n%s", err, again)
	}
}
