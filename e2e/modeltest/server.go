// Package modeltest is a scripted stand-in for a model's API, on loopback, for tests that drive the
// real agent CLIs. It shows what a CLI does with a reply; it says nothing of what a model would reply.
package modeltest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Every answer reports this usage.
const (
	InputTokens  = 1000
	OutputTokens = 40
)

// A Request is what a CLI asked of the model.
type Request struct {
	Model string
	Body  string   // the JSON as sent
	Text  string   // every string in that, unescaped, one to a line
	Tools []string // the names of the tools on offer
	Turn  int      // the tool results in the conversation, so 0 in a fresh call's first request
}

// Has reports whether the conversation holds s anywhere.
func (r Request) Has(s string) bool { return strings.Contains(r.Text, s) }

// A Step is one answer. Text alone ends the agent's turn.
type Step struct {
	Text   string
	Shell  string // a command for the CLI's own shell tool
	Tool   string // another tool to call
	Input  string // that tool's arguments, as JSON
	Status int    // if set, the answer is this HTTP error, with Text as its message
	Header map[string]string
	Hang   bool // never answer
}

// Reset is when a scripted plan's window resets, in Unix seconds: the start of the year 2100.
const Reset = 4102444800

// Plan returns the headers in which Anthropic's API describes a subscription's window of five hours.
// Each field is NAME=value, less the prefix that all the names share.
func Plan(fields ...string) map[string]string {
	reset := strconv.Itoa(Reset)
	header := map[string]string{}
	for _, field := range append(fields, "reset="+reset, "5h-reset="+reset, "representative-claim=five_hour") {
		name, value, _ := strings.Cut(field, "=")
		header["anthropic-ratelimit-unified-"+name] = value
	}
	return header
}

// UsageLimit refuses a request because the subscription's allowance is used up.
func UsageLimit() Step {
	return Step{Status: http.StatusTooManyRequests, Text: "slow down", Header: Plan("status=rejected")}
}

// Steps answers each conversation with the steps in turn, and then with the last one.
func Steps(steps ...Step) func(Request) Step {
	return func(r Request) Step { return steps[min(r.Turn, len(steps)-1)] }
}

// A Server speaks Anthropic's messages, OpenAI's responses and Gemini's generateContent.
type Server struct {
	URL string

	script   func(Request) Step
	mu       sync.Mutex
	requests []Request
}

// Start serves until the test ends. The script is called for one request at a time.
func Start(t testing.TB, script func(Request) Step) *Server {
	s := &Server{script: script}
	listening := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		listening.CloseClientConnections()
		listening.Close()
	})
	s.URL = listening.URL
	return s
}

// Requests returns the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) answer(r Request) (Step, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	return s.script(r), len(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(dialects, func(d dialect) bool { return strings.HasSuffix(r.URL.Path, d.path) })
	body, err := io.ReadAll(r.Body)
	if i < 0 || err != nil {
		http.NotFound(w, r)
		return
	}

	request := parse(body)
	step, id := s.answer(request)
	for name, value := range step.Header {
		w.Header().Set(name, value)
	}

	switch {
	case step.Hang:
		<-r.Context().Done()
	case step.Status != 0:
		refuse(w, step)
	default:
		if step.Shell != "" {
			step.Tool, step.Input = shellCall(request.Tools, step.Shell)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		dialects[i].stream(w, id, request.Model, step)
	}
}

var toolResult = regexp.MustCompile(`"type": ?"(tool_result|function_call_output)"|[{,]"functionResponse":`)

func parse(body []byte) Request {
	type tool struct {
		Name                 string
		FunctionDeclarations []tool
	}
	var sent struct {
		Model string
		Tools []tool
	}
	_ = json.Unmarshal(body, &sent)

	r := Request{
		Model: sent.Model,
		Body:  string(body),
		Text:  allStrings(body),
		Turn:  len(toolResult.FindAllIndex(body, -1)),
	}
	for _, group := range sent.Tools {
		for _, t := range append(group.FunctionDeclarations, group) {
			if t.Name != "" {
				r.Tools = append(r.Tools, t.Name)
			}
		}
	}
	return r
}

func allStrings(body []byte) string {
	var all strings.Builder
	tokens := json.NewDecoder(bytes.NewReader(body))
	for {
		token, err := tokens.Token()
		if err != nil {
			return all.String()
		}
		if s, ok := token.(string); ok {
			all.WriteString(s + "\n")
		}
	}
}
