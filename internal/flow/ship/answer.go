package ship

import (
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/forge"
	"loopty/internal/text"
)

// An answer is the agent's to one request. It is stored in the claim.
type answer struct {
	// Comment and Thread are the request's.
	Comment string `json:"comment"`
	Thread  string `json:"thread,omitempty"`
	Text    string `json:"text"`
	// Done says that nothing is left to do or decide.
	Done bool `json:"done,omitempty"`
}

func (a answer) marker() string {
	if a.Done {
		return marker("answers", a.Comment, "done")
	}
	return marker("answers", a.Comment, "open")
}

// parseAnswerMarker is the reverse of answer.marker.
func parseAnswerMarker(mark string) (answer, bool) {
	words := strings.Fields(strings.TrimPrefix(mark, markerStart))
	if len(words) < 3 || words[0] != "answers" {
		return answer{}, false
	}
	return answer{Comment: words[1], Done: words[2] == "done"}, true
}

// answered reports whether one of the comments is loopty's answer to the one with this id.
func answered(id string, among []forge.Comment) bool {
	return slices.ContainsFunc(among, func(c forge.Comment) bool {
		a, ok := parseAnswerMarker(markerOf(c))
		return ok && a.Comment == id
	})
}

// A givenAnswer is one entry of the JSON that the fix-review prompt asks for.
type givenAnswer struct {
	ID    critic.Number
	Reply string
	Done  bool
}

// readAnswers gives every request an answer. Without the JSON asked for, each gets the whole reply,
// and counts as done if there is a commit. With it, one that was left out stays open.
func readAnswers(reply string, asked []request, committed bool) (answers []answer) {
	var object struct{ Answers []givenAnswer }
	_ = critic.JSON(reply, &object) // A reply that is not as asked for is posted whole.
	given := object.Answers

	fallback := givenAnswer{Reply: "The agent gave no answer to this."}
	if len(given) == 0 {
		fallback = givenAnswer{Reply: strings.TrimSuffix(strings.TrimSpace(reply), "LOOPTY: DONE"), Done: committed}
	}

	for _, r := range asked {
		chosen := fallback
		for _, g := range given {
			if int(g.ID) == r.Number {
				chosen = g
			}
		}
		answers = append(answers, answer{Comment: r.Comment, Thread: r.Thread, Text: chosen.words(), Done: chosen.Done})
	}
	return answers
}

// words is what gets posted, which is never empty.
func (g givenAnswer) words() string {
	words := text.Clip(text.Clean(strings.TrimSpace(g.Reply)), 4000)

	switch {
	case words != "":
		return words
	case g.Done:
		return "Done."
	}
	return "The agent changed nothing and gave no reason."
}
