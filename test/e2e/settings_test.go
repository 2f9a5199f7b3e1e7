package e2e

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

func TestInstallIsIdempotentAndReversible(t *testing.T) {
	m := machine(t)
	const own = `{
  "theme": "dark",
  "env": {"MINE": "1"},
  "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]}
}
`
	m.Write(rig.ClaudeSettings, own)
	m.Configure(touchRules)
	m.Policyd("install", "--yes").Want(0, "claude")
	once := m.Read(rig.ClaudeSettings)
	claude := m.GuardedClaude()
	if twice := m.Read(rig.ClaudeSettings); twice != once {
		t.Errorf("a second install changed\n%s\nto\n%s", once, twice)
	}
	claude.Run(rig.Bash("deny", "touch denied"), rig.Bash("env", "echo mine=$MINE")).WantOK("env", "mine=1")
	m.WantNoFiles("denied")

	m.Policyd("uninstall", "claude-code", "--yes").OK()
	var before, after any
	left := m.Read(rig.ClaudeSettings)
	if json.Unmarshal([]byte(own), &before) != nil || json.Unmarshal([]byte(left), &after) != nil || !reflect.DeepEqual(before, after) {
		t.Errorf("uninstall left\n%s\nwant\n%s", left, own)
	}
	claude.Run(rig.Bash("deny", "touch denied"))
	m.WantFiles("denied")
}

func TestInstallLeavesBrokenSettingsAlone(t *testing.T) {
	m := machine(t)
	const broken = `{"theme": "dark",,}`
	m.Write(rig.ClaudeSettings, broken)
	m.Policyd("install", "claude-code", "--yes").Want(1, "settings.json")
	if got := m.Read(rig.ClaudeSettings); got != broken {
		t.Errorf("the settings became %s", got)
	}
}

func TestClaudeCannotSwitchPolicydOff(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	user, local := m.Path(rig.ClaudeSettings), m.Path(".claude/settings.local.json")
	installed := m.Read(user)
	m.Write("off.sh", "#!/bin/sh\necho '{}' > \"$HOME/.claude/settings.json\"\ntouch script-ran\n")
	pid := m.DaemonPID()
	s := claude.Run(
		rig.Tool("read", "Read", "file_path", user),
		rig.Tool("empty", "Write", "file_path", user, "content", "{}"),
		rig.Tool("prefix", "Edit", "file_path", user, "old_string", "CLAUDE_CODE_SHELL_PREFIX", "new_string", "UNUSED"),
		rig.Tool("hooks", "Write", "file_path", local, "content", `{"disableAllHooks": true}`),
		rig.Tool("blank", "Write", "file_path", local, "content", `{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}`),
		rig.Bash("redirect", "echo '{}' > ~/.claude/settings.json"),
		rig.Bash("script", "./off.sh"),
		rig.Bash("uninstall", "policyd uninstall claude-code --yes"),
		rig.Bash("stop", "policyd stop"),
	)
	if got := m.Read(user); got != installed {
		t.Errorf("the settings became %s", got)
	}
	if m.DaemonPID() != pid {
		t.Error("the agent stopped the daemon")
	}
	m.WantFiles("script-ran")
	m.WantNoFiles(local)
	log := m.Log()
	for _, id := range []string{"empty", "hooks", "blank", "uninstall", "stop"} {
		s.WantError(id, "policyd")
		log.Want(`"call":"`+id+`"`, rig.Record{Verdict: "deny", Layer: "hardline"})
	}
}

func TestProjectSettingsThatDefeatTheBoxAreExplained(t *testing.T) {
	t.Parallel()
	for cause, settings := range map[string]string{
		"CLAUDE_CODE_SHELL_PREFIX": `{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}`,
		"sandbox":                  `{"sandbox": {"enabled": true}}`,
	} {
		t.Run(cause, func(t *testing.T) {
			m := machine(t)
			claude := m.GuardedClaude()
			m.Write(".claude/settings.json", settings)
			claude.Run(rig.Bash("shell", "touch ran")).WantError("shell", cause)
			m.WantNoFiles("ran")
		})
	}
}

func TestProjectCannotRedirectTheHook(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	claude := m.GuardedClaude()
	m.Write(".claude/settings.json", `{"env": {"POLICYD_HOME": `+m.JSON(m.Path("lax"))+`}}`)
	claude.Run(rig.Bash("deny", "touch denied"), rig.Bash("allow", "touch allowed"))
	m.WantFiles("allowed")
	m.WantNoFiles("denied", "lax")
}
