// Package anthropic is a mock of the Messages API whose model follows a script.
package anthropic

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Farewell is what the model says when its script has run out.
const Farewell = "The script has ended."

// Call is one tool call, made in a turn of its own.
type Call struct {
	// ID is the tool-use id, which reaches hooks unchanged and so serves as a label.
	ID    string
	Tool  string
	Input map[string]any
	// Before, if set, runs before the model makes the call.
	Before func()
	// Script is followed by the sub-agent that is given this call's "prompt".
	Script []Call
}

// Result is what the agent told the model about a call.
type Result struct {
	Text    string
	IsError bool
}

// Server is the API on a loopback port.
type Server struct {
	*httptest.Server
	script []Call

	mu       sync.Mutex
	requests int
	results  map[string]Result
}

// Serve starts a server whose model makes the calls in order, whatever their results.
func Serve(script ...Call) *Server {
	s := &Server{script: script, results: map[string]Result{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.answer)
	s.Server = httptest.NewServer(mux)
	return s
}

// Results returns the results seen so far, by the id of their call.
func (s *Server) Results() map[string]Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.results)
}

type object = map[string]any

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := gjson.ParseBytes(body)
	serial, turn := s.note(request)
	script := s.scriptFor(request)

	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": Farewell}, "end_turn"
	// A request without tools is a side request, such as the one for a title.
	if request.Get("tools.#").Int() > 0 && turn < len(script) {
		call := script[turn]
		if call.Before != nil {
			call.Before()
		}
		input, err := json.Marshal(call.Input)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		block = object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": string(input)}, "tool_use"
	}

	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []object{
		{"type": "message_start", "message": object{
			"id": fmt.Sprintf("msg_%p_%d", s, serial), "type": "message", "role": "assistant",
			"model": request.Get("model").String(), "content": []any{}, "usage": object{"input_tokens": 100, "output_tokens": 1},
		}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": 10}},
		{"type": "message_stop"},
	} {
		data, _ := json.Marshal(event) // Strings and numbers always encode.
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

// scriptFor tells a sub-agent by the prompt in its first message.
func (s *Server) scriptFor(request gjson.Result) []Call {
	first := request.Get("messages.0.content").Raw
	for _, call := range s.script {
		if prompt, ok := call.Input["prompt"].(string); ok && call.Script != nil && strings.Contains(first, prompt) {
			return call.Script
		}
	}
	return s.script
}

// note keeps a request's tool results, and counts the turns that the model has had.
func (s *Server) note(request gjson.Result) (serial, turn int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, message := range request.Get("messages").Array() {
		if message.Get("role").String() == "assistant" {
			turn++
		}
		for _, block := range message.Get(`content.#(type=="tool_result")#`).Array() {
			var text []string
			for _, piece := range block.Get("content").Array() {
				if piece.IsObject() {
					piece = piece.Get("text")
				}
				text = append(text, piece.String())
			}
			s.results[block.Get("tool_use_id").String()] = Result{strings.Join(text, "\n"), block.Get("is_error").Bool()}
		}
	}
	s.requests++
	return s.requests, turn
}
