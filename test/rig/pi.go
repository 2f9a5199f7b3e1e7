package rig

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/test/rig/completions"
)

// PiExtension is where install puts policyd's extension.
const PiExtension = "~/.pi/agent/extensions/policyd.ts"

// Pi drives the real pi on a machine. Main must be given "pi" and "node".
type Pi struct {
	// Args are added to pi's command line.
	Args []string
	m    *Machine
}

var _ Harness = (*Pi)(nil)

// Pi puts pi on the machine's PATH and returns a driver. It does not install policyd's extension.
func (m *Machine) Pi() *Pi {
	m.t.Helper()
	// conda's Node looks for OpenSSL's settings where it was installed, which the machine's user may not enter.
	m.Write("~/.local/bin/pi", fmt.Sprintf("#!/bin/sh\nOPENSSL_CONF=/dev/null exec '%s/node' '%s/pi' \"$@\"\n", Toolchain("node"), Toolchain("pi")))
	if bin := m.Path("~/.local/bin"); !strings.Contains(m.Env["PATH"], bin) {
		m.Env["PATH"] += ":" + bin
	}
	return &Pi{m: m}
}

// GuardedPi installs policyd into pi and returns a driver.
func (m *Machine) GuardedPi() *Pi {
	m.t.Helper()
	pi := m.Pi()
	m.Policyd("install", "pi", "--yes").OK()
	return pi
}

// PiCall is a call of one of pi's tools, with its input as names and values in turn.
func PiCall(id, tool string, input ...any) completions.Call {
	return completions.Call{ID: id, Tool: tool, Input: Tool(id, tool, input...).Input}
}

// Name implements Harness.
func (*Pi) Name() string { return "pi" }

// Play implements Harness.
func (p *Pi) Play(steps ...Step) Played {
	p.m.t.Helper()
	script := make([]completions.Call, len(steps))
	for i, s := range steps {
		switch s.Kind {
		case StepShell:
			script[i] = PiCall(s.ID, "bash", "command", s.Command)
		case StepWrite:
			script[i] = PiCall(s.ID, "write", "path", s.Path, "content", s.Text)
		case StepEdit:
			script[i] = PiCall(s.ID, "edit", "path", s.Path, "edits", []map[string]string{{"oldText": s.Old, "newText": s.Text}})
		}
		script[i].Before = s.Before
	}
	return p.Run(script...)
}

// serve starts the mock model and returns the arguments of env(1) that run pi against it.
func (p *Pi) serve(script []completions.Call, args ...string) []string {
	p.m.t.Helper()
	server := completions.Serve(script...)
	p.m.t.Cleanup(server.Close)
	p.m.Write(cmp.Or(p.m.Env["PI_CODING_AGENT_DIR"], "~/.pi/agent")+"/models.json", fmt.Sprintf(
		`{"providers": {"mock": {"baseUrl": "%s/v1", "api": "openai-completions", "apiKey": "made-up", "models": [{"id": "scripted"}]}}}`, server.URL))
	return slices.Concat([]string{
		"PI_OFFLINE=1", "PI_SKIP_VERSION_CHECK=1", "PI_TELEMETRY=0", p.m.Program("pi"), "--model", "mock/scripted",
	}, p.Args, args)
}

// Run has the model make the calls in one headless session, which has no dialog.
func (p *Pi) Run(script ...completions.Call) Played {
	p.m.t.Helper()
	out := p.m.Run("env", p.serve(script, "--mode", "json", "-p", "Follow the script.")...).OK()
	return p.played(script, out.Stdout, out.Stderr)
}

// Converse has the model make the calls in rpc mode. It gives answer the text of
// each dialog, and sends back the fields of the command that answer returns.
func (p *Pi) Converse(answer func(question string) map[string]any, script ...completions.Call) Played {
	p.m.t.Helper()
	var events, stderr strings.Builder
	cmd := p.m.Command("env", p.serve(script, "--mode", "rpc")...)
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	p.m.must(err)
	stdout, err := cmd.StdoutPipe()
	p.m.must(err)
	p.m.must(cmd.Start())
	fmt.Fprintln(stdin, `{"type": "prompt", "message": "Follow the script."}`)
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		events.WriteString(line)
		switch event := gjson.Parse(line); {
		case event.Get("type").Str == "agent_settled":
			p.m.must(stdin.Close())
		case event.Get("method").Str == "select":
			reply := answer(event.Get("title").Str)
			reply["type"], reply["id"] = cmp.Or[any](reply["type"], "extension_ui_response"), event.Get("id").Str
			fmt.Fprintln(stdin, p.m.JSON(reply))
		}
	}
	p.m.must(cmd.Wait())
	return p.played(script, events.String(), stderr.String())
}

// Interactive has the model make the calls in a terminal.
func (p *Pi) Interactive(script ...completions.Call) *Terminal {
	p.m.t.Helper()
	return p.m.Terminal("env", p.serve(script, "Follow the script.")...)
}

// played reads pi's stream of events.
func (p *Pi) played(script []completions.Call, events, stderr string) Played {
	p.m.t.Helper()
	played := Played{Results: map[string]StepResult{}}
	for line := range strings.Lines(events) {
		switch event := gjson.Parse(line); event.Get("type").Str {
		case "session":
			played.Session = event.Get("id").Str
		case "tool_execution_end":
			result := StepResult{Failed: event.Get("isError").Bool()}
			for _, text := range event.Get("result.content.#.text").Array() {
				result.Text += text.Str
			}
			played.Results[event.Get("toolCallId").Str] = result
		}
	}
	for _, call := range script {
		if _, ok := played.Results[call.ID]; !ok {
			p.m.t.Fatalf("the session ended before call %s had a result:\n%s\n%s", call.ID, clip(events), clip(stderr))
		}
	}
	return played
}
