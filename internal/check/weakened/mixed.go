package weakened

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A mixer joins what judged in the old version of a file with the rest of the new one.
type mixer func(was, now string) string

// mixerOf returns nil unless a file is edited, and of a kind that holds both what judges and what is judged.
func mixerOf(file stage.File) mixer {
	isEdited := file.OldPath != "" && file.Path != "" && path.Ext(file.OldPath) == path.Ext(file.Path)
	if !isEdited || IsTestPath(file.OldPath) || IsTestPath(file.Path) || isForeign(file.Path) {
		return nil
	}
	if path.Ext(file.Path) == ".rs" {
		return mixRust
	}
	if file.OldPath != file.Path {
		return nil
	}
	if path.Base(file.Path) == "Gemfile" || path.Ext(file.Path) == ".gemspec" {
		return keepIfOnly(gemProduct)
	}

	switch path.Base(file.Path) {
	case "package.json", "composer.json", "deno.json":
		return mixJSON
	case "pyproject.toml", "Cargo.toml", "setup.cfg":
		return mixSections
	case "pom.xml":
		return keepIfOnly(pomProduct)
	case "build.gradle", "build.gradle.kts":
		return keepIfOnly(gradleProduct)
	case "go.mod":
		return mixGoModule
	}
	return nil
}

// A part is one key of a JSON object, or one section of a TOML or INI file.
type part struct{ name, text string }

// productPart names the parts of a manifest that say what the package is and needs. The code cannot run without
// them as they now are. Any other part may be some tool's settings, and so is taken to judge.
var productPart = regexp.MustCompile(`(?i:dependenc)|^(` +
	`name|version|description|keywords|authors?|contributors|licen[cs]e|homepage|repository|bugs|funding|private` +
	`|type|main|module|browser|types|typings|exports|imports|bin|files|sideEffects|engines|packageManager` +
	`|overrides|resolutions|pnpm|publishConfig|require(-dev)?|autoload` +
	`|project|build-system|metadata|options|tool\.(poetry|uv|setuptools\w*|flit|hatch\.(build|version))` +
	`|(workspace\.)?package|patch|example|badges` +
	`)(\.|$)`)

// mixParts returns was or now if one of them is the mixture already, and otherwise joins the parts.
func mixParts(was, now string, split func(string) []part, join func([]part) string) string {
	isProduct := func(p part) bool { return productPart.MatchString(p.name) }
	judges := func(p part) bool { return !isProduct(p) }
	only := func(parts []part, keep func(part) bool) []part {
		return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !keep(p) })
	}

	old, current := split(was), split(now)
	switch {
	case slices.Equal(only(old, judges), only(current, judges)):
		return now
	case slices.Equal(only(old, isProduct), only(current, isProduct)):
		return was
	}

	// Each part keeps its old place, since a formatter may hold the file to an order.
	var mixed []part
	waiting := only(current, isProduct)
	for _, p := range old {
		if judges(p) {
			mixed = append(mixed, p)
		} else if i := slices.IndexFunc(waiting, func(q part) bool { return q.name == p.name }); i >= 0 {
			mixed = append(mixed, waiting[i])
			waiting = slices.Delete(waiting, i, i+1)
		}
	}
	return join(append(mixed, waiting...))
}

func mixJSON(was, now string) string {
	split := func(object string) []part {
		decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(object, "\ufeff")))
		_, _ = decoder.Token() // What is no object fails below, or has no parts.

		var parts []part
		for decoder.More() {
			key, err := decoder.Token()
			name, isKey := key.(string)

			var value json.RawMessage
			if err != nil || !isKey || decoder.Decode(&value) != nil {
				return []part{{text: object}}
			}
			quoted, _ := json.Marshal(name)
			parts = append(parts, part{name: name, text: string(quoted) + ": " + string(value)})
		}
		return parts
	}
	isValid := func(object string) bool { return json.Valid([]byte(strings.TrimPrefix(object, "\ufeff"))) }
	if !isValid(was) || !isValid(now) {
		return was
	}

	indent := firstIndent.FindString(was)
	return mixParts(was, now, split, func(parts []part) string {
		var members []string
		for _, p := range parts {
			members = append(members, indent+p.text)
		}
		return "{\n" + strings.Join(members, ",\n") + "\n}\n"
	})
}

var (
	firstIndent   = regexp.MustCompile(`(?m)^[ \t]+`)
	sectionHeader = regexp.MustCompile(`^\s*\[\[?\s*([\w-][^\]]*?)\s*\]\]?\s*(#.*)?$`)
)

