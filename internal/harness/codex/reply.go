package codex

import (
	"encoding/json"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/plain"
)

// Reply implements harness.Adapter. Codex takes "ask" and a bare "allow" for a
// fault of the hook, so an allow is silence or a rewrite, and all else a denial.
func (a *adapter) Reply(ev harness.Event, d action.Decision) harness.Reply {
	if ev.Type != harness.Proposed {
		return harness.Reply{}
	}
	rewritten := a.calls.settle(callID{ev.Action.Session, ev.Action.Call}, d.Verdict == action.Allow)
	switch {
	case d.Verdict != action.Allow:
	case rewritten != "":
		return permission(action.Allow, "updatedInput", map[string]string{"command": rewritten})
	case ev.Action.Tool == shellTool: // silence would run it outside the box
		d.Result = action.Result{Reason: "policyd lost track of it.", Instead: "Run it again."}
	default:
		return harness.Reply{}
	}
	if ev.Name == preToolUse {
		return permission(action.Deny, "permissionDecisionReason", refusal("call", d.Result))
	}
	return printed(map[string]any{"decision": "block", "reason": refusal("prompt", d.Result)})
}

func permission(verdict action.Verdict, key string, value any) harness.Reply {
	return printed(map[string]any{"hookSpecificOutput": map[string]any{"hookEventName": preToolUse, "permissionDecision": verdict, key: value}})
}

func printed(reply map[string]any) harness.Reply {
	out, _ := json.Marshal(reply) // strings always encode
	return harness.Reply{Stdout: string(out) + "\n"}
}

func refusal(what string, r action.Result) string {
	return plain.Line(harness.Refusal("this "+what, r))
}
