package backlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/renameio/v2"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Markdown is the files that match a pattern. It reads the checkout, and over that whatever the
// base branch has changed since, so that it sees what other workers closed without a pull.
type Markdown struct {
	Title, Pattern string
	Repo           *git.Repo

	tip      string
	paths    map[string]string
	incoming map[string][]byte
}

// Name is the source's part of an id.
func (m *Markdown) Name() string { return m.Title }

// Scan finds the files, given the base branch's latest commit.
func (m *Markdown) Scan(tip string) error {
	dir, _ := doublestar.SplitPattern(m.Pattern)
	files, err := doublestar.Glob(os.DirFS(m.Repo.Root), m.Pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return stage.Stopf(stage.Usage, "source %s: %s: %v", m.Title, m.Pattern, err).Hintf("path is a pattern such as backlog/*.md")
	}
	m.tip, m.paths, m.incoming = tip, map[string]string{}, nil
	if head, _ := m.Repo.Head(); tip != "" && head != "" && tip != head {
		if m.incoming, err = m.Repo.Incoming(tip, dir); err != nil {
			return err
		}
	}
	for _, file := range slices.AppendSeq(files, maps.Keys(m.incoming)) {
		data, changed := m.incoming[file]
		base := strings.ToLower(path.Base(file))
		if (!changed || data != nil) && base != "readme.md" && base[0] != '.' && !strings.HasPrefix(file, ".loopty/worktrees/") && doublestar.MatchUnvalidated(m.Pattern, file) {
			m.paths[strings.TrimSuffix(strings.TrimPrefix(file, dir+"/"), path.Ext(file))] = file
		}
	}
	return nil
}

// Match takes a name, a file's name or its path.
func (m *Markdown) Match(ref string) string {
	dir, _ := doublestar.SplitPattern(m.Pattern)
	ref = strings.TrimPrefix(path.Clean(ref), m.Repo.Root+"/")
	for _, name := range []string{ref, strings.TrimPrefix(ref, dir+"/")} {
		if m.paths[name] != "" {
			return name
		}
		if bare := strings.TrimSuffix(name, path.Ext(name)); strings.HasSuffix(m.paths[bare], name) {
			return bare
		}
	}
	return ""
}

// List orders by the `created` key, else by the commit that added the file, then by name.
func (m *Markdown) List(context.Context, bool) ([]*Item, error) {
	type dated struct {
		*Item
		created time.Time
		key     string
	}
	var born map[string]time.Time
	if head, _ := m.Repo.Head(); head != "" && len(m.paths) > 1 {
		dir, _ := doublestar.SplitPattern(m.Pattern)
		var err error
		if born, err = m.Repo.Born(dir, head, cmp.Or(m.tip, head)); err != nil {
			return nil, err
		}
	}
	list, uncommitted := make([]dated, 0, len(m.paths)), time.Now().Add(time.Hour)
	for name, file := range m.paths {
		item, created := m.read(name)
		list = append(list, dated{item, cmp.Or(created, born[file], uncommitted), padNumbers(name)})
	}
	slices.SortFunc(list, func(a, b dated) int {
		return cmp.Or(a.created.Compare(b.created), strings.Compare(a.key, b.key), strings.Compare(a.Name, b.Name))
	})
	items := make([]*Item, len(list))
	for i := range list {
		items[i] = list[i].Item
	}
	return items, nil
}

var digits = lazy(`\d+`)

// padNumbers puts item-2 before item-10.
func padNumbers(name string) string {
	return digits().ReplaceAllStringFunc(name, func(n string) string { return strings.Repeat("0", max(12-len(n), 0)) + n })
}

// Get reads one file.
func (m *Markdown) Get(_ context.Context, name string) (*Item, error) {
	if m.paths[name] == "" {
		return nil, nil
	}
	item, _ := m.read(name)
	return item, nil
}

// read never fails: a bad file is a blocked item, so that it is seen and the others go on.
func (m *Markdown) read(name string) (item *Item, created time.Time) {
	item = &Item{Source: m, Name: name, Path: m.paths[name]}
	var source string
	var err error
	if data, ok := m.incoming[item.Path]; ok {
		source, err = text.Read(bytes.NewReader(data), text.MaxFile)
	} else if err = m.plainFile(item.Path); err == nil {
		source, err = text.ReadFile(filepath.Join(m.Repo.Root, item.Path), text.MaxFile)
	}
	if err == nil {
		created, err = item.parse(source)
	}
	if err != nil {
		item.Problems = append(item.Problems, item.Path+": "+strings.TrimPrefix(err.Error(), filepath.Join(m.Repo.Root, item.Path)+": "))
	}
	item.Title = cmp.Or(item.Title, name)
	return item, created
}

// plainFile refuses a link, which would put any file of this machine into a prompt and a pull request.
func (m *Markdown) plainFile(file string) error {
	info, err := os.Lstat(filepath.Join(m.Repo.Root, file))
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("not a plain file")
	}
	return err
}

// Discussion is empty: a file has no comments.
func (*Markdown) Discussion(context.Context, *Item) ([]string, error) { return nil, nil }

// Label does nothing: a file's claim shows in `loopty list`.
func (*Markdown) Label(context.Context, *Item, string, bool) error { return nil }

// Close is for a file that the merge did not close, because the base branch does not have it.
func (m *Markdown) Close(_ context.Context, item *Item) error {
	file := filepath.Join(m.Repo.Root, item.Path)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if data, err = Closed(item.Path, data); err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o666, renameio.WithExistingPermissions())
}

// Closed returns the contents of an item's file with `status: closed`.
func Closed(file string, data []byte) ([]byte, error) {
	closed, err := closeText(data)
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "%s: %v", file, err).Hintf("set `status: closed` there yourself, and run the same command again")
	}
	return closed, nil
}
