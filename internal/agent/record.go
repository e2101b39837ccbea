package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/text"
)

// A record is what a CLI's events amount to, whichever CLI it is.
type record struct {
	reply      Reply
	text       *text.Buffer
	transcript transcript
	// worked is set once the model has answered at all, and done while its last turn ended well.
	worked, done bool
	// failure is final. trouble is an error that the CLI may yet get over.
	failure, trouble *Failure
	retries          int
	retryingSince    time.Time
	// resetAt is when a usage limit that refused a request will lift.
	resetAt time.Time
}

// decode reads an event. A field whose type has changed in a new release is left empty.
func decode[T any](line []byte) (event T, ok bool) {
	err := json.Unmarshal(line, &event)
	var mismatch *json.UnmarshalTypeError
	return event, err == nil || errors.As(err, &mismatch)
}

func (r *run) setSession(id string) {
	if id != r.reply.Session && sessionID.MatchString(id) {
		r.reply.Session = id
		r.announce()
	}
}

func (r *run) setCost(usd float64) {
	usd = max(usd, 0)
	r.reply.Cost = &usd
	r.announce()
}

func (r *run) addCost(usd float64) {
	if r.reply.Cost != nil {
		usd += *r.reply.Cost
	}
	r.setCost(usd)
}

func (r *run) announce() {
	if r.OnState != nil {
		r.OnState(r.reply.Session, r.reply.Cost)
	}
}

// progress notes that the model is answering, so that earlier errors and results are past.
func (r *run) progress() {
	r.worked, r.done, r.trouble, r.retries = true, false, nil, 0
	r.stopLingering()
}

// say records a whole message. The last one is the reply.
func (r *run) say(message string) {
	if strings.TrimSpace(message) != "" {
		r.setText("")
		r.transcript.add("\n")
		r.sayMore(message)
	}
}

func (r *run) sayMore(piece string) {
	r.progress()
	_, _ = r.text.Write([]byte(piece))
	r.transcript.add(text.Clip(piece, 4000))
}

func (r *run) setText(reply string) {
	r.text = &text.Buffer{Limit: maxReply}
	_, _ = r.text.Write([]byte(reply))
}

// toolInput has the names that the CLIs give to a tool's main argument.
type toolInput struct {
	Command, Path, FilePath, Pattern, URL, Query, Description string
	SnakeFilePath                                             string `json:"file_path"`
}

func (r *run) tool(name string, in toolInput) {
	r.progress()
	what := cmp.Or(in.Command, in.SnakeFilePath, in.FilePath, in.Pattern, in.Path, in.URL, in.Query, in.Description)
	if r.Dir != "" {
		what = strings.TrimPrefix(what, filepath.Clean(r.Dir)+"/")
	}
	line := text.Line(name+" "+text.Clip(what, 2000), 200)
	r.transcript.add("\n> " + line + "\n")
	if r.OnTool != nil {
		r.OnTool(line)
	}
}

func (r *run) toolResult(output string) {
	if output = strings.TrimSpace(text.Clip(output, 400)); output != "" {
		r.transcript.add("  " + strings.ReplaceAll(output, "\n", "\n  ") + "\n")
	}
}

func (r *run) deny(tool string) {
	if tool = text.Line(tool, 80); len(r.reply.Denied) < 100 && !slices.Contains(r.reply.Denied, tool) {
		r.reply.Denied = append(r.reply.Denied, tool)
	}
}

// finish records that the turn ended well.
func (r *run) finish() {
	r.done, r.trouble = true, nil
	r.settle()
}

// fail records that the turn failed. The first cause is kept: later ones follow from it.
func (r *run) fail(f *Failure) {
	r.failure, r.done = cmp.Or(r.failure, f), false
	r.settle()
}

// settle gives a CLI that has nothing left to do a little while to exit.
func (r *run) settle() {
	closeOnce(r.settled)
	if r.lingering == nil {
		r.lingering = time.AfterFunc(linger, r.end)
	}
}

func (r *run) stopLingering() {
	if r.lingering != nil && r.failure == nil {
		r.lingering.Stop()
		r.lingering = nil
	}
}

// retrying records an error that the CLI means to retry, which it would do for minutes or for ever.
// It gets one retry for a fatal error, since that renews a login, and more once it has work to lose.
func (r *run) retrying(f *Failure) {
	if r.retries++; r.retries == 1 {
		r.retryingSince = time.Now()
	}
	if f.Kind == Unknown {
		f.Kind = Transient
	}
	r.trouble = f
	if (r.retries >= 2 && f.Kind != Transient) || (r.retries >= 3 && !r.worked) || time.Since(r.retryingSince) > 3*time.Minute {
		r.fail(f)
		r.end()
	}
}

// A transcript keeps the end of what is added to it.
type transcript []byte

func (t *transcript) add(s string) {
	if *t = append(*t, s...); len(*t) > 4*maxTranscript {
		*t = (*t)[:copy(*t, (*t)[len(*t)-2*maxTranscript:])]
	}
}

func (t transcript) String() string {
	return text.Tail(strings.TrimSpace(text.Clean(string(t))), maxTranscript)
}
