package run

import (
	"cmp"
	"os"
	"strings"

	"loopty/internal/text"
)

func (r Run) baseFile() string { return r.StateFile("base") }

// RecordBase notes the branch that is checked out as the base of a run whose own branch is about to be made from it.
func (p Project) RecordBase(r Run) error {
	_, current := p.Repo.Head()
	if r.Name == DefaultRun || current == "" || p.Repo.HasBranch(r.Name) {
		return nil
	}
	return text.WritePrivate(r.baseFile(), []byte(current+"\n"))
}

// BaseOf returns the branch that a run's branch was made from. If that is unknown or gone, it is the default branch.
func (p Project) BaseOf(r Run) string {
	data, _ := os.ReadFile(r.baseFile())
	base := strings.TrimSpace(string(data))
	if !p.Repo.HasBranch(base) {
		base = ""
	}
	return cmp.Or(base, p.Repo.DefaultBranch())
}
