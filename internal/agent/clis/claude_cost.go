package clis

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/proc/sandbox"
	"loopty/internal/text"
)

// A claudeSavedLine is one line of a session's file.
type claudeSavedLine struct {
	Type         string
	TotalCostUSD float64
}

// savedClaudeCost reads a session's file. Each process saves the session's total as it exits,
// so the last call's share is the rise since its last answer.
func savedClaudeCost(session string) *float64 {
	var cost *float64
	var total, earlier float64
	lines := text.Lines{Limit: maxEvent, Each: func(line []byte) {
		saved, _ := decode[claudeSavedLine](line)
		switch saved.Type {
		case "assistant":
			cost = nil
			earlier = total
		case "cost-state":
			total = saved.TotalCostUSD
			cost = new(max(total-earlier, 0))
		}
	}}

	projects := strings.Join(sandbox.Expand("$CLAUDE_CONFIG_DIR/projects"), "")
	folders, _ := os.ReadDir(projects)
	for _, folder := range folders {
		file, err := os.Open(filepath.Join(projects, folder.Name(), session+".jsonl"))
		if err != nil {
			continue
		}
		_, _ = io.Copy(&lines, file)
		_ = file.Close()
		lines.Flush()
	}
	return cost
}
