// Package secret recognises private keys and the common providers' tokens by their shape.
package secret

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	allow    = "loopty:allow"
	redacted = "[redacted]"
	keyBegin = `-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	keyEnd   = `-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
)

// A token's hints are cheap to look for, and spare nearly all text its pattern.
type token struct {
	kind    string
	hints   []string
	pattern func() *regexp.Regexp
}

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// word matches a value that starts a word, or follows an escape such as \n, %20 or a colour code.
// The first group is what precedes the value.
func word(value string) func() *regexp.Regexp {
	return lazy(`(^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m)(?:` + value + `)`)
}

var tokens = []token{
	{"AWS access key", []string{"AKIA", "ASIA"}, word(`A[KS]IA[A-Z0-9]{16}\b`)},
	{"AWS secret key", []string{"ccess_key", "CCESS_KEY", "ccessKey"}, lazy(`((?i:secret_?access_?key)[\\"' ]*[:=][\\"' ]*)[A-Za-z0-9/+]{40,}`)},
	{"GitHub token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"}, word(`gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}`)},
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

// Match reports whether a line holds a secret, and of what kind. A line that says loopty:allow holds none.
func Match(line string) (kind string, found bool) {
	if strings.Contains(line, allow) {
		return "", false
	}
	if strings.Contains(line, "PRIVATE KEY") && keyHeader().MatchString(keyMention().ReplaceAllString(line, "")) {
		return "private key", true
	}
	for _, t := range tokens {
		if t.hinted(line) && t.pattern().MatchString(line) {
			return t.kind, true
		}
	}
	return "", false
}

// IsEnvFile reports whether a path names a file of environment variables, and not a template for one.
func IsEnvFile(file string) bool {
	name := strings.ToLower(path.Base(file))
	if name != ".env" && !strings.HasPrefix(name, ".env.") {
		return false
	}
	templates := []string{"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
	return !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return slices.Contains(templates, part) })
}

// isKeyLine is for callers that print a line at a time, and so never see a key's header with its body.
func isKeyLine(s string) bool {
	s = strings.TrimSpace(s)
	full := len(s) >= 64 && len(s) <= 77 // The usual widths, with or without a diff's plus sign.
	last := len(s) >= 12 && len(s) < 77 && strings.HasSuffix(s, "=")
	return (full || last) && s != strings.ToLower(s) && s != strings.ToUpper(s) && base64Line().MatchString(s)
}

// Redact replaces every secret in s, whether or not its line is allowed.
func Redact(s string) string {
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
		// Line by line, so that one hint in megabytes of output costs one match.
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
