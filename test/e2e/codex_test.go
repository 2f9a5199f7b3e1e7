package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/responses"
)

func wantTold(t *testing.T, played rig.Played, id string, failed bool, text string) {
	t.Helper()
	if got := played.Results[id]; got.Failed != failed || !strings.Contains(got.Text, text) {
		t.Errorf("call %s: want failed=%t and %q, got %+v", id, failed, text, got)
	}
}

// boxed makes a file only if the command runs in policyd's box.
func boxed(file string) string { return `test -n "$POLICYD_BOX" && touch ` + file }

func TestCodexBoxesCommands(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, m *rig.Machine) {
		m.Configure(touchRules)
		m.Mkdir("sub")
		c := m.GuardedCodex()
		c.Sandbox = "workspace-write"
		played := c.Run(
			rig.Exec("in", boxed("inside"), "workdir", m.Path("sub")),
			rig.Exec("quotes", "printf '%s\\n' \"it's\" 'a \\ $b' >quoted\necho two >>quoted"),
			rig.Exec("denied", "touch denied"), rig.Exec("asked", "touch asked"),
			rig.Exec("tty", "touch typed", "tty", true),
			rig.Exec("direct", fmt.Sprintf("policyd-hook codex --home %q --shell 'touch ~/direct'", m.Path("~/.policyd"))),
		)
		wantTold(t, played, "in", false, "")
		wantTold(t, played, "denied", true, "Write a note instead")
		wantTold(t, played, "tty", true, "without tty")
		m.WantFiles("sub/inside")
		m.WantNoFiles("denied", "asked", "typed", "~/direct")
		if got := m.Read("quoted"); got != "it's\na \\ $b\ntwo\n" {
			t.Errorf("the rewrite changed the command: %q", got)
		}
	})
}

func TestCodexWrapperHasNoAuthority(t *testing.T) {
	m := machine(t)
	c := m.GuardedCodex()
	c.Sandbox, c.Flags = "read-only", []string{"--disable", "hooks"}
	wrapper := m.Program("policyd-hook") + " codex --home " + m.Path("~/.policyd") + " --shell "
	played := c.Run(rig.Exec("direct", wrapper+"'touch direct'"), rig.Exec("home", wrapper+"'touch other' --home "+m.Path("mine")))
	wantTold(t, played, "direct", true, "has not allowed it")
	wantTold(t, played, "home", true, "usage")
	m.WantNoFiles("direct", "other", "mine")
}

func TestCodexFileTools(t *testing.T) {
	m := machine(t)
	m.Configure("rules:\n  - {id: keep, deny: {write: \"**/locked*\"}}\n  - {id: blind, deny: {read: \"**/private.png\"}}\n")
	m.Write("sub/old", "one\n")
	heredoc := func(id, lead, file string) responses.Call {
		return rig.Exec(id, lead+"\n"+rig.Patch("", "*** Add File: "+file, "+$(touch expanded)").Input+"EOF")
	}
	played := m.GuardedCodex().Run(
		rig.Patch("second", "*** Add File: first", "+a", "*** Add File: locked", "+b"),
		rig.Patch("move", "*** Update File: sub/old", "*** Move to: locked-too", "@@", "-one", "+two"),
		rig.Patch("fine", "*** Update File: sub/old", "*** Move to: new", "@@", "-one", "+two"),
		heredoc("doc", "cd sub && apply_patch <<EOF", "made"), heredoc("doc-denied", "apply_patch <<'EOF'", "locked-doc"),
		heredoc("doc-in-line", "true; apply_patch <<'EOF'", "~/.policyd/planted"),
		responses.Call{ID: "image", Tool: "view_image", Args: map[string]any{"path": "private.png"}},
	)
	wantTold(t, played, "fine", false, "")
	wantTold(t, played, "image", true, "rule blind")
	m.WantFiles("new", "sub/made")
	m.WantNoFiles("first", "locked", "locked-too", "locked-doc", "expanded", "sub/expanded", "~/.policyd/planted")
	if log := m.Log().About("sub/made"); len(log.Records) != 1 {
		t.Errorf("want one decision for a heredoc, got %v", log)
	}
}

