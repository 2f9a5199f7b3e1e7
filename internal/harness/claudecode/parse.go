package claudecode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

const (
	preToolUse = "PreToolUse"
	preSkill   = "PreSkillShellCommand"
	userPrompt = "UserPromptSubmit"
)

// eventTypes lists every event that the adapter accepts, registered or not.
var eventTypes = map[string]harness.EventType{
	preToolUse:           harness.Proposed,
	preSkill:             harness.Proposed,
	userPrompt:           harness.Proposed,
	"PermissionRequest":  harness.DialogShown,
	"PostToolUse":        harness.CallRan,
	"PostToolUseFailure": harness.CallRan,
	"PostToolBatch":      harness.BatchEnded,
	"SessionStart":       harness.SessionStart,
	"SessionEnd":         harness.SessionEnd,
	"ConfigChange":       harness.SettingsChange,
	"CwdChanged":         harness.Ignored,
	"Notification":       harness.Ignored,
	"PermissionDenied":   harness.Ignored,
	"PostCompact":        harness.Ignored,
	"PreCompact":         harness.Ignored,
	"Stop":               harness.Ignored,
	"SubagentStart":      harness.Ignored,
	"SubagentStop":       harness.Ignored,
}

// When a call touches a path that the CLI itself calls sensitive, its own ask
// replaces the hook's, and bypassPermissions then waives that one. Plan mode is
// listed because a session can enter it with the bypass still available.
var (
	bypassingModes   = []string{"bypassPermissions", "plan"}
	pathCheckedKinds = []action.Kind{action.KindCommand, action.KindWrite}
)

type payload struct {
	Event    string         `json:"hook_event_name"`
	Session  string         `json:"session_id"`
	Cwd      string         `json:"cwd"`
	Agent    string         `json:"agent_id"`
	Turn     string         `json:"prompt_id"`
	Call     string         `json:"tool_use_id"`
	Model    string         `json:"model"`
	Mode     string         `json:"permission_mode"`
	Tool     string         `json:"tool_name"`
	Input    map[string]any `json:"tool_input"`
	Prompt   string         `json:"prompt"`
	FilePath string         `json:"file_path"`
}

// Parse implements harness.Adapter.
func (a *adapter) Parse(data []byte, from harness.Caller) (harness.Event, error) {
	p, err := decodePayload(data)
	if err != nil {
		return harness.Event{}, err
	}
	ev := harness.Event{
		Type:   eventTypes[p.Event],
		Name:   p.Event,
		Origin: absOrEmpty(from.Env[projectVar]),
		// "claude -p" names itself so. It has no dialog, and would take an ask for a refusal.
		CanAsk: p.Event == preToolUse && from.Env["CLAUDE_CODE_ENTRYPOINT"] != "sdk-cli",
		Action: action.Action{
			Harness: Name, Session: p.Session, Cwd: p.Cwd,
			Agent: p.Agent, Turn: p.Turn, Call: p.Call, Model: p.Model, Tool: p.Tool,
		},
	}
	s := a.session(from, p.Cwd)
	switch {
	case p.Event == userPrompt:
		ev.Action.Kind, ev.Action.Args = action.KindPrompt, map[string]any{"prompt": p.Prompt}
	case ev.Type == harness.Proposed:
		if err := describeCall(&ev.Action, p.Input, a.site.UserHome); err != nil {
			return harness.Event{}, fmt.Errorf("the %s payload %w", p.Event, err)
		}
		ev.Objection = s.objectToCall(ev.Action)
		if ev.CanAsk && slices.Contains(bypassingModes, p.Mode) {
			ev.MayDropAsk = ev.Action.Kind == action.KindCommand && prefixedTools[p.Tool]
			// Only the prefix can stop a call once the hook has answered.
			ev.CanAsk = ev.MayDropAsk || !slices.Contains(pathCheckedKinds, ev.Action.Kind)
		}
	case ev.Type == harness.DialogShown:
		ev.Action.Command = at[string](p.Input, "command")
	case ev.Type == harness.SettingsChange:
		ev.Objection = s.objectToReload(p.FilePath)
	}
	return ev, nil
}

func decodePayload(data []byte) (payload, error) {
	var p payload
	if len(data) > action.MaxPayloadBytes {
		return p, fmt.Errorf("the hook payload is over the limit of %d MiB", action.MaxPayloadBytes>>20)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, bom))
	if len(data) == 0 {
		return p, errors.New("the hook payload is empty")
	}
	var wrong *json.UnmarshalTypeError
	switch err := json.Unmarshal(data, &p); {
	case errors.As(err, &wrong) && wrong.Field == "":
		return p, fmt.Errorf("the hook payload is a JSON %s, not an object", wrong.Value)
	case errors.As(err, &wrong):
		return p, fmt.Errorf("the hook payload's %s has the wrong type (%s)", wrong.Field, wrong.Value)
	case err != nil:
		return p, fmt.Errorf("the hook payload is truncated or not JSON: %w", err)
	}
	_, known := eventTypes[p.Event]
	switch {
	case p.Event == "":
		return p, errors.New("the hook payload has no hook_event_name")
	case !known:
		return p, fmt.Errorf("the hook payload has the unknown event %.80q", p.Event)
	case p.Session == "":
		return p, fmt.Errorf("the %s payload has no session_id", p.Event)
	case !filepath.IsAbs(p.Cwd):
		return p, fmt.Errorf("the %s payload has no absolute cwd", p.Event)
	}
	return p, nil
}

func absOrEmpty(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	return filepath.Clean(path)
}
