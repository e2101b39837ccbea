package forge

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"loopty/internal/rest"
)

// A Label is one of a repository's.
type Label struct {
	ID   int64
	Name string
}

// FindLabel ignores case, as the forges do.
func FindLabel(labels []Label, name string) (Label, bool) {
	for _, label := range labels {
		if strings.EqualFold(label.Name, name) {
			return label, true
		}
	}
	return Label{}, false
}

// AddLabel puts a label on an issue or a pull request, and makes the label if it is new.
func (h *Host) AddLabel(ctx context.Context, number int, name string) error {
	if _, err := h.labelKey(ctx, name); err != nil {
		return err
	}

	add := struct {
		Labels []string `json:"labels"`
	}{[]string{name}}

	path := h.Path("/issues/%d/labels", number)
	_, err := h.API.Do(ctx, rest.Request{Method: http.MethodPost, Path: path, In: add, Repeatable: true})
	return err
}

// RemoveLabel takes a label off, if it is there.
func (h *Host) RemoveLabel(ctx context.Context, number int, name string) error {
	key, err := h.labelKey(ctx, name)
	if err != nil {
		return err
	}

	err = h.API.Call(ctx, http.MethodDelete, h.Path("/issues/%d/labels/%s", number, key), nil, nil)
	if rest.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// labelKey returns how a path names a label. Gitea wants its id, and ignores a name until the label has been made.
func (h *Host) labelKey(ctx context.Context, name string) (string, error) {
	if !h.Gitea {
		return url.PathEscape(name), nil
	}

	labels, err := All[Label](ctx, h, "/labels", nil)
	if err != nil {
		return "", err
	}

	label, exists := FindLabel(labels, name)
	if !exists {
		create := struct {
			Name  string `json:"name"`
			Color string `json:"color"`
		}{name, "#888888"}
		err = h.API.Call(ctx, http.MethodPost, h.Path("/labels"), create, &label)
	}
	return strconv.FormatInt(label.ID, 10), err
}
