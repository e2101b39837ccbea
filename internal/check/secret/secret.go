// Package secret keeps secrets out of commits, and out of all that loopty writes or sends.
//
// It knows the user's own secrets by value, from the environment and from .env files, and any other private key or
// common provider's token by its shape. [Redact] takes both out of a text, and [Check] finds both in a change.
package secret

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// Allow clears the line that it stands on, unless that holds one of the user's own secrets.
	Allow = "loopty:allow"

	redacted   = "[redacted]"
	privateKey = "private key"
	keyBegin   = `-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	keyEnd     = `-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
)

// A pattern is compiled on first use, which keeps the program's start quick.
type pattern func() *regexp.Regexp

func lazy(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// word matches a value that starts a word, or follows an escape such as \n, %20 or a colour code.
func word(value string) pattern {
	return lazy(`(^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m)(?:` + value + `)`)
}

// A token is one provider's kind of secret.
type token struct {
	kind    string   // what a finding calls it
	hints   []string // cheap to look for, so that nearly all text is spared the pattern
	pattern pattern  // its first group is what precedes the value
}

var tokens = []token{
	{"AWS access key", []string{"AKIA", "ASIA"}, word(`A[KS]IA[A-Z0-9]{16}\b`)},
	{"AWS secret key", []string{"ccess_key", "CCESS_KEY", "ccessKey"},
		lazy(`((?i:secret_?access_?key)[\\"' ]*[:=][\\"' ]*)[A-Za-z0-9/+]{40,}`)},
	{"GitHub token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"},
		word(`gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}`)},
	{"GitLab token", []string{"glpat-"}, word(`glpat-[\w-]{20,}(?:\.\w+)*`)},
	{"Anthropic key", []string{"sk-ant-"}, word(`sk-ant-[a-z]+\d\d-[\w-]{20,}`)},
	{"OpenAI key", []string{"sk-"}, word(`sk-(?:proj|svcacct|admin)-[\w-]{40,}|sk-[A-Za-z0-9]{48,}`)},
	{"Google API key", []string{"AIza"}, word(`AIza[\w-]{35,}`)},
	{"Slack token", []string{"xox"}, word(`xox[abeprs]-\d{6,}-[A-Za-z0-9-]{10,}`)},
	{"Slack webhook", []string{"hooks.slack"}, lazy(`(hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}`)},
	{"Stripe key", []string{"k_live_"}, word(`[sr]k_live_[A-Za-z0-9]{20,}`)},
	{"npm token", []string{"npm_"}, word(`npm_[A-Za-z0-9]{36,}`)},
	{"PyPI token", []string{"pypi-AgE"}, word(`pypi-AgE[\w-]{50,}`)},
	{"Hugging Face token", []string{"hf_"}, word(`hf_[A-Za-z0-9]{34,}`)},
	{"SendGrid key", []string{"SG."}, word(`SG\.[\w-]{22}\.[\w-]{43,}`)},
	{"Atlassian token", []string{"ATATT3"}, word(`ATATT3[\w=-]{100,}`)},
}

func (t token) hinted(s string) bool {
	return slices.ContainsFunc(t.hints, func(hint string) bool { return strings.Contains(s, hint) })
}

// standsIn reports whether a line holds a token of this kind that is not an example.
func (t token) standsIn(line string) bool {
	if !t.hinted(line) {
		return false
	}

	for _, match := range t.pattern().FindAllStringSubmatch(line, -1) {
		value := match[0][len(match[1]):]
		if !isExample(value) {
			return true
		}
	}
	return false
}

// exampleEndings end the values that providers print in their manuals: two of AWS, and GitHub's.
var exampleEndings = []string{"EXAMPLE", "EXAMPLEKEY", "_16C7e42F292c6912E7710c838347Ae178B4a"}

// isExample reports whether a value comes from a manual, or is a placeholder such as ghp_xxxx….
func isExample(value string) bool {
	if slices.ContainsFunc(exampleEndings, func(ending string) bool { return strings.HasSuffix(value, ending) }) {
		return true
	}

	// What is left of a placeholder is its prefix, which is too short to hold a secret.
	const longestPrefix = 13
	filler := strings.Count(value, "x") + strings.Count(value, "X") + strings.Count(value, "0")
	return filler >= 16 && len(value)-filler <= longestPrefix
}

var (
	keyHeader  = lazy(keyBegin)
	base64Line = lazy(`^[A-Za-z0-9+/]+=*$`)

	// Code that reads keys names the header as a whole argument: startsWith("…"), replace("…", "").
	keyMention = lazy(keyBegin + `["'](?:\)|, *(?:""|''))`)

	// A key that was cut off is known by its long runs of base64, whatever prefixes or escapes lie between them.
	keyBlock = lazy(keyBegin + `(?s:.*?)` + keyEnd +
		`|` + keyBegin + `(?:(?s:.{0,120}?)[A-Za-z0-9+/=]{40,})*(?:(?:\r?\n|\\+[nr])+[-+ ]*[A-Za-z0-9+/=]+)?`)
	keyTail = lazy(`(?:[A-Za-z0-9+/=]+(?:\r?\n|\\+[nr])+[-+ ]*)?(?:[A-Za-z0-9+/=]{40,}(?s:.{0,120}?))+` + keyEnd)
)

