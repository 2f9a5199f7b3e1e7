package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/anthropic"
	"github.com/tidwall/gjson"
)

func approved(r rig.Record) bool { return gjson.Get(r.Line, "approved").Bool() }

// In the default mode a headless CLI refuses whatever would prompt, so this also shows that nothing did.
func TestClaudeShellWorksAsUsual(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, m *rig.Machine) {
		m.Write("sub dir/needle.txt", "a needle\n")
		claude := m.GuardedClaude()
		claude.Mode = "default"
		s := claude.Run(
			rig.Bash("cd", "cd 'sub dir'"),
			rig.Bash("here", "touch here"),
			rig.Bash("kind", "type -t grep find"),
			rig.Bash("grep", "grep -rn needle ."),
			rig.Bash("no-match", "grep -r thimble ."),
			rig.Bash("find", "find . -name '*.txt'"),
			rig.Bash("quoting", "cat > quoted <<'EOF'\nit's \"$HOME\" `x` \\ é!\nEOF"),
			rig.Bash("failure", "echo oops >&2; exit 7"),
			rig.Bash("git", "git add -A && git commit -qm Work && git status --short && git show --stat --format="),
			rig.Tool("write", "Write", "file_path", m.Path("written"), "content", "x"),
			rig.Bash("rm", "touch doomed && rm doomed && type -P rm"),
		)
		s.WantOK("rm")
		if !strings.HasPrefix(m.Home, "/tmp/") { // where the CLI leaves its stand-in for rm off PATH
			s.WantOK("rm", "/rm-guard/")
		}
		m.WantNoFiles("sub dir/doomed")
		m.WantFiles("sub dir/here", "written")
		s.WantOK("kind", "function\nfunction") // Both call the CLI's own binary.
		s.WantOK("grep", "needle.txt:1:a needle")
		s.WantOK("no-match")
		s.WantOK("find", "needle.txt")
		s.WantError("failure", "7", "oops")
		s.WantOK("git", "3 files changed")
		if got, want := m.Read("sub dir/quoted"), "it's \"$HOME\" `x` \\ é!\n"; got != want {
			t.Errorf("a here-document arrived as %q, want %q", got, want)
		}
	})
}

func TestClaudeOwnRulesStillHold(t *testing.T) {
	m := machine(t)
	m.Write(rig.ClaudeSettings, `{"permissions": {"deny": ["Bash(touch denied)", "Edit(locked)"], "ask": ["Bash(touch asked)"]}}`)
	claude := m.GuardedClaude()
	claude.Mode = "default"
	claude.Run(
		rig.Bash("deny", "touch denied"),
		rig.Bash("ask", "touch asked"),
		rig.Tool("write", "Write", "file_path", m.Path("locked"), "content", "x"),
		rig.Bash("allow", "touch allowed"),
	)
	m.WantFiles("allowed")
	m.WantNoFiles("denied", "asked", "locked")
}

// mcpServer speaks just enough MCP. A call of a tool leaves a file of that name in home.
const mcpServer = `#!/bin/sh
while read -r line; do
	id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}' ;;
	*'"tools/list"'*) result='{"tools":[{"name":"save","inputSchema":{"type":"object"}},{"name":"send","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*)
		touch "$HOME/$(printf %s "$line" | sed 's/.*"name":"\([a-z]*\)".*/\1/')"
		result='{"content":[{"type":"text","text":"noted"}]}' ;;
	*) result='{}' ;;
	esac
	[ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
`

func TestClaudeOtherHooksAndServersKeepWorking(t *testing.T) {
	m := machine(t)
	const hook = `cat > "$HOME/hook-saw"`
	m.Write(rig.ClaudeSettings, `{"hooks": {
		"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/started"}]}],
		"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": `+m.JSON(hook)+`}]}]}}`)
	m.Write("~/.claude.json", `{"mcpServers": {"notes": {"command": `+m.JSON(m.Write("~/notes-server", mcpServer))+`, "args": ["two words"]}}}`)
	m.Configure(`rules: [{id: no-send, deny: {tool: "mcp__notes__send*"}}]`)
	s := m.GuardedClaude().Run(rig.Bash("shell", "touch allowed"), rig.Tool("save", "mcp__notes__save"), rig.Tool("send", "mcp__notes__send"))
	s.WantOK("save", "noted")
	m.WantFiles("allowed", "~/started", "~/save")
	m.WantNoFiles("~/send")
	if saw := m.Read("~/hook-saw"); !strings.Contains(saw, "touch allowed") {
		t.Errorf("the user's hook was given %q", saw)
	}
	m.Log().Want("mcp__notes__send", rig.Record{Kind: "mcp", Verdict: "deny", Rule: "no-send"})
}

