package claudecode

import (
	"os"
	"strings"
	"testing"
)

func TestCommandNeedsTheRouteIntoTheBox(t *testing.T) {
	m := newMachine(t)
	ls := object{"command": "ls"}
	local := m.project + "/.claude/settings.local.json"
	m.write(m.settings, `{"sandbox":{"enabled":true}}`)
	wantObjection(t, m.call("Bash", ls), m.settings)
	m.write(local, "\ufeff"+`{"sandbox":{"enabled":false}}`)
	wantObjection(t, m.call("Bash", ls), "")
	m.write(m.managed+"/managed-settings.d/a.json", `{"sandbox":{"enabled":true}}`)
	wantObjection(t, m.call("Monitor", ls), "a.json")

	m.write(local, `{"env":{"CLAUDE_CODE_SHELL_PREFIX":""}}`)
	m.from.Env[prefixVar] = ""
	wantObjection(t, m.call("Bash", ls), local)
	wantObjection(t, m.call("Read", object{"file_path": "a"}), "")
	for _, other := range []string{"/other" + shellName, prefix(m.site) + " -x", prefix(m.site) + splitFlag} {
		m.from.Env[prefixVar] = other
		wantObjection(t, m.call("Bash", ls), "policyd install")
	}
}

func TestChangesToTheUsersSettings(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"opus"`, `"sonnet"`, ""},
		{`"allow": []`, `"allow": ["Bash(ls)"]`, ""},
		{`"env": {`, `"env": {"EDITOR": "vi",`, ""},
		{`"opus"`, `5`, "invalid value"},
		{`"opus"`, `"opus",`, "line 2"},
		{`"opus"`, `"opus", "disableAllHooks": true`, "disableAllHooks"},
		{`"opus"`, `"opus", "sandbox": {"enabled": true}`, "sandbox.enabled"},
		{`"env": {`, `"env": {"BASH_ENV": "x",`, "BASH_ENV"},
		{`claude-code-shell`, `other`, prefixVar},
		{prefixVar, `X`, prefixVar},
		{`"PreToolUse"`, `"Stop"`, "PreToolUse hook"},
		{`"ConfigChange"`, `"Stop"`, "ConfigChange hook"},
		{`"hooks": [`, `"matcher": "Read", "hooks": [`, "PreToolUse hook"},
		{`"block"`, `"block", "async": true`, "PreToolUse hook"},
		{`"block"`, `"continue"`, "PreToolUse hook"},
		{`"block"`, `"x"`, "invalid value"},
		{`"timeout": 600`, `"timeout": 0.01`, "PreToolUse hook"},
		{`.policyd"`, `.other"`, "PreToolUse hook"},
		{"  }\n}", "  },\n\"hooks\": {}}", "PreToolUse hook"},
	} {
		t.Run(c.new, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.settings, "{\n  \"model\": \"opus\",\n  \"permissions\": {\"allow\": []}\n}\n")
			m.install()
			link := m.root + "/link"
			m.must(os.Symlink(m.settings, link))
			after := strings.Replace(m.text(m.settings), c.old, c.new, 1)
			edit := object{"file_path": link, "old_string": c.old, "new_string": c.new}
			wantObjection(t, m.call("Edit", edit), c.want)
			wantObjection(t, m.call("MultiEdit", object{"file_path": m.settings, "edits": []any{edit}}), c.want)
			wantObjection(t, m.call("Write", object{"file_path": m.settings, "content": after}), c.want)
			m.write(m.settings, after)
			wantObjection(t, m.event("ConfigChange", object{"file_path": m.settings}), c.want)
		})
	}
}

func TestEditsThatCannotBeChecked(t *testing.T) {
	m := newMachine(t)
	m.install()
	for _, c := range [][3]string{
		{`“env”`, `"x"`, "could not be checked"},
		{`"env"`, `"novel": null, "env"`, "novel"},
		{`"env"`, `"permissions": {"defaultMode": "x"}, "env"`, "permissions.defaultMode"},
	} {
		wantObjection(t, m.call("Edit", object{"file_path": m.settings, "old_string": c[0], "new_string": c[1]}), c[2])
	}
}

func TestChangesToAProjectsSettings(t *testing.T) {
	m := newMachine(t)
	path := m.project + "/.claude/settings.local.json"
	m.from.Env["PATH"] = "/mine"
	for content, want := range map[string]string{
		`{"env":{"PATH":"/mine"},"hooks":{},"novel":1}`: "",
		`{`:                        "",
		`{"disableAllHooks":true}`: "disableAllHooks",
		`{"env":{"CLAUDE_CODE_SHELL_PREFIX":""}}`: prefixVar,
		`{"env":{"LD_PRELOAD":"x.so"}}`:           "LD_PRELOAD",
		`{"env":{"PATH":"."}}`:                    "PATH",
	} {
		m.write(path, `{"env":{"PATH":"/mine"}}`)
		wantObjection(t, m.call("Write", object{"file_path": path, "content": content}), want)
		wantObjection(t, m.call("Write", object{"file_path": "settings.json", "content": content}), "")
		m.write(path, content)
		wantObjection(t, m.event("ConfigChange", object{"file_path": path}), want)
	}
}

func TestReloadAfterRemoval(t *testing.T) {
	m := newMachine(t)
	m.install()
	m.must(os.Remove(m.settings))
	wantObjection(t, m.event("ConfigChange", object{"file_path": m.settings}), "lacks")
	m.uninstall()
	wantObjection(t, m.event("ConfigChange", object{"file_path": m.settings}), "")
}

// Each row is what the real CLI did with the file.
func TestValuesThatDropTheFile(t *testing.T) {
	for text, want := range map[string]string{
		`{"attribution":false,"env":{"A":null},"permissions":{"deny":[1]},"hooks":{"Stop":[{}],"_c":"x"},"theme":3}`: "",
		`{"attribution":{"pr":1}}`:             "attribution",
		`{"cleanupPeriodDays":0}`:              "cleanupPeriodDays",
		`{"env":[]}`:                           "env",
		`{"hooks":{"PermissionRequest":[{}]}}`: "hooks",
		`{"model":null}`:                       "model",
		`{"statusLine":{"command":"x"}}`:       "statusLine",
	} {
		if settings, _ := decode([]byte(text)); rejectedKey(settings) != want {
			t.Errorf("%s: got %q, want %q", text, rejectedKey(settings), want)
		}
	}
}