// Match reports whether a line holds a secret, and of what kind.
func Match(line string) (kind string, found bool) {
	kind, _, found = search{}.inLine("", line)
	return kind, found
}

// matchShape reports whether a line holds a key or a token. A line that says loopty:allow holds none.
func matchShape(line string) (kind string, found bool) {
	if strings.Contains(line, Allow) {
		return "", false
	}

	if opensKey(line) {
		return privateKey, true
	}

	for _, t := range tokens {
		if t.standsIn(line) {
			return t.kind, true
		}
	}
	return "", false
}

// opensKey reports whether a line holds the header of a private key, and does not merely name it.
func opensKey(line string) bool {
	if !strings.Contains(line, "PRIVATE KEY") {
		return false
	}
	return keyHeader().MatchString(keyMention().ReplaceAllString(line, ""))
}

// templateWords mark a .env file as one for people to copy and fill in.
var templateWords = []string{"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}

// IsEnvFile reports whether a path names a file of environment variables, and not a template for one.
func IsEnvFile(file string) bool {
	name := strings.ToLower(path.Base(file))
	if name != ".env" && !strings.HasPrefix(name, ".env.") {
		return false
	}

	marksTemplate := func(part string) bool { return slices.Contains(templateWords, part) }
	return !slices.ContainsFunc(strings.Split(name, "."), marksTemplate)
}

// isKeyLine is for callers that print a line at a time, and so never see a key's header with its body.
func isKeyLine(s string) bool {
	s = strings.TrimSpace(s)

	full := len(s) >= 64 && len(s) <= 77 // The usual widths, with or without a diff's plus sign.
	last := len(s) >= 12 && len(s) < 77 && strings.HasSuffix(s, "=")
	if !full && !last {
		return false
	}

	mixedCase := s != strings.ToLower(s) && s != strings.ToUpper(s)
	return mixedCase && base64Line().MatchString(s)
}

// Redact replaces every secret in s, whether or not its line is allowed.
func Redact(s string) string {
	s = replaceKnown(s, false)
	if isKeyLine(s) {
		return redacted
	}

	if strings.Contains(s, "PRIVATE KEY") {
		s = keyBlock().ReplaceAllString(s, redacted)
		s = keyTail().ReplaceAllString(s, redacted)
	}

	for _, t := range tokens {
		if !t.hinted(s) {
			continue
		}

		// This goes line by line, so that one hint in megabytes of output costs one match.
		var out strings.Builder
		for line := range strings.Lines(s) {
			if t.hinted(line) {
				line = t.pattern().ReplaceAllString(line, "${1}"+redacted)
			}
			out.WriteString(line)
		}
		s = out.String()
	}
	return s
}

// A hit is a line of a file that holds a secret.
type hit struct {
	Line int    // counted from 1
	Text string // the line, less the space around it
	Kind string // such as "GitHub token"
}

var (
	// A line of a key's body may be indented, quoted or commented out.
	keyBody = lazy(`^\W*(?:b["'])?[A-Za-z0-9+/]{40,}=*(?:\\[rn])*\W*$`)

	// An encrypted or PGP key has fields such as "Proc-Type: 4" and an empty line before its body.
	keyField = lazy(`^\W*(?:[A-Z][\w-]+: .*)?$`)
)

// mayBeKeyBody reports whether a line looks like part of a key. Only its file can tell, through inFile:
// the same line may belong to a certificate.
func mayBeKeyBody(line string) bool {
	return len(line) >= 40 && len(line) <= 4096 && keyBody().MatchString(line)
}

// inFile returns the secrets on the lines of a file that isNew selects. Unlike matchShape, it sees a new
// body under an old header. Each private key is one hit.
func inFile(content string, isNew func(line string) bool) []hit {
	var hits []hit
	inKey := false // Under the header of a key that has no hit yet.

	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(line)
		kind, found := matchShape(line)

		switch {
		case found && isNew(line):
			hits = append(hits, hit{Line: i + 1, Text: line, Kind: kind})
			inKey = false
		case found:
			inKey = kind == privateKey && !strings.Contains(line, "-----END")
		case inKey && mayBeKeyBody(line) && isNew(line):
			hits = append(hits, hit{Line: i + 1, Text: line, Kind: privateKey})
			inKey = false
		case inKey:
			inKey = mayBeKeyBody(line) || keyField().MatchString(line)
		}
	}
	return hits
}
