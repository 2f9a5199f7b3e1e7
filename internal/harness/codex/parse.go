package codex

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

const (
	sessionStart     = "SessionStart"
	sessionEnd       = "SessionEnd"
	userPromptSubmit = "UserPromptSubmit"
	preToolUse       = "PreToolUse"

	shellTool = "Bash"
	patchTool = "apply_patch"
)

type payload struct {
	Event      string         `json:"hook_event_name"`
	Session    string         `json:"session_id"`
	Agent      string         `json:"agent_id"`
	Turn       string         `json:"turn_id"`
	Call       string         `json:"tool_use_id"`
	Parent     string         `json:"parent_tool_use_id"`
	Transcript string         `json:"transcript_path"`
	Cwd        string         `json:"cwd"`
	Model      string         `json:"model"`
	Prompt     string         `json:"prompt"`
	Tool       string         `json:"tool_name"`
	Input      map[string]any `json:"tool_input"`
}

// Parse implements harness.Adapter.
func (a *adapter) Parse(data []byte, from harness.Caller) (harness.Event, error) {
	var p payload
	if err := json.Unmarshal(data, &p); err != nil {
		return harness.Event{}, fmt.Errorf("the payload is not Codex's JSON: %w", err)
	}
	if p.Event == "" || p.Session == "" || !filepath.IsAbs(p.Cwd) {
		return harness.Event{}, errors.New("the payload needs a hook_event_name, a session_id and an absolute cwd")
	}
	ev := harness.Event{Name: p.Event, Origin: p.Cwd, Action: action.Action{
		Harness: Name, Session: p.Session, Agent: p.Agent, Turn: p.Turn, Call: p.Call, Model: p.Model, Cwd: p.Cwd,
	}}
	switch p.Event {
	case sessionStart:
		ev.Type = harness.SessionStart
	case sessionEnd:
		ev.Type = harness.SessionEnd
	case userPromptSubmit:
		ev.Type, ev.Action.Kind, ev.Action.Args = harness.Proposed, action.KindPrompt, map[string]any{"prompt": p.Prompt}
	case preToolUse:
		ev.Type = harness.Proposed
		if err := a.describe(&ev, p, configDir(a.site, from)); err != nil {
			return harness.Event{}, fmt.Errorf("the payload %w", err)
		}
	}
	return ev, nil
}

// describe fills in what a tool call does. Its error continues "the payload".
func (a *adapter) describe(ev *harness.Event, p payload, config string) (err error) {
	if p.Tool == "" || p.Call == "" {
		return errors.New("needs a tool_name and a tool_use_id")
	}
	// The model chooses a call's cwd, and "/" gives a session no workspace.
	record := a.rollouts.read(p.Transcript)
	ev.Origin = cmp.Or(record.origin, "/")

	act := &ev.Action
	act.Kind, act.Tool, act.Args = action.KindTool, p.Tool, p.Input
	command, isText := p.Input["command"].(string)
	switch {
	case strings.HasPrefix(p.Tool, "mcp__"):
		act.Kind = action.KindMCP
	case p.Tool == "view_image":
		path, _ := p.Input["path"].(string)
		if path == "" || strings.ContainsRune(path, 0) {
			return errors.New("needs a path in tool_input")
		}
		act.Kind, act.Effects = action.KindRead, placed(action.Effect{Type: action.Read}, path, p.Cwd, a.site.UserHome)
	case !isText && (p.Tool == shellTool || p.Tool == patchTool), strings.ContainsRune(command, 0):
		return errors.New("needs text without NUL as command in tool_input")
	case p.Tool == patchTool:
		act.Kind = action.KindWrite
		if act.Effects, err = patchEffects(command, p.Cwd, a.site.UserHome); err == nil && a.judgedAlready(p, act.Effects) {
			ev.Type = harness.Ignored
		}
	case p.Tool == shellTool:
		return a.describeShell(ev, command, record.sandbox, config)
	case isText: // Nothing leads an unfamiliar tool's command into the box.
		act.Kind, act.Command, act.Outside = action.KindCommand, command, true
	}
	return err
}

// judgedAlready reports whether a patch is Codex's second word of a heredoc that was allowed.
func (a *adapter) judgedAlready(p payload, effects []action.Effect) bool {
	parent, ok := a.calls.take(callID{p.Session, p.Parent})
	return ok && !slices.ContainsFunc(effects, func(e action.Effect) bool { return !parent.patched[e.String()] })
}

func (a *adapter) describeShell(ev *harness.Event, command string, limits *harness.Limits, config string) (err error) {
	act := &ev.Action
	id := callID{act.Session, act.Call}
	if doc, ok := parseHeredoc(command); ok {
		act.Kind, act.Tool = action.KindWrite, patchTool
		if act.Effects, err = patchEffects(doc.patch, doc.dirFrom(act.Cwd), a.site.UserHome); err != nil {
			return err
		}
		c := call{rewritten: doc.String(), patched: map[string]bool{}}
		for _, e := range act.Effects {
			c.patched[e.String()] = true
		}
		a.calls.propose(id, c)
		return nil
	}
	if len(command) > action.MaxCommandBytes {
		return fmt.Errorf("has a command over the limit of %d MiB", action.MaxCommandBytes>>20)
	}
	act.Kind, act.Command = action.KindCommand, command
	wrapper := a.wrapperInForce(config)
	if wrapper == nil {
		ev.Objection = &action.Result{
			Verdict: action.Deny, Layer: action.LayerHardline, Rule: RuleWrapperOff,
			Reason:  filepath.Join(config, rulesFile) + " is missing or changed, so the command cannot reach the box.",
			Instead: "Ask the user to run `policyd install codex` and restart Codex.",
		}
		return nil
	}
	line := splitLine(command)
	objection, exempt := a.ownVerdict(line, config, ev.Origin)
	if objection == nil && !exempt && line.writesGit() && keepsGit(limits) {
		// In Codex this takes an escalation, which a hook is not shown.
		exempt, objection = true, &action.Result{
			Verdict: action.Ask, Layer: action.LayerUser, Rule: RuleSandbox,
			Reason: "Codex's sandbox mode keeps the repository read-only. Approval runs this command in policyd's ordinary box.",
		}
	}
	if ev.Objection = objection; exempt {
		limits = nil
	}
	a.calls.propose(id, call{command: command, rewritten: shellWords(append(wrapper, command)), origin: ev.Origin, config: config, limits: limits})
	return nil
}
