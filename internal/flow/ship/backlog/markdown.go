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
	"strconv"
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
	// Title is the source's name.
	Title string
	// Pattern is from the repository's root.
	Pattern string
	Repo    *git.Repo

	// tip is the base branch's commit at the last Scan.
	tip string
	// paths has each item's file, by the item's name.
	paths map[string]string
	// incoming has the files that the base branch has changed, and nil for one that it has deleted.
	incoming map[string][]byte
	// aliases has the names of the items that go by each other name. It is nil until it is needed.
	aliases map[string][]string
}

// Name is the source's part of an id.
func (m *Markdown) Name() string { return m.Title }

// dir is the folder that holds all the files.
func (m *Markdown) dir() string {
	dir, _ := doublestar.SplitPattern(m.Pattern)
	return dir
}

// Scan finds the files, given the base branch's latest commit.
func (m *Markdown) Scan(tip string) error {
	files, err := doublestar.Glob(os.DirFS(m.Repo.Root), m.Pattern,
		doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return stage.Stopf(stage.Usage, "source %s: %s: %v", m.Title, m.Pattern, err).
			Hintf("path is a pattern such as backlog/*.md")
	}

	m.tip = tip
	m.paths = map[string]string{}
	m.incoming = nil
	m.aliases = nil

	head, _ := m.Repo.Head()
	if tip != "" && head != "" && tip != head {
		m.incoming, err = m.Repo.Incoming(tip, m.dir())
		if err != nil {
			return err
		}
	}

	prefix := m.dir() + "/"
	for _, file := range slices.AppendSeq(files, maps.Keys(m.incoming)) {
		if m.isItem(file) {
			name := strings.TrimSuffix(strings.TrimPrefix(file, prefix), path.Ext(file))
			m.paths[name] = file
		}
	}
	return nil
}

func (m *Markdown) isItem(file string) bool {
	data, changed := m.incoming[file]
	deleted := changed && data == nil

	base := strings.ToLower(path.Base(file))
	passedOver := base == "readme.md" || base[0] == '.' || strings.HasPrefix(file, ".loopty/worktrees/")

	return !deleted && !passedOver && doublestar.MatchUnvalidated(m.Pattern, file)
}

// Match takes a name, a file's name, its path, or the id that it gives itself.
func (m *Markdown) Match(ref string) string {
	ref = strings.TrimPrefix(path.Clean(ref), m.Repo.Root+"/")

	for _, name := range []string{ref, strings.TrimPrefix(ref, m.dir()+"/")} {
		if m.paths[name] != "" {
			return name
		}

		bare := strings.TrimSuffix(name, path.Ext(name))
		if strings.HasSuffix(m.paths[bare], name) {
			return bare
		}
	}

	if names := m.knownAs(ref); len(names) == 1 {
		return names[0]
	}
	return ""
}

// knownAs returns the items that have ref as their id or, as a wiki link has it, as the name of their file.
func (m *Markdown) knownAs(ref string) []string {
	if m.aliases == nil {
		m.aliases = map[string][]string{}

		for _, name := range slices.Sorted(maps.Keys(m.paths)) {
			for _, alias := range slices.Compact([]string{fold(m.read(name).id), fold(path.Base(name))}) {
				m.aliases[alias] = append(m.aliases[alias], name)
			}
		}
		delete(m.aliases, "")
	}
	return m.aliases[fold(ref)]
}

// fold makes TASK-1 the same as task-1, and 007 the same as 7.
func fold(alias string) string {
	if n, err := strconv.Atoi(alias); err == nil {
		return strconv.Itoa(n)
	}
	return strings.ToLower(alias)
}

// List tells a file's age by its `created` key, or else by the commit that added it.
func (m *Markdown) List(context.Context, bool) ([]*Item, error) {
	born, err := m.born()
	if err != nil {
		return nil, err
	}

	var list []dated
	uncommitted := time.Now().Add(time.Hour)
	for name, path := range m.paths {
		f := m.read(name)
		list = append(list, newDated(&f.item, cmp.Or(f.created, born[path], uncommitted)))
	}
	return inOrderOfWork(list), nil
}

// born returns the time of the commit that added each file.
func (m *Markdown) born() (map[string]time.Time, error) {
	head, _ := m.Repo.Head()
	if head == "" || len(m.paths) < 2 {
		return nil, nil
	}
	return m.Repo.Born(m.dir(), head, cmp.Or(m.tip, head))
}

// Get reads one file.
func (m *Markdown) Get(_ context.Context, name string) (*Item, error) {
	if m.paths[name] == "" {
		return nil, nil
	}

	f := m.read(name)
	return &f.item, nil
}

// read never fails: a bad file is a blocked item, so that it is seen and the others go on.
func (m *Markdown) read(name string) (f file) {
	path := m.paths[name]

	source, err := m.source(path)
	if err == nil {
		f, err = parseFile(source)
	}
	if err != nil {
		why := strings.TrimPrefix(err.Error(), filepath.Join(m.Repo.Root, path)+": ")
		f.item.Problems = append(f.item.Problems, path+": "+why)
	}

	f.item.Source = m
	f.item.Name = name
	f.item.Path = path
	f.item.Title = cmp.Or(f.item.Title, name)
	return f
}

// source returns a file's text, as the base branch has it if that is newer.
func (m *Markdown) source(path string) (string, error) {
	if data, ok := m.incoming[path]; ok {
		return text.Read(bytes.NewReader(data), text.MaxFile)
	}

	// A link would put any file of this machine into a prompt and a pull request.
	path = filepath.Join(m.Repo.Root, path)
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("not a plain file")
	}

	return text.ReadFile(path, text.MaxFile)
}

// Close is for a file that the merge did not close, because the base branch does not have it.
func (m *Markdown) Close(_ context.Context, item *Item) error {
	path := filepath.Join(m.Repo.Root, item.Path)

	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}

	closed, err := m.Closed(item.Path, data)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, closed, 0o666, renameio.WithExistingPermissions())
}
