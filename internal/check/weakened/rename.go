package weakened

import (
	"cmp"
	"slices"
)

// declaredName matches a type, a constant or a variant where the code defines it.
var declaredName = lazy(
	`\b(?:class|const|case|enum|struct|type|var|val|object|final \w+) +([A-Z]\w+) *(?:[=:;({<]|\w|\r?\n)`,
	`(?m)^[ \t]*([A-Z]\w+)[ \t]*(?:[=,;({]|\r?$)`)

// A renaming is the names that the code under test stopped defining in a change, and those that it began to.
type renaming struct {
	dropped map[string]bool
	coined  map[string]bool
}

func renamingIn(files []File) renaming {
	before, after := map[string]bool{}, map[string]bool{}
	for _, f := range files {
		if name := cmp.Or(f.Path, f.OldPath); sourcePath.in(name) && !IsTestPath(name) {
			noteDeclared(before, f.Old)
			noteDeclared(after, f.New)
		}
	}

	for name := range before {
		if after[name] {
			delete(before, name)
			delete(after, name)
		}
	}
	return renaming{dropped: before, coined: after}
}

func noteDeclared(names map[string]bool, content []byte) {
	for _, match := range declaredName.regexp().FindAllSubmatch(content, -1) {
		names[string(match[1])+string(match[2])] = true
	}
}

// explains reports whether next is old with a new name in place of each one that is gone.
func (r renaming) explains(old, next *claim) bool {
	isSame := func(was, now string) bool { return was == now || r.dropped[was] && r.coined[now] }

	isAlike := old.form == next.form && old.sense == next.sense && len(old.values()) > 0
	return isAlike && slices.EqualFunc(old.values(), next.values(), isSame) &&
		!slices.Equal(old.values(), next.values())
}