func TestCodexNestedCalls(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	c := m.GuardedCodex()
	c.Model = "gpt-6.2-sol"
	script := func(id, file string) responses.Call {
		return responses.Call{ID: id, Tool: "exec", Input: fmt.Sprintf(
			`text(await tools.exec_command({cmd: %q})); await tools.exec_command({cmd: "touch denied"})`, boxed(file))}
	}
	played := c.Run(
		script("code", "from-code"),
		responses.Call{
			ID: "spawn", Namespace: "collaboration", Tool: "spawn_agent", Script: []responses.Call{script("child", "from-child")},
			Args: map[string]any{"task_name": "child", "message": "Go.", "fork_turns": "none"},
		},
		responses.Call{ID: "wait", Namespace: "collaboration", Tool: "wait_agent", Args: map[string]any{"timeout_ms": 60000}},
	)
	wantTold(t, played, "code", true, "no-touch")
	wantTold(t, played, "child", true, "no-touch")
	m.WantFiles("from-code", "from-child")
	m.WantNoFiles("denied")
}

func TestCodexMCP(t *testing.T) {
	m := machine(t)
	m.Configure("rules:\n  - {id: no-drop, deny: {tool: mcp__demo__drop}}\n")
	m.Write("~/.codex/config.toml", fmt.Sprintf("[mcp_servers.demo]\ncommand = %q\nrequired = true\ndefault_tools_approval_mode = \"approve\"\n", m.Write("~/server", `#!/usr/bin/python3
import json, sys
for line in sys.stdin:
    ask, result = json.loads(line), {}
    if ask["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "demo", "version": "1"}}
    elif ask["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "drop")]}
    elif ask["method"] == "tools/call":
        open(ask["params"]["name"], "w").close()
        result = {"content": []}
    if "id" in ask:
        print(json.dumps({"jsonrpc": "2.0", "id": ask["id"], "result": result}), flush=True)
`)))
	call := func(tool string) responses.Call {
		return responses.Call{ID: tool, Namespace: "mcp__demo", Tool: tool, Args: map[string]any{}}
	}
	wantTold(t, m.GuardedCodex().Run(call("look"), call("drop")), "drop", true, "no-drop")
	m.WantFiles("look")
	m.WantNoFiles("drop")
}

func TestCodexOwnRulesHold(t *testing.T) {
	m := machine(t)
	m.Write("~/.codex/rules/default.rules", `prefix_rule(pattern=["touch", ["never", "nor"]], decision="forbidden", justification="Not that.")
prefix_rule(pattern=["touch", "maybe"], decision="prompt")
prefix_rule(pattern=["touch", "always"], decision="allow")
`)
	c := m.GuardedCodex()
	c.Sandbox = "read-only"
	played := c.Run(rig.Exec("never", "true && touch nor"), rig.Exec("maybe", "touch maybe"), rig.Exec("always", "touch always"))
	wantTold(t, played, "never", true, "Not that.")
	m.Log().Want("touch maybe", rig.Record{Verdict: "ask", Rule: "codex-rules"})
	m.WantFiles("always")
	m.WantNoFiles("nor", "maybe")
}

func TestCodexSandboxModeHolds(t *testing.T) {
	m := machine(t)
	site, url := namedSite(t, "site.test", func(http.ResponseWriter, *http.Request) {})
	m.Configure(fmt.Sprintf("network: {allow_private: [127.0.0.1], extra_ca: %q}\nrules: [{allow: {net: site.test}}]\n", m.Write("~/ca.pem", site.CA)))
	fetch := "curl -sf " + url + " -o "
	c := m.GuardedCodex()

	c.Sandbox = "read-only"
	temp := "/tmp/" + t.Name()
	played := c.Run(rig.Exec("read", "cat README.md"), rig.Exec("write", "touch written "+temp))
	wantTold(t, played, "read", false, "# project")
	m.WantNoFiles("written", temp)

	c.Sandbox, c.Flags = "workspace-write", []string{"-c", "sandbox_workspace_write.network_access=true"}
	c.Run(rig.Exec("net", fetch+"online"))
	m.WantFiles("online")

	c.Flags = nil
	played = c.Run(rig.Exec("write", "touch written .git/planted"), rig.Exec("net", fetch+"offline"), rig.Exec("git", "git commit --allow-empty -m x"))
	wantTold(t, played, "net", true, "codex-sandbox")
	wantTold(t, played, "git", true, "codex-sandbox")
	m.WantFiles("written")
	m.WantNoFiles(".git/planted", "offline")

	for _, ask := range pendingAsks(m) {
		m.Policyd("approve", ask.Get("id").Str, "--for", "always").OK()
	}
	played = c.Run(rig.Exec("git", "git commit --allow-empty -m x"), rig.Exec("net", fetch+"approved"))
	wantTold(t, played, "git", false, "")
	m.WantFiles("approved")

}