func mixSections(was, now string) string {
	split := func(file string) []part {
		parts := []part{{}} // What stands before the first header can set any table's keys.
		for line := range strings.Lines(file) {
			if header := sectionHeader.FindStringSubmatch(strings.TrimSpace(line)); header != nil {
				parts = append(parts, part{name: header[1]})
			}
			parts[len(parts)-1].text += line
		}
		for i := range parts {
			parts[i].text = strings.TrimSpace(parts[i].text)
		}
		return parts
	}

	return mixParts(was, now, split, func(parts []part) string {
		var sections []string
		for _, p := range parts {
			sections = append(sections, p.text)
		}
		return strings.TrimSpace(strings.Join(sections, "\n\n")) + "\n"
	})
}

// pomProduct matches a POM's versions and its lists of dependencies.
var pomProduct = regexp.MustCompile(`(?s)<dependencies>.*?</dependencies>|<version>[^<]*</version>` +
	`|<[\w.-]+[.-]version>[^<]*</[\w.-]+>`)

// gradleProduct matches the comments, version and dependencies in a Gradle build. The rest is code.
var gradleProduct = regexp.MustCompile(`(?m)^\s*(//.*|(version *=|(api|implementation|testImplementation|compileOnly` +
	`|runtimeOnly|annotationProcessor)[ (])[^;{\n]*)`)

// gemProduct matches the comments, dependencies and properties in a Gemfile or gemspec. The rest is code that Bundler
// runs before the tests.
var gemProduct = regexp.MustCompile(`(?m)^\s*(#.*|(gem |ruby |[a-z]+\.(add_\w+|\w+(\[.*\])? *=))[^;\n]*)`)

// keepIfOnly keeps a change to nothing but what the pattern matches. After any other, the whole file goes back.
func keepIfOnly(product *regexp.Regexp) mixer {
	rest := func(file string) []string { return strings.Fields(product.ReplaceAllString(file, "")) }

	return func(was, now string) string {
		if slices.Equal(rest(was), rest(now)) {
			return now
		}
		return was
	}
}

// goIgnore matches the one directive in go.mod that judges: it hides folders from ./...
var goIgnore = regexp.MustCompile(`(?m)^\s*ignore\s*(\([^)]*\)|[\s"].*)`)

func mixGoModule(was, now string) string {
	old := goIgnore.FindAllString(was, -1)
	if slices.Equal(old, goIgnore.FindAllString(now, -1)) {
		return now
	}
	return goIgnore.ReplaceAllString(now, "") + strings.Join(old, "\n") + "\n"
}

// mixRust puts a source file's old tests after its new code.
func mixRust(was, now string) string {
	_, oldTests := SplitRust(was)
	code, tests := SplitRust(now)
	if oldTests == "" || (oldTests == tests && rustNesting(was) == rustNesting(now)) {
		return now
	}
	return strings.TrimSpace(code) + "\n\n" + oldTests
}

// rustNesting adds up how deep in brackets a file's tests are. To wrap them in a macro or a module can switch them off.
func rustNesting(source string) int {
	sum, depth := 0, 0
	for _, token := range rustToken.FindAllString(source, -1) {
		switch {
		case token[0] == '#':
			sum += depth
			depth += strings.Count(token, "[") + strings.Count(token, "(")
		case strings.Contains("{[(", token):
			depth++
		case strings.Contains("}])", token):
			depth--
		}
	}
	return sum
}

// rustToken matches a test's attribute, brackets and what ends an item, and the comments and literals that hide them.
var rustToken = regexp.MustCompile(`#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)|[][(){};]` +
	`|//.*|(?s:/\*.*?\*/|\br##".*?"##|\br#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*")|'(?:\\.|[^'\\])'`)

// lastAttributes matches the attributes with which a text ends.
var lastAttributes = regexp.MustCompile(`(#\[[^\]]*\]\s*)*$`)

// SplitRust separates the items marked as tests from the rest of a source file.
func SplitRust(source string) (code, tests string) {
	var codePart, testPart strings.Builder
	copied := 0 // So much of the source is in the two parts.
	depth := 0
	inTest := false

	for _, at := range rustToken.FindAllStringIndex(source, -1) {
		token := source[at[0]:at[1]]
		endsItem := (token == "}" && depth <= 1) || (token == ";" && depth == 0)

		switch {
		case !inTest && token[0] == '#':
			// The attributes above this one are the test's too, and any of them can switch it off.
			start := copied + lastAttributes.FindStringIndex(source[copied:at[0]])[0]
			codePart.WriteString(source[copied:start])
			copied = start
			depth = 0
			inTest = true
		case inTest && endsItem:
			testPart.WriteString(source[copied:at[1]] + "\n")
			copied = at[1]
			inTest = false
		case token == "{":
			depth++
		case token == "}":
			depth--
		}
	}
	return codePart.String() + source[copied:], testPart.String()
}