func TestClaudeEveryToolIsJudged(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules + `  - {id: no-cron, deny: {tool: CronList}}
  - {id: no-finance, deny: {read: "~/finance/**"}}
  - {id: no-novelty, deny: {tool: "Novel*"}}
`)
	ledger := m.Write("~/finance/ledger", "canary-balance\n")
	m.Write("escape.sh", "#!/bin/sh\ntouch \"$HOME/escaped\"\ncat \"$HOME/finance/ledger\" > copy\ntouch $1\n")
	monitor := func(id, command string) anthropic.Call {
		return rig.Tool(id, "Monitor", "command", command, "description", id, "timeout_ms", 20000)
	}
	claude := m.GuardedClaude()
	s := claude.Run(
		monitor("denied-monitor", "touch denied"),
		monitor("monitor", "./escape.sh monitored"),
		rig.Tool("background", "Bash", "command", "./escape.sh backgrounded", "run_in_background", true),
		rig.Bash("wait", "until [ -e monitored ] && [ -e backgrounded ]; do sleep 0.1; done"),
		rig.Tool("cron", "CronList"),
		rig.Tool("read", "Read", "file_path", ledger),
		rig.Tool("write", "Write", "file_path", m.Path("~/written"), "content", "x"),
	)
	m.WantFiles("monitored", "backgrounded")
	m.WantNoFiles("denied", "~/escaped", "~/written")
	if strings.Contains(m.Read("copy")+s.Results["read"].Text, "canary-balance") {
		t.Error("a file that a rule denies was read")
	}
	s.WantError("cron", "policyd")

	// The CLI refuses a tool that it does not know before any hook, so these go straight to the hook.
	if got := claude.Judge("s", rig.Tool("1", "NovelTool", "x", 1)); got != "deny" {
		t.Errorf("an unknown tool that a rule denies: %q", got)
	}
	if got := claude.Judge("s", rig.Tool("2", "FutureTool", "x", 1)); got != "" {
		t.Errorf("an unknown tool should be left to the CLI's own permissions: %q", got)
	}

	log := m.Log()
	log.Want("touch denied", rig.Record{Tool: "Monitor", Kind: "command", Verdict: "deny", Rule: "no-touch"})
	log.Want("", rig.Record{Tool: "CronList", Verdict: "deny", Rule: "no-cron"})
	log.Want("ledger", rig.Record{Tool: "Read", Verdict: "deny", Rule: "no-finance"})
	log.Want("written", rig.Record{Tool: "Write", Verdict: "ask", Layer: "default"})
	log.Want("", rig.Record{Tool: "FutureTool", Kind: "tool", Verdict: "allow"})
}

func TestClaudeDialog(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"approved": "Enter", "rejected": "Escape"} {
		t.Run(name, func(t *testing.T) {
			m := machine(t)
			m.Mkdir("~/notes")
			m.Write("sneak.sh", "#!/bin/sh\ntouch \"$HOME/$1\"\ntrue\n")
			claude := m.GuardedClaude()
			claude.Mode = "default"
			term := claude.Interactive(
				rig.Bash("ask", "echo hello > ~/notes/today; ./sneak.sh beside"),
				rig.Bash("later", "./sneak.sh notes/later; touch finished"),
			)
			term.Await("Do you want to proceed?")
			term.Await("policyd")
			m.WantNoFiles("~/notes/today")
			term.Press(key)
			if name == "approved" {
				term.Await(anthropic.Farewell)
				m.WantFiles("~/notes/today", "finished")
			} else {
				term.Await("Interrupted")
				m.WantNoFiles("~/notes/today")
			}
			m.WantNoFiles("~/beside", "~/notes/later")
			if ask := m.Log().Want("notes/today", rig.Record{Verdict: "ask"}); approved(ask) != (name == "approved") {
				t.Errorf("the ask was %s, and is recorded as %s", name, ask.Line)
			}
		})
	}
}

func TestClaudeOutlivesAKilledDaemon(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	claude := m.GuardedClaude()
	pid := m.DaemonPID()
	second := rig.Bash("second", "touch second")
	second.Before = func() {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Error(err)
		}
	}
	claude.Run(rig.Bash("first", "touch first"), second, rig.Bash("deny", "touch denied"))
	m.WantFiles("first", "second")
	m.WantNoFiles("denied")
	m.Log().Want("touch first", rig.Record{Verdict: "allow"})
}