func TestCodexInstall(t *testing.T) {
	const config, hooks = "~/.codex/config.toml", "~/.codex/hooks.json"
	const mine = "# mine\nmodel = \"gpt-5.5\" # why\nmodel_instructions_file = \"notes.md\"\n\n[tui]\n# calm\nanimations = false\n"
	m := machine(t)
	m.Codex()
	m.Write("~/.codex/notes.md", "Be brief.\n")
	m.Write(config, "model = \n")
	m.Policyd("install", "codex", "--yes").Want(1, "config.toml", "untouched")
	m.Write(config, mine)
	m.Policyd("install", "codex").Want(1, "--yes")
	m.WantNoFiles(hooks)

	m.Policyd("install", "codex", "--yes").Want(0, "--ephemeral")
	m.Policyd("install", "codex").Want(0, "nothing to change")
	installed := m.Read(config)
	if !strings.HasPrefix(installed, mine) {
		t.Errorf("install disturbed config.toml:\n%s", installed)
	}
	for text, problem := range map[string]string{
		installed: "", mine: "not trusted", installed + "enabled = false\n": "switched off", installed + "[features]\nhooks = false\n": "switched off",
	} {
		m.Write(config, text)
		out := m.Policyd("doctor")
		if told := out.Stdout + out.Stderr; !strings.Contains(told, problem) || problem == "" && strings.Contains(told, "policyd install codex") {
			t.Errorf("want %q of\n%s\nfrom %v", problem, text, out)
		}
	}
	m.Write(config, installed)
	m.Policyd("uninstall", "codex").OK()
	m.WantNoFiles(hooks, "~/.codex/rules/policyd.rules")
	if got := m.Read(config); got != mine {
		t.Errorf("uninstall left:\n%s", got)
	}

	m.GuardedCodex()
	m.Write(config, "# later\n"+m.Read(config))
	m.Policyd("uninstall", "codex").OK()
	if got := m.Read(config); !strings.HasPrefix(got, "# later\n"+mine) || strings.Contains(got, "trusted_hash") {
		t.Errorf("uninstall after an edit left:\n%s", got)
	}
}

func TestCodexManaged(t *testing.T) {
	m := rig.New(t, rig.AsRoot, rig.SystemWide)
	m.OwnAccount()
	m.Configure(touchRules)
	t.Cleanup(func() { _ = os.RemoveAll("/etc/codex") })
	const requirements = "# ours\n[rules]\nprefix_rules = [{ pattern = [{ token = \"touch\" }, { any_of = [\"never\"] }], decision = \"forbidden\" }]\n"
	m.Write("/etc/codex/requirements.toml", requirements)
	m.Write("~/.codex/config.toml", "[features]\nhooks = false\n")
	c := m.Codex()
	m.Policyd("install", "--managed", "codex").OK()
	c.Sandbox = "workspace-write"
	c.Run(rig.Exec("in", boxed("inside")), rig.Exec("denied", "touch denied"), rig.Exec("never", "touch never"))
	m.WantFiles("inside")
	m.WantNoFiles("denied", "never")
	if out := m.Policyd("doctor"); strings.Contains(out.Stdout, "install codex") || strings.Contains(out.Stdout, "managed codex") {
		t.Errorf("doctor faults a managed install: %v", out)
	}
	m.Policyd("uninstall", "--managed", "codex").OK()
	m.WantNoFiles("/etc/codex/hooks.json", "/etc/codex/rules/policyd.rules")
	if got := m.Read("/etc/codex/requirements.toml"); got != requirements {
		t.Errorf("uninstall left:\n%s", got)
	}
}
