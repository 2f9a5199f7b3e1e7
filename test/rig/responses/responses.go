// Package responses is a mock of OpenAI's Responses API whose model follows a script.
package responses

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Call is one tool call, made in a turn of its own.
type Call struct {
	ID, Namespace, Tool string
	// Args are a function's arguments. A tool without them takes Input as free text.
	Args  map[string]any
	Input string
	// Before, if set, runs before the model makes the call.
	Before func()
	// Script is followed by the sub-agent that this call starts.
	Script []Call
}

// Server is the API on a loopback port.
type Server struct {
	*httptest.Server
	script []Call

	mu      sync.Mutex
	root    string // the first thread to call
	results map[string]string
}

// Serve starts a server whose model makes the calls in order, whatever their results.
func Serve(script ...Call) *Server {
	s := &Server{script: script, results: map[string]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/responses", s.answer)
	s.Server = httptest.NewServer(mux)
	return s
}

// Results returns what the model was told, by the id of the call.
func (s *Server) Results() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.results)
}

type object = map[string]any

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "The script has ended."}}}
	if call, ok := s.next(r.Header.Get("Thread-Id"), gjson.GetBytes(body, "input")); ok {
		if call.Before != nil {
			call.Before()
		}
		item = call.item()
	}
	id := fmt.Sprintf("resp_%p", r)
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []object{
		{"type": "response.created", "response": object{"id": id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": id, "usage": object{"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}}},
	} {
		data, _ := json.Marshal(event) // Strings and numbers always encode.
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func (c Call) item() object {
	if c.Args == nil {
		return object{"type": "custom_tool_call", "call_id": c.ID, "name": c.Tool, "input": c.Input}
	}
	args, _ := json.Marshal(c.Args) // A test's own values.
	item := object{"type": "function_call", "call_id": c.ID, "name": c.Tool, "arguments": string(args)}
	if c.Namespace != "" {
		item["namespace"] = c.Namespace
	}
	return item
}

// next keeps a request's results, and finds the thread's first call that has none.
func (s *Server) next(thread string, input gjson.Result) (Call, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range input.Array() {
		if !strings.HasSuffix(item.Get("type").Str, "_call_output") {
			continue
		}
		var text []string
		for _, piece := range item.Get("output").Array() {
			if piece.IsObject() {
				piece = piece.Get("text")
			}
			text = append(text, piece.String())
		}
		s.results[item.Get("call_id").Str] = strings.Join(text, "\n")
	}
	if s.root == "" {
		s.root = thread
	}
	script := s.script
	if thread != s.root {
		script = nil
		for _, call := range s.script {
			script = append(script, call.Script...)
		}
	}
	for _, call := range script {
		if _, done := s.results[call.ID]; !done {
			return call, true
		}
	}
	return Call{}, false
}
