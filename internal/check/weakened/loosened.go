package weakened

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/stage"
)

// holdsSettings reports whether any setting can stand in a file.
func holdsSettings(file string) bool {
	if file == "" || fixturePath.in(file) {
		return false
	}
	return settingsFile.in(file)
}

// settingsFile joins the settings' patterns for files, since every changed path is tried against it.
var settingsFile = func() pattern {
	sources := map[string]bool{}
	for _, t := range topics {
		for _, s := range t.settings {
			sources[s.files.source] = true
		}
	}
	return lazy(slices.Sorted(maps.Keys(sources))...)
}()

// A sheet is a changed file of settings, less its comments. Its lines keep their numbers.
type sheet struct {
	path    string
	old     string
	now     string
	created bool
	deleted bool
}

// loosened reports the settings that a change relaxes, at most one finding a file.
func loosened(files []File) []stage.Finding {
	var sheets []sheet
	for _, f := range files {
		if holdsSettings(f.Path) || holdsSettings(f.OldPath) {
			sheets = append(sheets, newSheet(f))
		}
	}

	var found []stage.Finding
	told := map[string]bool{}
	for _, t := range topics {
		for _, s := range t.settings {
			for _, loss := range s.losses(sheets, t.ignoring) {
				if !told[loss.path] && !loss.isAboutNewTests(files) {
					told[loss.path] = true
					found = append(found, finding(loss.path, loss.line, "put the setting back", "%s: %s", t.finding, loss.what))
				}
			}
		}
	}
	return found
}

// newSheet treats a file that was renamed out of its tool's sight as deleted.
func newSheet(f File) sheet {
	if !holdsSettings(f.Path) {
		return sheet{path: f.OldPath, old: settingsIn(f.OldPath, f.Old), deleted: true}
	}

	return sheet{
		path:    f.Path,
		old:     settingsIn(f.Path, f.Old),
		now:     settingsIn(f.Path, f.New),
		created: f.OldPath == "",
	}
}

var (
	// Comments, and commands that name a tool without judging anything.
	notSettings = lazy(
		`(?m)^[ \t]*(#[^!\n]|//|;).*`,
		`(?m)[ \t]# .*`,
		`<!--(?s:.*?)-->`,
		`(?m)^.*\b(pip3?|npm|gem|go) install\b[^&\n]*$`,
		`(?m)^.* -(bench|fuzz)\b.*`)

	// Python's tools share a file with its packaging, which has an "exclude" of its own.
	sharedNames  = []string{"pyproject.toml", "setup.cfg"}
	judgeSection = lazy(`^\[.*(pytest|ruff|mypy|flake8|pylint|pyright|coverage|pycodestyle|bandit)`)
)

