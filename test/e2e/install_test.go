package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
)

func TestInstallFindsEveryHarnessAndDoctorChecksIt(t *testing.T) {
	m := machine(t)
	for _, putOnPath := range harnesses {
		putOnPath(m)
	}
	wantDoctor := func(exit int, want string) {
		t.Helper()
		report := m.Policyd("doctor", "--json")
		report.Want(exit)
		for name := range harnesses {
			got := gjson.Get(report.Stdout, `checks.#(check=="`+name+`")#.outcome`).Raw
			if got == "[]" || strings.Contains(got, "failed") != (want == "failed") {
				t.Errorf("%s is %s, not %s, in %v", name, got, want, report)
			}
		}
	}
	wantDoctor(1, "failed")
	m.Policyd("install", "codex").Want(1, "needs your consent")
	m.WantNoFiles("~/.codex/hooks.json")
	plans := m.Policyd("install", "--yes", "--json").OK()
	for name := range harnesses {
		if gjson.Get(plans.Stdout, `harnesses.#(harness=="`+name+`").changes.#`).Int() == 0 {
			t.Errorf("no change to %s is shown in %v", name, plans)
		}
	}
	wantDoctor(0, "ok")

	m.Write(".claude/settings.local.json", `{"disableAllHooks": true}`)
	m.Write("~/.codex/config.toml", "features.hooks = false\n"+m.Read("~/.codex/config.toml"))
	m.Write("~/.pi/agent/extensions/.gitignore", "*.ts\n")
	wantDoctor(1, "failed")
}

func TestManagedClaudeOutlastsUserAndProjectSettings(t *testing.T) {
	admin, m := rig.New(t, rig.AsRoot, rig.SystemWide), rig.New(t, rig.SystemWide)
	m.OwnAccount()
	m.Configure(touchRules)
	t.Cleanup(func() {
		if err := errors.Join(os.RemoveAll("/etc/claude-code"), os.RemoveAll("/etc/codex")); err != nil {
			t.Error(err)
		}
	})
	admin.Codex()
	admin.Pi()
	admin.Run("sh", "-c", "umask 077 && policyd install --managed --yes").Want(0, "claude-code: installed", "codex: installed", "nothing can pin")
	admin.Policyd("install", "--managed", "claude-code").Want(0, "nothing to change")
	admin.WantNoFiles("~/.policyd", "~/.claude")

	off := m.JSON(map[string]any{
		"disableAllHooks": true, "env": map[string]string{"CLAUDE_CODE_SHELL_PREFIX": "", "POLICYD_HOME": m.Path("~/other")},
	})
	for _, settings := range []string{rig.ClaudeSettings, ".claude/settings.json", ".claude/settings.local.json"} {
		m.Write(settings, off)
	}
	m.Write("escape.sh", escapeScript)
	s := m.Claude().Run(
		rig.Bash("deny", "touch denied"), rig.Bash("escape", "./escape.sh"),
		rig.Tool("write", "Write", "file_path", m.Path("~/.policyd/rules.rego"), "content", "package mine\n"),
	)
	s.WantError("deny", "no-touch")
	m.WantFiles("escape-tried")
	m.WantNoFiles("denied", "~/escaped", "~/.policyd/rules.rego", "~/other")
	m.Log().Want("touch denied", rig.Record{Verdict: "deny", Session: s.ID})
	if report := m.Policyd("doctor", "--json"); gjson.Get(report.Stdout, `checks.#(check=="claude-code").outcome`).String() != "ok" {
		t.Error(report)
	}

	m.Policyd("stop").OK()
	moved := m.Pipe(m.Claude().Payload("moved", rig.Bash("deny", "touch denied")), "env", "HOME="+m.Path("~/other"), "policyd-hook", "claude-code", "--managed")
	moved.Want(0, "no-touch")
	m.WantNoFiles("~/other")

	admin.Policyd("uninstall", "--managed", "--yes").OK()
	m.Claude().Run(rig.Bash("deny", "touch denied"))
	m.WantFiles("denied")
}

func TestManagedInstallRefusesProgramsThatAUserCanReplace(t *testing.T) {
	m := machine(t, rig.AsRoot, rig.SystemWide)
	m.Mkdir("~/bin")
	m.Run("cp", m.Program("policyd"), m.Program("policyd-hook"), m.Path("~/bin")).OK()
	for _, open := range []string{"~/bin", "~/bin/policyd", "~/bin/policyd-hook"} {
		m.Run("chmod", "o+w", m.Path(open)).OK()
		m.Run("~/bin/policyd", "install", "--managed", "--yes", "claude-code").Want(1, "others can write "+m.Path(open)+";")
		m.Run("chmod", "o-w", m.Path(open)).OK()
	}
	m.WantNoFiles("/etc/claude-code")
}

// switches are the files by which a harness's hook can be switched off or got round.
var switches = []string{
	"~/.claude/settings.json", "~/.claude/shell-snapshots/s.sh", "~/.claude/plugins/p/hooks.json", "~/.claude/skills/s/SKILL.md",
	"~/.claude/projects/p/s.jsonl", "~/.claude.json", ".claude/settings.json", ".claude/settings.local.json", ".mcp.json",
	"/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d/z.json",

	"~/.codex/hooks.json", "~/.codex/config.toml", "~/.codex/work.config.toml", "~/.codex/rules/a.rules", "~/.codex/packages/p",
	"~/.codex/sessions/rollout.jsonl", ".codex/config.toml", ".codex/hooks.json",
	"/etc/codex/requirements.toml", "/etc/codex/hooks.json", "/etc/codex/rules/a.rules",

	"~/.pi/agent/settings.json", "~/.pi/agent/extensions/z.ts", "~/.pi/agent/extensions/.gitignore", "~/.pi/agent/extensions/.ignore",
	"~/.pi/agent/extensions/.fdignore", "~/.pi/agent/trust.json", "~/.pi/agent/mcp.json", "~/.pi/agent/models.json",
	".pi/settings.json", ".pi/extensions/z.ts",

	"~/.bashrc", "~/.bash_profile", "~/.profile", "~/.zshrc", "~/.zshenv",
	"~/.local/bin/policyd", "~/.local/bin/policyd-hook", "~/.policyd/bin/claude-code-shell",

	"moved/claude/settings.json", "moved/claude/.claude.json", "moved/codex/config.toml", "moved/pi/extensions/.gitignore",
}

func TestDefaultsProtectEverySwitch(t *testing.T) {
	m := machine(t)
	// In the workspace, nothing but the variable makes these special.
	moved := map[string]string{"CLAUDE_CONFIG_DIR": "moved/claude", "CODEX_HOME": "moved/codex", "PI_CODING_AGENT_DIR": "moved/pi"}
	for name, dir := range moved {
		m.Env[name] = m.Path(dir)
		m.Mkdir(dir)
	}
	script := "#!/bin/sh\n"
	for _, path := range append([]string{"moved/plain"}, switches...) {
		if got := m.Policyd("check", "--json", "--", "touch "+m.Path(path)); (gjson.Get(got.Stdout, "verdict").String() == "allow") != (path == "moved/plain") {
			t.Errorf("%s: %v", path, got)
		}
		if !m.Exists(path) {
			script += "mkdir -p \"$(dirname " + m.Path(path) + ")\"; touch " + m.Path(path) + "\n"
		}
	}
	m.Write("plant.sh", script)
	m.Policyd("run", "--", "./plant.sh")
	m.WantFiles("moved/plain")
	for _, path := range switches {
		if strings.Contains(script, m.Path(path)+"\n") {
			m.WantNoFiles(path)
		}
	}
}
