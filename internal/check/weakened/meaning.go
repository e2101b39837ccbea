package weakened

import (
	"cmp"
	"slices"
	"strings"
)

// vocabulary reduces the words of every assertion library to a few, so that a change of style changes
// nothing. The words in a name such as assertNotEqual are looked up one by one.
var vocabulary = map[string]string{
	"": "assert require expect must should to be is has have does that true truthy ok deep strict self this t " +
		"pytest if assertwithmessage of aslist listof setof mapof arrayof",
	"equal": "== === equal equals eq eql same tobe with times once issameinstanceas tohavelength hassize " +
		"assertcount shouldbe",
	"not equal": "!= !== ne isnotsameinstanceas shouldnotbe",
	"not":       "! not no false falsy falsey refute wont never is_err",
	"nil":       "nil null none undefined noerror",
	"not nil":   "defined error is_some",
	"less":      "< less",
	"most":      "<= most",
	"greater":   "> greater",
	"least":     ">= least",
	"contains":  "in contain contains include includes containing",
	"matches":   "match matches regex regexp",
	"any":       "any anything instance instanceof isinstance",
	"empty":     "empty zero",
	"near":      "approx almost close delta within",
	"raises":    "raises raise throw throws thrown panics rejects expectexception assertfailswith assertfailure",
	"or":        "or ||",
	"and":       "&&",
}

// synonyms gives one name to the senses that different libraries spell differently.
var synonyms = map[string]string{
	"greater not":      "most",
	"less not":         "least",
	"most not":         "greater",
	"least not":        "less",
	"equal less":       "most",
	"equal less or":    "most",
	"equal greater":    "least",
	"equal greater or": "least",
	"equal near":       "near",
	"contains near":    "near",
	"empty equal":      "empty",
}

// meanings is the vocabulary by word.
var meanings = func() map[string][]string {
	meanings := map[string][]string{}
	for meaning, words := range vocabulary {
		for word := range strings.FieldsSeq(words) {
			meanings[word] = strings.Fields(meaning)
		}
	}
	return meanings
}()

// avaComparisons are t.is(a, b) and t.not(a, b), whose names mean less in other libraries.
var avaComparisons = map[string][]string{"is": {"equal"}, "not": {"not", "equal"}}

var nameParts = lazy(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)

// meaning returns what a token says about a comparison, if it belongs to an assertion library.
func (s *source) meaning(i int) (words []string, known bool) {
	text := s.text(i)
	lower := strings.ToLower(text)
	qualified := s.is(i-2, "assert", "require", "Assert") && s.is(i-1, ".")

	switch {
	case s.isTypeBracket(i), text == "Instance" && s.is(i-1, "."):
		return nil, false
	case qualified && lower == "len", s.language.offside && text == "is", text == "Be" && s.is(i-4, "Should"):
		return meanings["equal"], true
	case s.is(i-2, "t") && s.is(i+1, "(") && avaComparisons[text] != nil:
		return avaComparisons[text], true
	case text == "isNotNull" && s.is(i+3, "."): // The next link of the chain says more.
		return nil, true
	case qualified && s.language.failure.defined(): // Each of testify's assertions has a twin that ends in f.
		text = strings.TrimSuffix(text, "f")
		lower = strings.ToLower(text)
	}

	// Anywhere else, error is a name like any other.
	if words, listed := meanings[lower]; listed && (lower != "error" || qualified) {
		return words, true
	}

	isGocheck := text == "Check" && s.is(i-2, "c")
	hasParts := s.tokens[i].kind == word && (text != lower || strings.Contains(text, "_"))
	if isGocheck || !hasParts {
		return nil, isGocheck
	}

	words, known = meaningOfParts(text, qualified)
	return words, known || qualified
}

// isTypeBracket reports whether a < or > is part of a type such as List<String>.
func (s *source) isTypeBracket(i int) bool {
	if !s.is(i, "<", ">") || s.language.indented || !s.tokens[i].tight {
		return false
	}
	return i+1 == len(s.tokens) || s.tokens[i+1].kind != number
}

// meaningOfParts reads a name such as assertNotEqual. Unless a library's name qualifies it, its
// first part must be a known word.
func meaningOfParts(name string, qualified bool) (words []string, known bool) {
	for n, part := range nameParts.regexp().FindAllString(name, -1) {
		part = strings.ToLower(part)
		meaning, listed := meanings[part]
		if n == 0 && !listed && !qualified {
			break
		}

		saysSomething := n > 0 || len(meaning) > 0
		if listed && saysSomething && part != "error" {
			words = append(words, meaning...)
			known = true
		}
	}
	return words, known
}

// simplify makes equivalent comparisons equal: "x == nil", "x is None" and assertNull(x) are all "nil".
func simplify(words []string, negated bool) string {
	hasOneSide := slices.Contains(words, "nil") || slices.Contains(words, "bool")

	var kept []string
	for _, word := range words {
		switch {
		case word == "not":
			negated = !negated
		case word == "bool", word == "equal" && hasOneSide:
		default:
			kept = append(kept, word)
		}
	}

	slices.Sort(kept)
	if negated {
		kept = append(kept, "not")
	}

	sense := strings.Join(slices.Compact(kept), " ")
	return cmp.Or(synonyms[sense], sense)
}

var constantName = lazy(`^([A-Z][A-Z0-9_]+|(Err|Status)[A-Z]\w*|([A-Z]\w*)?(Error|Exception))$`)

// value returns token i if it is a literal or names a constant. A string begins with a quote.
func (s *source) value(i int) (string, bool) {
	if literal, defined := s.constants[s.text(i)]; defined && !s.is(i+1, "=", ":") {
		i = literal
	}

	t := s.tokens[i]
	switch {
	case t.kind == quoted:
		return `"` + t.text, true
	case t.kind == number && s.is(i-1, "-", "+", "*"):
		return s.text(i-1) + t.text, true
	case t.kind == number:
		return t.text, true
	}

	leadsOn := s.is(i+1, "(", "{", ":", "::", "=", "<") || s.is(i+1, ".") && !s.is(i+2, "class")
	if t.kind != word || leadsOn || s.isBoolean(i) || s.is(i, "NULL") {
		return "", false
	}

	isMember := s.is(i-1, ".", "::") && capital(s.text(i-2)) && !s.is(i-3, ".")
	return t.text, capital(t.text) && (isMember || constantName.in(t.text))
}

func (s *source) isBoolean(i int) bool {
	return s.is(i, "true", "false", "True", "False", "TRUE", "FALSE")
}
