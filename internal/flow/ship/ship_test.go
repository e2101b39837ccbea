package ship

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"loopty/internal/git"
)

func TestEveryRequestGetsAnAnswer(t *testing.T) {
	asked := []request{{Number: 1, Comment: "a"}, {Number: 2, Comment: "b"}}
	const both = `{"answers": [{"id": "2", "reply": "No {way}."}, {"id": 1, "done": true}]}`
	const one = `{"answers": [{"id": 1, "reply": "Yes.", "done": true}]}`

	for _, c := range []struct {
		reply     string
		committed bool
		want      string
	}{
		{"See f() {}.\n```json\n" + both + "\n```", true, "[{a  Done. true} {b  No {way}. false}]"},
		{one, true, "[{a  Yes. true} {b  The agent gave no answer to this. false}]"},
		{"Renamed it.\nLOOPTY: DONE\n", true, "[{a  Renamed it. true} {b  Renamed it. true}]"},
		{"It is right as it is.", false, "[{a  It is right as it is. false} {b  It is right as it is. false}]"},
	} {
		if got := fmt.Sprint(readAnswers(c.reply, asked, c.committed)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.reply, got, c.want)
		}
	}
}

func TestKeysAreDistinctAndFitForRefs(t *testing.T) {
	ids := []string{
		"a:b-c", "a-b:c", "a:b c", "a:b/c", "a:B c", "a:b..c", "a:b-c.lock", "a:@{", "a:~", "a:PROJ-7", "a:日本",
	}

	seen := map[string]string{}
	for _, id := range ids {
		k := key(id)
		if seen[k] != "" || strings.ContainsAny(k, " /.@{~") {
			t.Errorf("%s has the key %q, as has %q", id, k, seen[k])
		}
		seen[k] = id
	}
}

// Workers of different versions share claims, so every key of format 1 must survive a reading and a writing.
func TestClaimOfFormat1(t *testing.T) {
	stored, err := os.ReadFile("../../../e2e/testdata/formats/claim-1.json")
	if err != nil {
		t.Fatal(err)
	}

	again, err := json.MarshalIndent(parseRecord(git.Note{Message: "loopty claim\n\n" + string(stored)}), "", " ")
	if err != nil || string(again)+"\n" != string(stored) {
		t.Errorf("%v; it reads back as\n%s", err, again)
	}
}
