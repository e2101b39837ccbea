package backlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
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
func (m *Markdown) List(context.Context, bool) (items []*Item, err error) {
	var born map[string]time.Time
	if head, _ := m.Repo.Head(); head != "" && len(m.paths) > 1 {
		born, err = m.Repo.Born(m.dir(), head, cmp.Or(m.tip, head))
		if err != nil {
			return nil, err
		}
	}

	uncommitted := time.Now().Add(time.Hour)
	for name, path := range m.paths {
		item := m.read(name).item
		item.created = cmp.Or(item.created, born[path], uncommitted)
		items = append(items, &item)
	}
	sortForWork(items)
	return items, nil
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

	var wrong error
	source, unread := m.source(path)
	if unread != nil {
		f.item.refuse(path + ": " + strings.TrimPrefix(unread.Error(), filepath.Join(m.Repo.Root, path)+": "))
	} else if f, wrong = parseFile(source); wrong != nil {
		f.item.Problems = append(f.item.Problems, path+": "+wrong.Error())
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

// The words that tools use for a file's status, as squash leaves them.
var (
	openWords = []string{"", "open", "ready", "new"}
	// toDoWords are open too. A tool that has them says "done" for closed.
	toDoWords = []string{"todo", "pending", "backlog", "notstarted"}
	doneWords = []string{"closed", "done", "complete", "completed", "resolved", "finished", "fixed", "shipped"}
	// droppedWords are closed too, but are never written for work that was merged.
	droppedWords = []string{"canceled", "cancelled", "wontdo", "wontfix"} //nolint:misspell // Both are in use.
	// heldWords say that a person has the item, or has put it aside.
	heldWords = []string{"inprogress", "doing", "review", "inreview", "blocked", "deferred", "onhold"}
)

func (f *file) setStatus(value string) error {
	f.status = value
	f.item.Closed = false
	f.item.Held = ""

	word := squash(value)
	isOnlySigns := word == "" && value != ""
	switch {
	case slices.Contains(doneWords, word), slices.Contains(droppedWords, word):
		f.item.Closed = true
	case word == "draft":
		f.item.Held = "it is a draft"
	case slices.Contains(heldWords, word):
		f.item.Held = fmt.Sprintf("its status is %q", value)
	case isOnlySigns, !slices.Contains(openWords, word) && !slices.Contains(toDoWords, word):
		return fmt.Errorf("%q is not open, draft or closed", value)
	}
	return nil
}

// closingWord returns the word for done that most of the other files have, or else one that suits the file's own.
func closingWord(own string, others []string) string {
	counts := map[string]int{}
	best := ""
	for _, status := range others {
		isBareWord := strings.EqualFold(status, squash(status))
		if !isBareWord || !slices.Contains(doneWords, squash(status)) {
			continue
		}

		counts[status]++
		if counts[status] > counts[best] {
			best = status
		}
	}
	if best != "" {
		return best
	}

	word := "done"
	if slices.Contains(openWords, squash(own)) || squash(own) == "draft" {
		word = "closed"
	}

	switch own {
	case strings.ToLower(own):
		return word
	case strings.ToUpper(own):
		return strings.ToUpper(word)
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

// statusLine matches the key, the value and any comment after it.
var statusLine = regexp.MustCompile(`^([^:]*:)[ \t]*("[^"]*"|'[^']*'|[^#]*?)([ \t]*|[ \t]+#.*)$`)

// Closed returns the contents of an item's file with its status closed, in the word that the other files use.
func (m *Markdown) Closed(file string, data []byte) ([]byte, error) {
	closed, err := closeText(data, m.statuses)
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "%s: %v", file, err).
			Hintf("set `status: closed` there yourself, and run the same command again")
	}
	return closed, nil
}

func (m *Markdown) statuses() (statuses []string) {
	for _, name := range slices.Sorted(maps.Keys(m.paths)) {
		statuses = append(statuses, m.read(name).status)
	}
	return statuses
}

// closeText changes one line, and keeps the file's encoding and line ends.
// It asks for the other files' statuses only if it has to choose a word.
func closeText(data []byte, others func() []string) ([]byte, error) {
	source, err := text.Read(bytes.NewReader(data), text.MaxFile)
	if err != nil {
		return nil, err
	}

	// A fault in another key is no reason to leave the item open.
	before, _ := parseFile(source)
	if before.item.Closed {
		return data, nil
	}

	source, err = withStatus(source, closingWord(before.status, others()))
	if err != nil {
		return nil, err
	}

	after, _ := parseFile(source)
	sameText := after.item.Title == before.item.Title && after.item.Body == before.item.Body
	if !after.item.Closed || !sameText || !slices.Equal(after.item.Needs, before.item.Needs) {
		return nil, errors.New("its status cannot be changed on one line")
	}

	if asSaved, _ := text.Decode(data); strings.Contains(asSaved, "\r\n") {
		source = strings.ReplaceAll(source, "\n", "\r\n")
	}
	return text.EncodeLike(data, source)
}

// withStatus sets the status, and adds the key or the whole header if need be.
func withStatus(source, status string) (string, error) {
	fields, body, err := readHeader(source)
	if err != nil {
		return "", err
	}
	if len(body) == len(source) {
		return "---\nstatus: " + status + "\n---\n" + source, nil
	}

	lines := strings.Split(source, "\n")
	found := false
	for _, field := range fields {
		n := field.key.Line - 1
		if field.name() == "status" && n < len(lines) {
			lines[n] = statusLine.ReplaceAllString(lines[n], "$1 "+status+"$3")
			found = true
		}
	}

	if !found {
		indent := 0
		if len(fields) > 0 {
			indent = fields[0].key.Column - 1
		}

		closingRule := strings.Count(strings.TrimSuffix(source[:len(source)-len(body)], "\n"), "\n")
		lines = slices.Insert(lines, closingRule, strings.Repeat(" ", indent)+"status: "+status)
	}
	return strings.Join(lines, "\n"), nil
}
