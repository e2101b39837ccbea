package command

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/config"
	"loopty/internal/text"
)

var (
	// slashWord is a word and the space after it. Quotes hold one together, also after a flag's = sign.
	slashWord = regexp.MustCompile(`(?s)(?:--[\w-]+=)?(?:".*?"|'.*?'|“.*?”)(?:\s+|$)|\S+\s*`)
	longFlag  = regexp.MustCompile(`(?s)^--([A-Za-z][\w-]*)(?:=(.*))?$`)
	shortFlag = regexp.MustCompile(`^-([A-Za-z])=?(\d\S*)?$`)

	// notForSlash are the flags that /loopty sets itself, or whose output it could not show.
	notForSlash = []string{"goal", "detach", "dry-run"}
)

// cutFlags takes loopty's flags from before and after a goal. It refuses what may be meant as a flag
// and cannot be one, so that no flag ever becomes the goal's text.
func cutFlags(words string) (rest string, flags []string, err error) {
	known := config.Declare(new(config.Goal), new(config.Loop))
	goalHasEnded := false

	for left := slashWord.FindAllString(words, -1); len(left) > 0; {
		flag, used, err := readFlag(left, known)
		if err != nil {
			return "", nil, err
		}

		if used > 0 {
			flags = append(flags, flag)
			goalHasEnded = hasGoal(rest)
			left = left[used:]
			continue
		}

		if goalHasEnded && hasGoal(left[0]) {
			return "", nil, refuse("%q stands after a flag: put quotes around the goal, and around a value with spaces",
				text.Line(left[0], 40))
		}
		rest += left[0]
		left = left[1:]
	}
	return strings.TrimSpace(rest), flags, nil
}

// hasGoal reports whether words are more than a time and a count.
func hasGoal(words string) bool {
	goal, _ := cutOptions(strings.TrimSpace(words))
	return goal != ""
}

// readFlag returns the flag that some words start with, as --name=value, and how many words it takes.
// That is none if the first word is plain text.
func readFlag(words []string, known config.Set) (flag string, used int, err error) {
	word := strings.TrimSpace(words[0])
	match := longFlag.FindStringSubmatch(word)
	isLong := match != nil
	if !isLong {
		match = shortFlag.FindStringSubmatch(word)
	}
	if match == nil {
		return "", 0, nil
	}

	name, value := config.SettingName(match[1]), match[2]
	if !isLong {
		name = match[1]
	}
	setting := known.Find(name)

	switch {
	case setting == nil && (!isLong || continuesASentence(words[1:])):
		return "", 0, nil
	case setting == nil || slices.Contains(notForSlash, setting.Name):
		return "", 0, refuse("/loopty cannot take %s", text.Line(word, 40))
	case value != "":
		return "--" + setting.Name + "=" + unquote(value), 1, nil
	case setting.IsSwitch():
		return "--" + setting.Name, 1, nil
	case len(words) == 1:
		return "", 0, refuse("%s needs a value", word)
	}
	return "--" + setting.Name + "=" + unquote(strings.TrimSpace(words[1])), 2, nil
}

// continuesASentence tells "a --json flag for the CLI" from a flag with its value.
func continuesASentence(following []string) bool {
	isPlain := func(word string) bool { return hasGoal(word) && !strings.HasPrefix(word, "-") }
	return len(following) >= 2 && isPlain(following[0]) && isPlain(following[1])
}
