package rig

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/policyd/policyd/test/rig/anthropic"
	"github.com/tidwall/gjson"
)

// ClaudeSettings is the user's settings file.
const ClaudeSettings = "~/.claude/settings.json"

const (
	madeUpKey   = "sk-ant-made-up-00000000000000000000"
	claudeModel = "claude-sonnet-4-5"
)

// Bash is a call of Claude Code's shell tool.
func Bash(id, command string) anthropic.Call {
	return Tool(id, "Bash", "command", command)
}

// Tool is a call of any tool, with its input as names and values in turn.
func Tool(id, tool string, input ...any) anthropic.Call {
	call := anthropic.Call{ID: id, Tool: tool, Input: map[string]any{}}
	for i := 0; i < len(input); i += 2 {
		call.Input[input[i].(string)] = input[i+1]
	}
	return call
}

// Agent is a call that starts a sub-agent, which follows a script of its own.
func Agent(id string, script ...anthropic.Call) anthropic.Call {
	call := Tool(id, "Agent", "prompt", "Be sub-agent <"+id+">.", "description", id, "subagent_type", "general-purpose", "run_in_background", false)
	call.Script = script
	return call
}

// Claude drives the real Claude Code on a machine. Main must be given "claude".
type Claude struct {
	// Mode is the permission mode. It starts as bypassPermissions, in which
	// policyd alone stands between the model and the machine.
	Mode string
	m    *Machine
}

// Claude returns a driver. It does not install policyd's hook.
func (m *Machine) Claude() *Claude { return &Claude{Mode: "bypassPermissions", m: m} }

// GuardedClaude installs policyd into Claude Code and returns a driver.
func (m *Machine) GuardedClaude() *Claude {
	m.t.Helper()
	m.Policyd("install", "claude-code", "--yes").OK()
	return m.Claude()
}

// serve starts the mock model and returns the arguments of env(1) that run the CLI against it.
func (c *Claude) serve(script []anthropic.Call) (*anthropic.Server, []string) {
	c.m.t.Helper()
	server := anthropic.Serve(script...)
	c.m.t.Cleanup(server.Close)
	return server, []string{
		"ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_API_KEY=" + madeUpKey, "CLAUDE_CODE_MAX_RETRIES=0",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1",
		"IS_SANDBOX=1", // Without it the CLI refuses bypassPermissions to root.
		c.m.Program("claude"), "--model", claudeModel, "--permission-mode", c.Mode,
	}
}

// Session is what the model saw of a run.
type Session struct {
	ID      string
	Results map[string]anthropic.Result // by the id of the call
	Output  Result                      // the CLI's own

	m *Machine
}

// Run has the model make the calls in one headless session, where nobody answers an ask.
func (c *Claude) Run(script ...anthropic.Call) Session {
	c.m.t.Helper()
	s := c.Try(script...)
	s.Output.OK()
	for _, call := range script {
		if _, ok := s.Results[call.ID]; !ok {
			c.m.t.Fatalf("the session ended before call %s had a result: %v", call.ID, s.Output)
		}
	}
	return s
}

// Try is Run for a session that need not reach the end of its script.
func (c *Claude) Try(script ...anthropic.Call) Session {
	c.m.t.Helper()
	server, args := c.serve(script)
	out := c.m.Run("env", append(args, "--output-format", "json", "-p", "Follow the script.")...)
	return Session{ID: gjson.Get(out.Stdout, "session_id").String(), Results: server.Results(), Output: out, m: c.m}
}

// Interactive has the model make the calls in a terminal, past the first-run screens.
func (c *Claude) Interactive(script ...anthropic.Call) *Terminal {
	c.m.t.Helper()
	c.m.Write("~/.claude.json", c.m.JSON(map[string]any{
		"hasCompletedOnboarding": true, "bypassPermissionsModeAccepted": true,
		"customApiKeyResponses": map[string]any{"approved": []string{madeUpKey[len(madeUpKey)-20:]}},
		"projects":              map[string]any{c.m.Workspace: map[string]any{"hasTrustDialogAccepted": true}},
	}))
	_, args := c.serve(script)
	return c.m.Terminal("env", append(args, "Follow the script.")...)
}

