package coverage

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var moduleLine = regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`)

// read returns the report's spans by the checkout's own paths.
func (o Options) read() (map[string][]span, error) {
	data, err := fs.ReadFile(o.Files, o.Report)
	if err != nil {
		return nil, err
	}

	parsed, err := parse(data)
	if err != nil {
		return nil, err
	}

	files := map[string][]span{}

	for name, spans := range parsed.files {
		if file := o.locate(name, parsed.sources); file != "" {
			files[file] = append(files[file], spans...)
		}
	}

	if len(files) == 0 {
		return nil, errors.New("it lists no files of this repository")
	}

	return files, nil
}

// locate returns the file that a name in a report means, or "" if the checkout has none.
func (o Options) locate(name string, sources []string) string {
	var inSources []string
	for _, source := range sources {
		inSources = append(inSources, path.Join(strings.TrimSpace(source), name))
	}

	for _, guess := range slices.Concat(inSources, o.aboveReport(name), o.endings(name)) {
		guess = strings.TrimPrefix(guess, o.Root+"/")

		if info, err := fs.Stat(o.Files, guess); err == nil && !info.IsDir() {
			return guess
		}
	}

	return ""
}

// aboveReport starts a name from each folder that holds the report. In a Go module, names start with its path.
func (o Options) aboveReport(name string) []string {
	if path.IsAbs(name) {
		return nil
	}

	var guesses []string

	for dir := o.Report; dir != "."; {
		dir = path.Dir(dir)

		goMod, _ := fs.ReadFile(o.Files, path.Join(dir, "go.mod")) // Most folders have none.
		if module := moduleLine.FindSubmatch(goMod); module != nil {
			guesses = append(guesses, path.Join(dir, strings.TrimPrefix(name, string(module[1])+"/")))
		}

		guesses = append(guesses, path.Join(dir, name))
	}

	return guesses
}

// endings drops a name's folders one by one, since a container or an import path may have put some in front.
func (o Options) endings(name string) []string {
	parts := strings.Split(strings.TrimPrefix(name, o.Root+"/"), "/")

	guesses := make([]string, len(parts))
	for i := range parts {
		guesses[i] = strings.Join(parts[i:], "/")
	}

	return guesses
}
