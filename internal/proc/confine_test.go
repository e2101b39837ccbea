package proc

import "testing"

func TestANilSandboxConfinesNothing(t *testing.T) {
	defer Confine(nil)()

	result, err := Run(t.Context(), Cmd{Args: Shell("exit 3"), Untrusted: true})
	if Confining() || err != nil || result.Exit != 3 {
		t.Errorf("confining: %v; got %+v, %v", Confining(), result, err)
	}
}
