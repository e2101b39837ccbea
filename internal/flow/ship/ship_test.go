package ship

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"loopty/internal/git"
)

func TestReadAnswers(t *testing.T) {
	asked := []request{{Number: 1, Comment: "a"}, {Number: 2, Comment: "b"}}
	for _, c := range []struct {
		reply     string
		committed bool
		want      string
	}{
		{"See f() {}.\n```json\n{\"answers\": [{\"id\": \"2\", \"reply\": \"No {way}.\"}, {\"id\": 1, \"done\": true}]}\n```", true, "[{a  Done. true} {b  No {way}. false}]"},
		{`{"answers": [{"id": 1, "reply": "Yes.", "done": true}]}`, true, "[{a  Yes. true} {b  The agent gave no answer to this. false}]"},
		{"Renamed it.\nLOOPTY: DONE\n", true, "[{a  Renamed it. true} {b  Renamed it. true}]"},
		{"It is right as it is.", false, "[{a  It is right as it is. false} {b  It is right as it is. false}]"},
	} {
		if got := fmt.Sprint(readAnswers(c.reply, asked, c.committed)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.reply, got, c.want)
		}
	}
}

func TestKeysAreDistinctAndFitForRefs(t *testing.T) {
	seen := map[string]string{}
	for _, id := range []string{"a:b-c", "a-b:c", "a:b c", "a:b/c", "a:B c", "a:b..c", "a:b-c.lock", "a:@{", "a:~", "a:PROJ-7", "a:日本"} {
		k := key(id)
		if seen[k] != "" || strings.ContainsAny(k, " /.@{~") {
			t.Errorf("%s has the key %q, as has %q", id, k, seen[k])
		}
		seen[k] = id
	}
}

// Workers of different versions share claims, so every key of format 1 must survive a reading and a writing.
func TestClaimOfFormat1(t *testing.T) {
	stored, err := os.ReadFile("../../../testdata/formats/claim-1.json")
	again, _ := json.MarshalIndent(parseRecord(git.Note{Message: "loopty claim\n\n" + string(stored)}), "", " ")
	if err != nil || string(again)+"\n" != string(stored) {
		t.Errorf("%v; it reads back as\n%s", err, again)
	}
}
