// Package completions is a mock of the Chat Completions API whose model follows a script.
package completions

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/tidwall/gjson"
)

// Farewell is what the model says when its script has run out.
const Farewell = "The script has ended."

// Call is one tool call, made in a turn of its own.
type Call struct {
	ID    string
	Tool  string
	Input map[string]any
	// Before, if set, runs before the model makes the call.
	Before func()
}

type object = map[string]any

// Serve starts a server whose model makes the calls in order, whatever their results.
func Serve(script ...Call) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		request, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		choice := object{"delta": object{"role": "assistant", "content": Farewell}, "finish_reason": "stop"}
		if done := len(gjson.GetBytes(request, `messages.#(role=="tool")#`).Array()); done < len(script) {
			choice = script[done].choice()
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", encode(object{
			"id": "scripted", "choices": []object{choice}, "usage": object{"prompt_tokens": 100, "completion_tokens": 10},
		}))
	})
	return httptest.NewServer(mux)
}

func (c Call) choice() object {
	if c.Before != nil {
		c.Before()
	}
	call := object{"index": 0, "id": c.ID, "type": "function", "function": object{"name": c.Tool, "arguments": encode(c.Input)}}
	return object{"delta": object{"role": "assistant", "tool_calls": []object{call}}, "finish_reason": "tool_calls"}
}

func encode(value object) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a test's script holds what JSON cannot
	}
	return string(text)
}
