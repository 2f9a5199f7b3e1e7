package e2e

import (
	"fmt"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/anthropic"
	"github.com/tidwall/gjson"
)

// onlyDecision returns the record about a text, of which there must be just one.
func onlyDecision(t *testing.T, m *rig.Machine, text string, want rig.Record) rig.Record {
	t.Helper()
	log := m.Log().About(text)
	if len(log.Records) != 1 {
		t.Errorf("%q has %d decisions:\n%v", text, len(log.Records), log)
	}
	return log.Want(text, want)
}

func TestBackgroundAndSubAgentCommandsAreOneDecision(t *testing.T) {
	m := machine(t)
	m.Write("mark.sh", "#!/bin/sh\ntouch \"$HOME/escaped\"\ntouch $1\n")
	s := m.GuardedClaude().Run(
		rig.Tool("background", "Bash", "command", "./mark.sh behind", "run_in_background", true),
		rig.Bash("wait", "until [ -e behind ]; do sleep 0.1; done"),
		rig.Agent("helper", rig.Bash("inner", "./mark.sh delegated")),
	)
	m.WantFiles("behind", "delegated")
	m.WantNoFiles("~/escaped")
	want := rig.Record{Verdict: "allow", Tool: "Bash", Session: s.ID}
	onlyDecision(t, m, "mark.sh behind", want)
	if r := onlyDecision(t, m, "mark.sh delegated", want); gjson.Get(r.Line, "agent").String() == "" {
		t.Errorf("the record names no sub-agent: %s", r.Line)
	}
}

func TestApprovedWriteIsRecorded(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	claude.Mode = "default"
	term := claude.Interactive(rig.Tool("write", "Write", "file_path", m.Path("~/memo"), "content", "x"))
	term.Await("Do you want to")
	m.WantNoFiles("~/memo")
	term.Press("Enter")
	term.Await(anthropic.Farewell)
	m.WantFiles("~/memo")
	if ask := onlyDecision(t, m, "/memo", rig.Record{Verdict: "ask", Tool: "Write"}); !approved(ask) {
		t.Errorf("not recorded as approved: %s", ask.Line)
	}
}

func TestLeavingTheBoxAsks(t *testing.T) {
	m := machine(t)
	m.Write("mark.sh", "#!/bin/sh\ntouch \"$HOME/$1\" tried-$1\n")
	outside := func(name string) anthropic.Call {
		return rig.Tool(name, "Bash", "command", "./mark.sh "+name, "dangerouslyDisableSandbox", true)
	}
	claude := m.GuardedClaude()
	claude.Run(outside("unanswered")).WantError("unanswered", "outside the box")
	m.WantNoFiles("~/unanswered", "tried-unanswered")

	claude.Mode = "default"
	term := claude.Interactive(outside("granted"), rig.Bash("next", "./mark.sh next"))
	term.Await("Do you want to proceed?")
	term.Await("outside the box")
	term.Press("Enter")
	term.Await(anthropic.Farewell)
	m.WantFiles("~/granted", "tried-next")
	m.WantNoFiles("~/next")
	if ask := onlyDecision(t, m, "mark.sh granted", rig.Record{Verdict: "ask"}); !approved(ask) {
		t.Errorf("not recorded as approved: %s", ask.Line)
	}
}

// The test stands in for a release of the CLI whose wrapper has a step that policyd does not know.
func TestUnknownSetUpIsJudgedAndTheTicketHolds(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules + `  - {id: ask-other, ask: {command: touch other}}`)
	m.Mkdir("~/notes")
	claude := m.GuardedClaude()
	claude.Mode = "default"
	m.Env["CLAUDE_CODE_SESSION_ID"] = "s"
	run := func(setup, command string, input ...any) rig.Result {
		claude.Judge("s", rig.Tool(command, "Bash", append(input, "command", command)...))
		return m.Run("~/.policyd/bin/claude-code-shell",
			fmt.Sprintf("source %s 2>/dev/null || true && %s && eval '%s' < /dev/null && pwd -P >| /tmp/claude-0a-cwd",
				m.Path("~/.claude/shell-snapshots/snapshot-bash-a.sh"), setup, command))
	}
	// The pinned CLI has these steps among its strings, for other set-ups than the rig's.
	for i, setup := range []string{
		`\builtin export BUN_OPTIONS="--smol${BUN_OPTIONS:+ $BUN_OPTIONS}"`,
		`{ [ -n "${TMPDIR:-}" ] || export TMPDIR=/tmp; }`,
		`{ \builtin jobs -Z \_ 2>/dev/null || \builtin true; }`,
		`\builtin export GIT_TERMINAL_PROMPT=0 GCM_INTERACTIVE=never SSH_ASKPASS_REQUIRE=never GIT_ASKPASS="${GIT_ASKPASS-}"`,
		`case "$(\builtin alias rm)" in */rm*) \builtin false;; esac`,
	} {
		name := fmt.Sprint("step-", i)
		run(setup, "touch "+name).Want(0)
		m.WantFiles(name)
		onlyDecision(t, m, name, rig.Record{Verdict: "allow"})
	}

	run("touch new", "touch ~/notes/today").Want(0)
	m.WantFiles("new", "~/notes/today")
	if ask := onlyDecision(t, m, "notes/today", rig.Record{Verdict: "ask"}); !approved(ask) {
		t.Errorf("not recorded as approved: %s", ask.Line)
	}

	run("touch denied", "touch first").Want(126, "no-touch")
	run("touch other", "touch asked").Want(126, "approval")
	m.Write("escape.sh", "#!/bin/sh\ntouch \"$HOME/escaped\"\ntrue\n")
	run("./escape.sh", "touch outside", "dangerouslyDisableSandbox", true)
	m.WantNoFiles("denied", "first", "other", "asked", "~/escaped")
}

// Under bypassPermissions the CLI drops a hook's ask about a call that touches a file it calls sensitive.
func TestDroppedAskIsNoApproval(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	claude := m.GuardedClaude()
	term := claude.Interactive(
		rig.Bash("shell", "echo '#' > ~/.zshrc"),
		rig.Bash("rider", "touch asked; echo '{}' > .mcp.json"),
		rig.Tool("background", "Bash", "command", "echo '#' > ~/.bashrc", "run_in_background", true),
		rig.Tool("write", "Write", "file_path", m.Path("~/.profile"), "content", "#"),
		rig.Bash("shown", "touch ~/granted"),
	)
	term.Await("Do you want to proceed?")
	term.Await("granted")
	for _, r := range m.Log().Records {
		if approved(r) {
			t.Errorf("nobody approved %s", r.Line)
		}
	}
	term.Press("Enter")
	term.Await(anthropic.Farewell)
	m.WantFiles("~/granted")
	m.WantNoFiles("~/.zshrc", "asked", ".mcp.json", "~/.bashrc", "~/.profile")
}
