package git

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var patternSyntax = regexp.MustCompile(`[\\*?[ ]`)

// Exclude has git ignore some files in this clone alone, so that `git add -A` does not take them.
func (r *Repo) Exclude(paths []string) error {
	file := filepath.Join(r.CommonDir, "info", "exclude")
	old, _ := os.ReadFile(file)
	added := ""
	for _, path := range paths {
		if line := "/" + patternSyntax.ReplaceAllString(path, `\$0`); !slices.Contains(strings.Split(string(old), "\n"), line) {
			added += "\n" + line
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil || added == "" {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	_, err = f.WriteString(added + "\n")
	return err
}
