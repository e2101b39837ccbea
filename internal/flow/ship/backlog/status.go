package backlog

import (
	"fmt"
	"slices"
	"strings"
)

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
