// Package pi connects the pi coding agent to policyd: it installs the extension
// in examples/harness-adapters/pi, reads what that sends, and words the replies.
// What it assumes of pi was observed on version 1.10.0.
package pi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

// Name is the harness's name in commands and records.
const Name = "pi"

// sessionVar is set by pi for each command, whatever its own environment says.
const sessionVar = "PI_SESSION_ID"

var eventTypes = map[string]harness.EventType{
	"session_start":    harness.SessionStart,
	"session_shutdown": harness.SessionEnd,
	"tool_call":        harness.Proposed,
	"approved":         harness.CallRan,
	"rejected":         harness.CallRefused,
	"turn_end":         harness.BatchEnded,
}

// payload is what the extension sends.
type payload struct {
	Event   string         `json:"event"`
	Session string         `json:"session"`
	Cwd     string         `json:"cwd"`
	Turn    string         `json:"turn"`
	Call    string         `json:"call"`
	Model   string         `json:"model"`
	Tool    string         `json:"tool"`
	Input   map[string]any `json:"input"`
	// Path is the file that a file tool will open, after pi's rewriting.
	Path string `json:"path"`
	// Boxed says that the tool is the extension's own bash.
	Boxed bool `json:"boxed"`
	HasUI bool `json:"has_ui"`
}

type adapter struct{ site harness.Site }

// New returns the adapter for pi. It is safe for concurrent use.
func New(site harness.Site) harness.Adapter { return adapter{site} }

// Parse implements harness.Adapter.
func (adapter) Parse(data []byte, _ harness.Caller) (harness.Event, error) {
	var p payload
	if err := json.Unmarshal(data, &p); err != nil {
		return harness.Event{}, fmt.Errorf("the payload is not what policyd's extension for pi sends: %w", err)
	}
	kind, known := eventTypes[p.Event]
	switch {
	case !known:
		return harness.Event{}, fmt.Errorf("the payload has the unknown event %.80q; run `policyd install pi`", p.Event)
	case p.Session == "":
		return harness.Event{}, fmt.Errorf("the %s payload has no session", p.Event)
	case !filepath.IsAbs(p.Cwd):
		return harness.Event{}, fmt.Errorf("the %s payload has no absolute cwd", p.Event)
	}
	ev := harness.Event{Type: kind, Name: p.Event, CanAsk: p.HasUI, Action: action.Action{
		Harness: Name, Session: p.Session, Cwd: p.Cwd, Turn: p.Turn, Call: p.Call, Model: p.Model, Tool: p.Tool, Args: p.Input,
	}}
	if kind == harness.Proposed {
		if err := describe(&ev.Action, p); err != nil {
			return harness.Event{}, fmt.Errorf("the call of %.80q %w", p.Tool, err)
		}
	}
	return ev, nil
}

// Script implements harness.Adapter. The text is a bash call's command, with nothing around it.
func (a adapter) Script(text string, from harness.Caller) (harness.Script, error) {
	switch {
	case from.Env[sessionVar] == "":
		return harness.Script{}, errors.New(sessionVar + " is not set; only pi's bash tool can use this route")
	case !filepath.IsAbs(from.Cwd):
		return harness.Script{}, errors.New("the command has no working directory")
	}
	script := harness.Script{
		Action:  action.Action{Kind: action.KindCommand, Harness: Name, Tool: "bash", Command: text, Cwd: from.Cwd, Session: from.Env[sessionVar]},
		Wrapped: text, Argv: []string{"/bin/bash", "-c", text},
	}
	// A skill's instructions run the scripts that lie beside them.
	if skills := filepath.Join(defaultAgentDir(a.site), "skills"); exists(skills) {
		script.Readable = []string{skills}
	}
	return script, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
