package secret

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"loopty/internal/text"
)

// This file decides which values of variables are secrets. A change that adds one fails, so a value that honest
// work may well contain, such as postgres, us-east-1 or a path, must not be taken for one.

// shortest is the length of the shortest value that is taken for a secret.
const shortest = 8

// A variable is one of the environment, or a line of a .env file.
type variable struct {
	name  string
	value string
	// file is the .env file, or "" for the environment.
	file string
}

// The patterns for names, which are in upper case by then.
var (
	// A variable with such a name holds a secret, whatever its value looks like.
	secretName = lazy(`(PASSWORD|PASSWD|PASSPHRASE|(^|_|SSH|DB)PASS|_PWD?|SECRETS?|TOKEN|CREDENTIALS?|MNEMONIC` +
		`|(API|SECRET|ACCESS|PRIVATE|MASTER|SIGNING|ENCRYPTION|LICENSE)_?KEY)` +
		`(_?\d+|_(BASE|PROD|PRODUCTION|LIVE|STAGING|STAGE|QA|UAT|DEV|LOCAL|TEST|OLD|NEW` +
		`|ADMIN|ROOT|READONLY|RO|RW|REPLICA))?$`)
	// One with such a name may hold a secret, but also the name of a column or of a provider.
	doubtfulName = lazy(`PASS|SECRET|TOKEN|CRED|KEY|AUTH|SALT|COOKIE|WEBHOOK|(^|_)(PAT|DSN|JWT)(_|$)`)
	// One with such a name holds something that looks random, and is meant to be seen.
	publicName = lazy(`(^|_)(PUBLIC|PUBLISHABLE|ANON)_|_(ID|SHA|COMMIT|TAG|VERSION|MODEL|ADDRESS|FILE|PATH|DIR|SOCK` +
		`|HOST|DOMAIN|BUCKET|TENANT|PROJECT|ARN)$`)
	// Many a development database has its user's name, or its own, for a password.
	labelName = lazy(`(^|_|PG)(USER|USERNAME|DB|DATABASE|NAME|HOST)$`)
)

// The patterns for values.
var (
	// urlLogin has the user, the password, the host and the database. The second start is that of Go's MySQL driver.
	urlLogin = lazy(`(?:://([^\s/:]*):([^\s/]+)@|^(\w+):(\S+)@tcp\()([\w.-]*)[:\d)]*/?([\w-]*)`)
	urlHost  = lazy(`[a-z][a-z0-9+]*://([^\s/@]*@)?[^\s/?]*`)
	// assignment is a part of a query, of a connection string, of a command line or of JSON.
	assignment = lazy(`([A-Za-z_]\w*)(?:=["']?|": ?")([^\s;&"']+)`)

	oneWord = lazy(`^(?:[A-Za-z][a-z]{0,10}|[A-Z]{1,11}|[\d.:-]{1,15})$`)
	// stockPhrase is what manuals and compose files use: mysecretpassword, dev-secret-key, password123.
	stockPhrase = lazy(`^(?i:(?:a|admin|administrator|api|app|change|db|default|dev|development|do|dummy|elasticsearch` +
		`|fake|for|in|insecure|jwt|key|local|localhost|me|my|mysql|needed|no|not|only|pass|password|postgres|postgresql` +
		`|prod|production|pw|random|required|root|secret|secure|sk|some|super|test|testing|this|token|use|user)[-_ ]?)+` +
		`(?:\d{0,4}|123456\d*)!?$`)
	placeholder = lazy(`(?i)(^|[-_ ])(your|changeme|replace|example|placeholder|todo)([-_ ]|$)|x{6}|\*{3}|\.{3}` +
		`|^<.*>$|^\[[A-Z_ -]*\]$|^\$[({]|^\$[a-z_]+$|^op://`)
	pathLike = lazy(`^(~|\.\.?)?/[\w./ -]*$|^[\w./-]+\.(json|pem|key|txt|ya?ml|p12|p8|crt)$`)

	// envLine has the name and the value. A colon is for JSON and YAML, and does not count in a comment.
	envLine = lazy(`(?m)^(?:[ \t#]*(export[ \t]+)?([\w.-]+)[ \t]*=|[ \t]*"?([\w.-]+)"?:)(.*)`)
	// quotedValue may span lines, if its last quote ends one. Otherwise its first was never closed.
	quotedValue = lazy(`\A[ \t]*(?:("(?:\\.|[^"\\\n])*"|'.*?')|("(?:\\.|[^"\\])*"|'[^']*')[ \t\r]*(?:\n|\z))`)
	comment     = lazy(`[ \t]#.*`)
	withDefault = lazy(`^\$\{\w+:?[-=](.*)\}$`)
)

// unescapeDollars undoes both ways of writing a dollar sign that starts no variable.
var unescapeDollars = strings.NewReplacer(`\$`, "$", "$$", "$")

