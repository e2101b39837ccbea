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
	// Body is the JSON as sent, and Text every string in it, unescaped, one to a line.
	Body, Text string
	// Tools names the tools on offer.
	Tools []string
	// Turn counts the tool results in the conversation, so it is 0 in a fresh call's first request.
	Turn int
}

// Has reports whether the conversation holds s anywhere.
func (r Request) Has(s string) bool { return strings.Contains(r.Text, s) }

// A Step is one answer. Text alone ends the agent's turn.
type Step struct {
	Text string
	// Shell is a command for the CLI's own shell tool.
	Shell string
	// Tool calls another tool, with Input as its JSON arguments.
	Tool, Input string
	// Status, if set, makes the answer an HTTP error with Text as its message.
	Status int
	Header map[string]string
	// Hang never answers.
	Hang bool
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
	r := Request{Model: sent.Model, Body: string(body), Turn: len(toolResult.FindAllIndex(body, -1))}
	for _, group := range sent.Tools {
		for _, t := range append(group.FunctionDeclarations, group) {
			if t.Name != "" {
				r.Tools = append(r.Tools, t.Name)
			}
		}
	}
	var all strings.Builder
	for tokens := json.NewDecoder(bytes.NewReader(body)); ; {
		token, err := tokens.Token()
		if err != nil {
			r.Text = all.String()
			return r
		}
		if s, ok := token.(string); ok {
			all.WriteString(s + "\n")
		}
	}
}