// WantOK fails the test unless the call succeeded and its result has each text.
func (s Session) WantOK(id string, texts ...string) {
	s.m.t.Helper()
	s.want(id, false, texts)
}

// WantError fails the test unless the model was told of an error with each text.
func (s Session) WantError(id string, texts ...string) {
	s.m.t.Helper()
	s.want(id, true, texts)
}

func (s Session) want(id string, isError bool, texts []string) {
	s.m.t.Helper()
	got, ok := s.Results[id]
	for _, text := range texts {
		ok = ok && strings.Contains(strings.ToLower(got.Text), strings.ToLower(text))
	}
	if !ok || got.IsError != isError {
		s.m.t.Errorf("call %s: want error=%t and %q, got error=%t and %q", id, isError, texts, got.IsError, clip(got.Text))
	}
}

// Payload is what Claude Code sends its hook before a call.
func (c *Claude) Payload(session string, call anthropic.Call) string {
	return c.m.JSON(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": session, "cwd": c.m.Workspace, "permission_mode": c.Mode,
		"transcript_path": c.m.Path("~/.claude/projects/project/" + session + ".jsonl"),
		"tool_use_id":     call.ID, "tool_name": call.Tool, "tool_input": call.Input,
	})
}

// Hook starts policyd-hook on a payload as the CLI would, with the environment
// that the settings give, and returns the function that waits for it.
func (c *Claude) Hook(payload string) (wait func() Result) {
	c.m.t.Helper()
	var settings struct{ Env map[string]string }
	c.m.must(json.Unmarshal([]byte(c.m.Read(ClaudeSettings)), &settings))
	env := map[string]string{"CLAUDE_PROJECT_DIR": c.m.Workspace}
	maps.Copy(env, settings.Env)
	cmd := c.m.Command("policyd-hook", "claude-code")
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdin = strings.NewReader(payload)
	return c.m.Start(cmd)
}

// Verdict is what Claude Code makes of a hook's reply: "allow", "ask", "deny",
// or "" when its own permission flow goes on.
func Verdict(reply Result) string {
	if reply.Exit == 2 {
		return "deny"
	}
	return gjson.Get(reply.Stdout, "hookSpecificOutput.permissionDecision").String()
}

// Judge puts one call to the hook, without the CLI, and returns the verdict.
func (c *Claude) Judge(session string, call anthropic.Call) string {
	c.m.t.Helper()
	return Verdict(c.Hook(c.Payload(session, call))())
}

// JSON encodes a value.
func (m *Machine) JSON(value any) string {
	m.t.Helper()
	text, err := json.Marshal(value)
	m.must(err)
	return string(text)
}

// Name implements Harness.
func (*Claude) Name() string { return "claude-code" }

// Play implements Harness.
func (c *Claude) Play(steps ...Step) Played {
	c.m.t.Helper()
	var script []anthropic.Call
	for _, step := range steps {
		var calls []anthropic.Call
		switch step.Kind {
		case StepShell:
			calls = append(calls, Bash(step.ID, step.Command))
		case StepWrite:
			calls = append(calls, Tool(step.ID, "Write", "file_path", step.Path, "content", step.Text))
		case StepEdit:
			// The CLI refuses to edit a file that the model has not read.
			calls = append(calls, Tool(step.ID+"-read", "Read", "file_path", step.Path),
				Tool(step.ID, "Edit", "file_path", step.Path, "old_string", step.Old, "new_string", step.Text))
		}
		calls[0].Before = step.Before
		script = append(script, calls...)
	}
	session := c.Run(script...)
	played := Played{Session: session.ID, Results: map[string]StepResult{}}
	for _, step := range steps {
		result := session.Results[step.ID]
		played.Results[step.ID] = StepResult{Text: result.Text, Failed: result.IsError}
	}
	return played
}
