// Package prompt writes what agents are told, from built-in templates or the user's own, and reads a wrap-up's reply.
package prompt

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"text/template"

	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Templates renders the prompts of one project.
type Templates struct {
	// dir holds the user's own versions.
	dir string
}

// Of returns a project's templates.
func Of(p run.Project) Templates { return Templates{dir: p.PromptsDir()} }

// Check finds a fault in the user's versions of the plain loop's prompts.
func (t Templates) Check() error {
	if _, err := t.Render("work", workTemplate, workFields{Iteration: 1}); err != nil {
		return err
	}
	_, err := t.Render("wrapup", wrapupTemplate, wrapupFields{})
	return err
}

// Render fills in the user's template of that name if there is one, and otherwise the built-in one.
func (t Templates) Render(name, builtin string, data any) (string, error) {
	path := filepath.Join(t.dir, name+".md")
	rendered, err := render(path, name, builtin, data)
	if err != nil {
		return "", stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).
			Hintf("fix that prompt, or delete it to use the built-in one")
	}
	return rendered, nil
}

func render(path, name, builtin string, data any) (string, error) {
	own, err := text.ReadFile(path, text.MaxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}

	parsed, err := parse(name, builtin, own)
	if err != nil {
		return "", err
	}

	var out strings.Builder
	if err := parsed.Execute(&out, data); err != nil {
		return "", err
	}
	return out.String(), nil
}

// parse prefers the user's own template. Plain text would be of no use without the goal or the diff,
// so it takes the place of the built-in instructions, or else goes before them.
func parse(name, builtin, own string) (*template.Template, error) {
	isTemplate := strings.Contains(own, "{{")
	hasInstructions := strings.Contains(builtin, `{{block "instructions"`)

	switch {
	case isTemplate:
		return template.New(name).Parse(own)
	case strings.TrimSpace(own) == "":
		return template.New(name).Parse(builtin)
	case !hasInstructions:
		return template.New(name).Parse(own + "\n\n" + builtin)
	}

	parsed, err := template.New(name).Parse(builtin)
	if err != nil {
		return nil, err
	}
	_, err = parsed.New("instructions").Parse(own)
	return parsed, err
}