func settingsIn(file string, content []byte) string {
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r", "")
	text = blank(text, notSettings)
	text = strings.ReplaceAll(text, "disable-all: true", "default: none") // golangci-lint 2 renamed it.
	if !slices.Contains(sharedNames, path.Base(file)) {
		return text
	}

	lines := strings.Split(text, "\n")
	relevant := false
	for i, line := range lines {
		if strings.HasPrefix(line, "[") {
			relevant = judgeSection.in(line)
		}
		if !relevant || strings.HasPrefix(line, "[") {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

// blank takes out what p matches, but for its line ends.
func blank(text string, p pattern) string {
	if !p.defined() {
		return text
	}
	return p.regexp().ReplaceAllStringFunc(text, func(match string) string {
		return strings.Repeat("\n", strings.Count(match, "\n"))
	})
}

// A mention is one word of a setting's value.
type mention struct {
	word string
	name string // for a number, what it limits
	line int
}

func (m mention) key() string { return m.word }

var (
	settingWord = lazy(`[^\s,;"'\[\]()=\\]+`)

	// No test, and none of the project's own code, is in these.
	neverJudged = lazy(`^(<rootDir>|[*./^])*(node_modules|dist|build|out|target|vendor|venv|git|tox|next|coverage` +
		`|docs?|md|README\.md|configDefaults\.exclude)[*/]*$`)
)

func (s setting) mentions(text string) []mention {
	var mentions []mention
	line, counted := 1, 0

	for _, match := range s.value.regexp().FindAllStringSubmatchIndex(text, -1) {
		for match[len(match)-1] < 0 {
			match = match[:len(match)-2]
		}
		from, to := match[len(match)-2], match[len(match)-1]
		line += strings.Count(text[counted:from], "\n")
		counted = from

		if s.effect == floor || s.effect == ceiling {
			mentions = append(mentions, mention{word: text[from:to], name: text[match[2]:match[3]], line: line})
			continue
		}

		for _, word := range settingWord.regexp().FindAllString(text[from:to], -1) {
			isBullet := word == "-" && to-from > 1
			if !isBullet && !neverJudged.in(word) {
				mentions = append(mentions, mention{word: word, line: line})
			}
		}
	}
	return mentions
}

// A loss is how one file weakens one setting.
type loss struct {
	path string
	line int
	what string
}

// isAboutNewTests reports whether the setting only names a file of tests that comes with the same change.
func (l loss) isAboutNewTests(files []File) bool {
	words := slices.DeleteFunc(strings.Fields(l.what), func(word string) bool {
		return strings.HasPrefix(word, "collect_ignore")
	})

	return len(words) == 1 && slices.ContainsFunc(files, func(f File) bool {
		return f.OldPath == "" && IsTestPath(f.Path) && path.Base(f.Path) == path.Base(words[0])
	})
}

// A shift is what a setting said in one file before the change, and after it.
type shift struct {
	sheet sheet
	had   []mention
	has   []mention
}

// losses looks at all the files at once, since a setting may move from one to another.
func (s setting) losses(sheets []sheet, ignoring pattern) []loss {
	var shifts []shift
	var all shift
	for _, file := range sheets {
		if !s.files.in(file.path) {
			continue
		}

		one := shift{file, s.mentions(blank(file.old, ignoring)), s.mentions(blank(file.now, ignoring))}
		shifts = append(shifts, one)
		all.had = append(all.had, one.had...)
		all.has = append(all.has, one.has...)
	}

	gained := wordsOf(without(all.has, all.had, mention.key))
	remaining := wordsOf(all.has)

	var losses []loss
	for _, one := range shifts {
		if line, what := s.judge(one, gained, remaining); what != "" {
			losses = append(losses, loss{one.sheet.path, line, what})
		}
	}
	return losses
}

func wordsOf(mentions []mention) map[string]bool {
	words := map[string]bool{}
	for _, m := range mentions {
		words[m.word] = true
	}
	return words
}

// judge says how a shift weakens the setting, if it does. It takes the words that the change as a
// whole gains, and those that it leaves.
func (s setting) judge(one shift, gainedAnywhere, remaining map[string]bool) (line int, what string) {
	file := one.sheet
	if file.created && (s.effect != excludes || standaloneFiles.in(file.path)) {
		return 0, ""
	}

	if file.deleted && projectFiles.in(file.path) {
		return 0, ""
	}

	gained := slices.DeleteFunc(without(one.has, one.had, mention.key), func(m mention) bool {
		return !gainedAnywhere[m.word]
	})
	lost := slices.DeleteFunc(slices.Clone(one.had), func(m mention) bool { return remaining[m.word] })

	isExcused := s.files.source == commandFiles.source && len(gained) > 0 && file.addsCommand()

	switch {
	case s.effect == floor || s.effect == ceiling:
		return s.movedNumber(one, remaining)
	case len(gained) > 0 && s.effect == excludes && !isExcused:
		return gained[0].line, spellOut(gained)
	case len(gained) > 0 && s.effect == selects && len(one.had) == 0:
		return gained[0].line, spellOut(gained)
	case len(lost) > 0 && s.effect == selects && len(one.has) > 0:
		return 0, spellOut(lost) + " is gone"
	case len(lost) > 0 && s.effect == demands && len(gainedAnywhere) == 0:
		return 0, spellOut(lost) + " is gone"
	}
	return 0, ""
}

func spellOut(mentions []mention) string {
	var words []string
	for _, m := range mentions {
		words = append(words, m.word)
	}
	return strings.Join(slices.Compact(words), " ")
}

var (
	commandOrStep = lazy(judge, `(?m)^ *- +(?:name|run|uses|id):`)
	judgingLine   = lazy(judge + `(?:.*[^,\s])?`)
)

// addsCommand reports whether the file runs all that it did, and more. A further command, however narrow or
// forgiving, takes nothing from the others.
func (file sheet) addsCommand() bool {
	count := func(text string) int { return len(commandOrStep.regexp().FindAllStringIndex(text, -1)) }
	commands := func(text string) []string { return judgingLine.regexp().FindAllString(text, -1) }

	return count(file.now) > count(file.old) && within(commands(file.old), commands(file.now))
}

// movedNumber compares each limit with the one of the same name, in the order in which they stand.
func (s setting) movedNumber(one shift, remaining map[string]bool) (line int, what string) {
	id := func(m mention) string { return m.name + " " + m.word }

	changed := map[string][]mention{}
	for _, m := range without(one.has, one.had, id) {
		changed[m.name] = append(changed[m.name], m)
	}

	for _, old := range without(one.had, one.has, id) {
		if len(changed[old.name]) == 0 {
			if s.effect == floor && !remaining[old.word] {
				return 0, id(old) + " is gone"
			}
			continue
		}

		now := changed[old.name][0]
		changed[old.name] = changed[old.name][1:]
		if (numberOf(now) < numberOf(old)) == (s.effect == floor) && numberOf(now) != numberOf(old) {
			return now.line, old.name + " went from " + old.word + " to " + now.word
		}
	}
	return 0, ""
}

func numberOf(m mention) float64 {
	number, _ := strconv.ParseFloat(m.word, 64) // The pattern matched only digits and a point.
	return number
}
