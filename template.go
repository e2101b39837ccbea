package main

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
	"text/template"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Template renders a prompt.
func (l *loop) Template(name, builtin string, data any) (string, error) {
	return l.project.render(name, builtin, data)
}

// checkPrompts finds a fault in the user's versions of the plain loop's prompts.
func (p project) checkPrompts() error {
	_, err := p.workPrompt(1, 0, "", "")
	_, failed := p.render("wrapup", wrapupTemplate, wrapupFacts{})
	return cmp.Or(err, failed)
}

// render prefers the user's own template. One that is plain text takes the place of the built-in
// instructions, or else goes before them, since without the goal or the diff it would be of no use.
func (p project) render(name, builtin string, data any) (string, error) {
	path := p.file("prompts", name+".md")
	own, err := text.ReadFile(path, text.MaxFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	source := builtin
	switch {
	case strings.Contains(own, "{{"):
		source = own
	case strings.TrimSpace(own) != "" && !strings.Contains(builtin, `{{block "instructions"`):
		source = own + "\n\n" + builtin
	}
	t, parseErr := template.New(name).Parse(source)
	if err = cmp.Or(err, parseErr); err == nil && source == builtin && own != "" {
		_, err = t.New("instructions").Parse(own)
	}
	var out strings.Builder
	if err == nil {
		err = t.Execute(&out, data)
	}
	if err != nil {
		return "", stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).Hintf("mend that prompt, or delete it to use the built-in one")
	}
	return out.String(), nil
}
