package rig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/test/rig/responses"
)

// Codex drives the real Codex CLI on a machine. Main must be given "codex".
type Codex struct {
	// Sandbox is the sandbox mode. It starts as danger-full-access, in which
	// policyd alone stands between the model and the machine.
	Sandbox string
	// Model starts as one that calls tools directly, not in code mode.
	Model string
	Flags []string // further arguments of "codex exec"
	m     *Machine
}

var _ Harness = (*Codex)(nil)

// Codex puts the CLI on the machine's PATH and returns a driver. It does not install policyd's hook.
func (m *Machine) Codex() *Codex {
	if bin := ":" + Toolchain("codex"); !strings.Contains(m.Env["PATH"], bin) {
		m.Env["PATH"] += bin
	}

	return &Codex{Sandbox: "danger-full-access", Model: "gpt-5.5", m: m}
}

// GuardedCodex installs policyd into Codex and returns a driver.
func (m *Machine) GuardedCodex() *Codex {
	m.t.Helper()
	c := m.Codex()
	m.Policyd("install", "codex", "--yes").OK()
	return c
}

// Exec is a call of Codex's shell tool, with further arguments as names and values in turn.
func Exec(id, command string, more ...any) responses.Call {
	args := Tool(id, "", append([]any{"cmd", command, "yield_time_ms", 30000}, more...)...).Input
	return responses.Call{ID: id, Tool: "exec_command", Args: args}
}

// Patch is a call of apply_patch with these lines between its first and last.
func Patch(id string, lines ...string) responses.Call {
	return responses.Call{ID: id, Tool: "apply_patch", Input: "*** Begin Patch\n" + strings.Join(lines, "\n") + "\n*** End Patch\n"}
}

// Name implements Harness.
func (*Codex) Name() string { return "codex" }

// Play implements Harness.
func (c *Codex) Play(steps ...Step) Played {
	c.m.t.Helper()
	script := make([]responses.Call, len(steps))
	for i, step := range steps {
		switch step.Kind {
		case StepShell:
			script[i] = Exec(step.ID, step.Command)
		case StepWrite:
			script[i] = Patch(step.ID, "*** Add File: "+step.Path, "+"+strings.ReplaceAll(strings.TrimSuffix(step.Text, "\n"), "\n", "\n+"))
		case StepEdit:
			script[i] = Patch(step.ID, "*** Update File: "+step.Path, "@@", "-"+step.Old, "+"+step.Text)
		}
		script[i].Before = step.Before
	}
	return c.Run(script...)
}

var codexSuccess = regexp.MustCompile(`(?m)^(Process exited with code 0|Exit code: 0|Success\. Updated.*|Script completed)$`)

// Run has the model make the calls in one headless session.
func (c *Codex) Run(script ...responses.Call) Played {
	c.m.t.Helper()
	server := responses.Serve(script...)
	defer server.Close()
	provider := fmt.Sprintf(`model_providers.mock={name="mock",base_url="%s/v1",env_key="MOCK_API_KEY",wire_api="responses"}`, server.URL)
	out := c.m.Run("env", slices.Concat([]string{
		"MOCK_API_KEY=made-up", c.m.Program("codex"), "exec", "--json", "--skip-git-repo-check", "-s", c.Sandbox, "-m", c.Model,
		"-c", provider, "-c", "model_provider=mock", "-c", "check_for_update_on_startup=false", "-c", "analytics.enabled=false", "-c", "features.plugins=false",
	}, c.Flags, []string{"Follow the script."})...).OK()
	played := Played{Session: gjson.Get(out.Stdout, "thread_id").Str, Results: map[string]StepResult{}}
	for id, text := range server.Results() {
		played.Results[id] = StepResult{Text: text, Failed: !codexSuccess.MatchString(text)}
	}
	for _, call := range script {
		if _, ok := played.Results[call.ID]; !ok {
			c.m.t.Fatalf("the session ended before call %s had a result: %v", call.ID, out)
		}
	}
	return played
}
