package ship

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"loopty/internal/command/report"
	"loopty/internal/git"
)

// A record is the content of a claim: all that another machine needs to carry the run on.
// Workers of different versions share records, so keys may be added but never changed.
type record struct {
	// Item is the item's id.
	Item string `json:"item"`
	// Worker is the clone that has the item, or had it last.
	Worker string `json:"worker"`
	// Expires is the end of the worker's lease. A worker that leaves clears it.
	Expires time.Time `json:"expires,omitzero"`
	// Parked says why the run stopped until a person resumes it.
	Parked string `json:"parked,omitempty"`
	// Parks counts how often it has been resumed.
	Parks int `json:"parks,omitempty"`
	// Asked is the question, or the failure, if any writer's answer resumes the run.
	Asked string `json:"asked,omitempty"`
	// Replies has the answers that have resumed it, and Heard counts those that the worker's own run has been given.
	Replies []reply `json:"replies,omitempty"`
	Heard   int     `json:"heard,omitempty"`
	// Began tells this run's notes from those of an earlier run of the same item.
	Began int64 `json:"began,omitempty"`
	// Issue is the one that loopty opened to talk about an item that is a file.
	Issue int `json:"issue,omitempty"`
	// Waiting says what the run was left waiting for.
	Waiting string `json:"waiting,omitempty"`
	// Seen is a hash of how things stood when it was left waiting for a person.
	Seen string `json:"seen,omitempty"`

	// Flow, Into and Gates are the settings that hold for whoever carries the run on.
	Flow  string   `json:"flow,omitempty"`
	Into  string   `json:"into,omitempty"`
	Gates []string `json:"gates,omitempty"`

	progress
}

// progress is how far the work has got. It is forgotten when the user throws the branch away.
type progress struct {
	// Gate names the gate and the commit that wait for approval.
	Gate string `json:"gate,omitempty"`
	// Approved is the last Gate that got it.
	Approved string `json:"approved,omitempty"`

	// Built is the clone in which the work was finished.
	Built string `json:"built,omitempty"`
	// Summary and Decisions are what the pull request says of the work, which only that clone has the journal of.
	Summary   string `json:"summary,omitempty"`
	Decisions string `json:"decisions,omitempty"`
	// Caveats has, for each clone that has pushed, what its journal wants a reader to know.
	Caveats map[string]report.Caveats `json:"caveats,omitempty"`
	// Head is recorded before it is pushed, so the remote branch is at Head or Before unless a person moved it.
	Head string `json:"head,omitempty"`
	// Before is where the remote branch was when Head was recorded.
	Before string `json:"before,omitempty"`
	// The proof is of Head.
	proof
	// Pull is the pull request's number.
	Pull int `json:"pull,omitempty"`
	// Labeled and Invited say that --pr-label and --pr-reviewer have been seen to.
	Labeled bool `json:"labeled,omitempty"`
	Invited bool `json:"invited,omitempty"`
	// Since is when CI was last given cause to start.
	Since time.Time `json:"since,omitzero"`
	// NoCI says that CI was waited for in vain, and has not shown up since.
	NoCI bool `json:"no_ci,omitempty"`
	// Enqueued is the head that went into the merge queue, until a fix round or a person has answered its removal.
	Enqueued string `json:"enqueued,omitempty"`

	// Rerun is the last head whose failed jobs were started again, and Stale has the ids of those that had failed.
	Rerun string  `json:"rerun,omitempty"`
	Stale []int64 `json:"stale,omitempty"`

	// Rounds counts the fix rounds of each kind.
	Rounds map[string]int `json:"rounds,omitempty"`
	// Round is the kind of the latest one.
	Round string `json:"round,omitempty"`
	// Try is that round's place in a journal, so that it is counted once.
	Try string `json:"try,omitempty"`
	// Merging is the other parent during a conflict round.
	Merging string `json:"merging,omitempty"`
	// Answers to reviewers are written, but perhaps not yet posted.
	Answers []answer `json:"answers,omitempty"`
	// Answered is the commit that they describe.
	Answered string `json:"answered,omitempty"`
}

// parseRecord takes a record that it cannot read for one that has lapsed.
func parseRecord(note git.Note) record {
	_, body, _ := strings.Cut(note.Message, "\n\n")

	var r record
	if json.Unmarshal([]byte(body), &r) != nil {
		return record{}
	}
	return r
}

// live reports whether a worker has the item now.
func (r *record) live() bool { return time.Now().Before(r.Expires) }

// holdsWork reports whether there is anything for a later worker to carry on.
func (r *record) holdsWork() bool { return r.Head != "" || r.Built != "" || r.Gate != "" }

// holdsTalk reports whether people have been asked something that a later worker should know of.
func (r *record) holdsTalk() bool { return len(r.Replies) > 0 || r.Issue != 0 }

// atGate reports whether a gate waits for its approval.
func (r *record) atGate() bool { return r.Gate != "" && r.Gate != r.Approved }

// heldElsewhere reports whether the work waits at its first gate, and so is in another clone alone.
func (r *record) heldElsewhere(self string) bool {
	return r.Head == "" && r.Gate != "" && r.Worker != self
}

// gatesWith adds a worker's gates to the run's.
func (r *record) gatesWith(s Settings) []string {
	gates := slices.Concat(r.Gates, s.Gates)
	slices.Sort(gates)
	return slices.Compact(gates)
}

// forgetHead takes back a Head that never reached the remote, whose branch is at tip.
func (r *record) forgetHead(tip string) {
	r.Head = tip
	r.Before = ""
	r.proof = proof{}
}

// unpark gives a resumed run fresh limits.
func (r *record) unpark() {
	r.Parked = ""
	r.Asked = ""
	r.Parks++
	r.Rounds = nil
	r.Rerun = ""
	r.Enqueued = ""
	r.Since = time.Now()
}
