package claudecode

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

// exitBlock refuses any event that can be refused, with stderr as the reason.
const exitBlock = 2

// Reply implements harness.Adapter.
func (a *adapter) Reply(ev harness.Event, d action.Decision) harness.Reply {
	if ev.Type != harness.Proposed && ev.Type != harness.SettingsChange {
		return harness.Reply{}
	}
	if d.Verdict == "" && ev.Objection != nil {
		d.Result = *ev.Objection
	}
	switch {
	case d.Verdict == action.Allow && d.Vouched && ev.Name == preToolUse:
		return permission(action.Allow, "Allowed by policyd.")
	case d.Verdict == action.Allow, d.Verdict == "" && ev.Type == harness.SettingsChange:
		return harness.Reply{}
	case d.Verdict == action.Ask && ev.CanAsk && ev.Name == preToolUse:
		return permission(action.Ask, question(ev.Action, d))
	case ev.Name == preToolUse:
		return permission(action.Deny, refusal(ev, d.Result))
	}
	return harness.Reply{Stderr: refusal(ev, d.Result) + "\n", Exit: exitBlock}
}

func permission(verdict action.Verdict, reason string) harness.Reply {
	out, _ := json.Marshal(map[string]map[string]string{"hookSpecificOutput": { // strings always encode
		"hookEventName":            preToolUse,
		"permissionDecision":       string(verdict),
		"permissionDecisionReason": reason,
	}})
	return harness.Reply{Stdout: string(out) + "\n"}
}

func refusal(ev harness.Event, r action.Result) string {
	what := "this " + ev.Action.Tool + " call"
	switch {
	case ev.Type == harness.SettingsChange:
		what = "this change of settings"
	case ev.Action.Kind == action.KindPrompt:
		what = "this prompt"
	case ev.Action.Kind == action.KindCommand:
		what = "this command"
	}
	if r.Verdict == "" {
		r.Reason = "No decision was reached."
	}
	return visible(harness.Refusal(what, r))
}

// question is read by a person in the dialog, and by the model when there is no dialog.
func question(act action.Action, d action.Decision) string {
	lines := []string{"policyd needs a person's approval" + harness.Cause(d.Result)}
	switch {
	case act.Kind == action.KindCommand && !d.Boxed:
		lines = append(lines, "If approved, the whole command runs outside the box, with all of the user's access.")
	case len(d.Widens) > 0:
		opened := make([]string, len(d.Widens))
		for i, effect := range d.Widens {
			opened[i] = effect.String()
		}
		lines = append(lines, "Approval lets it: "+strings.Join(opened, "; ")+".")
	}
	if strings.ContainsFunc(act.Command, func(r rune) bool { return r != '\n' && r != '\t' && hidden(r) }) {
		lines = append(lines, "The command has hidden characters. Spelt out, it is: "+act.Command)
	}
	if d.Instead != "" {
		lines = append(lines, "If it is not approved: "+harness.Sentence(d.Instead))
	}
	for i, line := range lines {
		lines[i] = visible(line)
	}
	return strings.Join(lines, "\n")
}

func hidden(r rune) bool {
	return !unicode.IsPrint(r) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}

// visible spells out what could move the cursor, start a line, or reorder or hide text.
func visible(s string) string {
	var b strings.Builder
	for _, r := range s {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