// parseEnv reads the variables of a .env file. A line that is commented out counts, since that is where people
// keep the password for production. Programs read such files differently, so one line may give several values.
func parseEnv(file, content string) []variable {
	var variables []variable
	for _, at := range envLine().FindAllStringSubmatchIndex(content, -1) {
		name := string(envLine().ExpandString(nil, "$2$3", content, at))
		isShell, start, end := at[2] >= 0, at[8], at[9]

		value := strings.TrimSpace(comment().ReplaceAllString(content[start:end], ""))
		values := []string{value}
		if quoted := quotedValue().FindStringSubmatch(content[start:]); quoted != nil {
			values = []string{unquote(quoted[1] + quoted[2])}
		} else if stop := strings.IndexAny(value, " \t;"); isShell && stop > 0 {
			values = append(values, value[:stop])
		}

		values = append(values, withDefault().ReplaceAllString(unescapeDollars.Replace(values[0]), "$1"))
		for _, value := range slices.Compact(values) {
			variables = append(variables, variable{name: name, value: value, file: file})
		}
	}
	return variables
}

func unquote(quoted string) string {
	if value, err := strconv.Unquote(quoted); err == nil {
		return value
	}
	return quoted[1 : len(quoted)-1]
}

// secretsOf returns each secret that some variables hold, under the name of its variable.
func secretsOf(variables []variable) []variable {
	var labels []string
	for _, v := range variables {
		if labelName().MatchString(strings.ToUpper(v.name)) && !looksRandom(v.value) {
			labels = append(labels, v.value)
		}
	}

	var secrets []variable
	for _, v := range variables {
		for _, value := range slices.Concat(v.ownSecrets(), passwordsIn(v.value)) {
			if !slices.Contains(labels, value) {
				secrets = append(secrets, variable{name: v.name, value: value, file: v.file})
			}
		}
	}
	return secrets
}

// ownSecrets returns the value if the variable's name says that it is a secret. If the name only suggests that,
// or the variable is from a .env file, it returns the parts that no person would have thought up.
func (v variable) ownSecrets() []string {
	name := strings.ToUpper(strings.ReplaceAll(v.name, "-", "_"))
	value := strings.TrimSpace(v.value)
	hasParts := strings.Contains(value, "://") || strings.ContainsAny(value, "\r\n")

	switch {
	case publicName().MatchString(name) || isPath(value):
		return nil
	case secretName().MatchString(name) && !hasParts && !isOrdinary(value):
		return []string{value}
	case v.file == "" && !secretName().MatchString(name) && !doubtfulName().MatchString(name):
		return nil
	}

	separators := " \t\r\n\"',;"
	if urlHost().MatchString(value) {
		value = urlHost().ReplaceAllString(value, " $1")
		separators += "/:@?&="
	}
	parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(separators, r) })
	return slices.DeleteFunc(parts, func(part string) bool { return !looksRandom(part) || isOrdinary(part) })
}

var localHosts = []string{"127.0.0.1", "0.0.0.0", "host.docker.internal"}

// passwordsIn returns the passwords in the URLs, connection strings and command lines that a text holds.
func passwordsIn(s string) []string {
	var passwords []string
	for _, match := range urlLogin().FindAllStringSubmatch(s, -1) {
		user, password, host, database := match[1]+match[3], match[2]+match[4], match[5], match[6]
		decoded, err := url.PathUnescape(password)
		if err != nil {
			decoded = password
		}
		isLocal := !strings.Contains(host, ".") || slices.Contains(localHosts, host)

		switch {
		case !isOrdinary(decoded) && password != user && password != database:
			passwords = append(passwords, decoded, password)
		case !isLocal && !placeholder().MatchString(password) && !strings.Contains(host, "example.com"):
			// The word alone may stand anywhere. Before this host it is somebody's password.
			passwords = append(passwords, password+"@"+host)
		}
	}

	for _, match := range assignment().FindAllStringSubmatch(s, -1) {
		if name := "_" + strings.ToUpper(match[1]); secretName().MatchString(name) || name == "_ACCOUNTKEY" {
			passwords = append(passwords, variable{name: name, value: match[2]}.ownSecrets()...)
		}
	}
	return slices.Compact(passwords)
}

// isOrdinary reports whether a value could stand in a project's files without anybody having copied it there.
func isOrdinary(value string) bool {
	if len(value) < shortest || isExample(value) || oneWord().MatchString(value) || stockPhrase().MatchString(value) {
		return true
	}
	return placeholder().MatchString(value) && !looksRandom(value)
}

// isPath tells a path from a key in base64, which may start with a slash too.
func isPath(value string) bool {
	return pathLike().MatchString(value) && (!looksRandom(value) || strings.Contains(value, ".") || text.Exists(value))
}

// looksRandom reports whether a value changes between digits, small letters, capitals and symbols more often than
// a name does. A capital that starts a word is one change, and a separator such as the dash is none.
func looksRandom(value string) bool {
	const (
		separator = iota
		digit
		small
		capital
		symbol
	)

	changes, before := 0, separator
	for _, r := range value {
		class := separator
		switch {
		case unicode.IsDigit(r):
			class = digit
		case unicode.IsLower(r):
			class = small
		case unicode.IsUpper(r):
			class = capital
		case strings.ContainsRune("!@#$^&*?", r):
			class = symbol
		}

		goesOn := class == before || (before == capital && class == small)
		if class != separator && before != separator && !goesOn {
			changes++
		}
		before = class
	}

	// Without a digit it may be a name in camel case, whose words are longer.
	if !strings.ContainsAny(value, "0123456789") {
		return changes >= max(5, len(value)/4)
	}
	return changes >= max(5, len(value)/6)
}
