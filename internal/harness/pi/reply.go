package pi

import (
	"encoding/json"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/plain"
)

// maxShownInput bounds what a dialog shows of a tool's input. A command is shown whole.
const maxShownInput = 2000

// answer is what the extension reads. It runs a call only on an allow.
type answer struct {
	Verdict action.Verdict `json:"verdict,omitempty"`
	Text    string         `json:"text,omitempty"`
}

// Reply implements harness.Adapter.
func (adapter) Reply(ev harness.Event, d action.Decision) harness.Reply {
	var a answer
	switch {
	case ev.Type == harness.CallRefused:
		a = answer{action.Deny, "policyd stopped this call: the user did not approve it. " + harness.Advice}
	case ev.Type != harness.Proposed && ev.Type != harness.CallRan:
	case d.Verdict == action.Allow:
		a.Verdict = action.Allow
	case d.Verdict == action.Ask && ev.CanAsk:
		a = answer{action.Ask, question(ev.Action, d)}
	case d.Verdict == "":
		a = answer{action.Deny, "policyd stopped this call: the daemon restarted before it was approved. Make the call again."}
	default:
		a = answer{action.Deny, plain.Line(harness.Refusal("this call", d.Result))}
	}
	out, _ := json.Marshal(a) // strings always encode
	return harness.Reply{Stdout: string(out) + "\n"}
}

// question is the whole of the dialog: pi adds nothing about the call.
func question(act action.Action, d action.Decision) string {
	subject := act.Command
	switch {
	case len(act.Effects) > 0:
		subject = act.Effects[0].Path
	case act.Kind != action.KindCommand:
		input, _ := json.Marshal(act.Args) // it was decoded from JSON
		subject = plain.Clip(string(input), maxShownInput)
	}
	lines := []string{"policyd needs your approval" + harness.Cause(d.Result), act.Tool + ": " + subject}
	if act.Kind == action.KindCommand && !d.Boxed {
		lines = append(lines, "It would run outside the box, with all of your access.")
	} else {
		for _, effect := range d.Widens {
			lines = append(lines, "Approval lets it "+effect.String())
		}
	}
	for i, line := range lines {
		lines[i] = plain.Line(line)
	}
	return strings.Join(lines, "\n")
}
