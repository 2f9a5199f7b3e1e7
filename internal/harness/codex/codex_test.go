package codex

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/harness/jsonedit"
)

var update = flag.Bool("update", false, "rewrite examples/harness-adapters/codex")

var exampleSite = harness.Site{UserHome: "/home/dev", Home: "/home/dev/.policyd", Hook: "/usr/local/bin/policyd-hook"}

func put(t *testing.T, path string, text []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func installed(t *testing.T) *adapter {
	a := &adapter{site: exampleSite, managed: t.TempDir()}
	a.site.UserHome = t.TempDir()
	put(t, a.site.UserHome+"/.codex/"+rulesFile, wrapperRule(a.site))
	return a
}

func shellEvent(t *testing.T, a *adapter, command, transcript string) harness.Event {
	t.Helper()
	data, _ := json.Marshal(payload{
		Event: preToolUse, Session: "s", Call: "c", Cwd: "/chosen", Transcript: transcript, Tool: shellTool, Input: table{"command": command},
	})
	ev, err := a.Parse(data, harness.Caller{})
	if err != nil {
		t.Fatal(err)
	}
	return ev
}

func TestExamplesAreWhatInstallWrites(t *testing.T) {
	admin := exampleSite
	admin.Managed = true
	hooks, _ := withHooks(nil, exampleSite)
	adminHooks, _ := withHooks(nil, admin)
	requirements, _ := withPins(nil)
	for name, want := range map[string][]byte{
		hooksFile: hooks, rulesFile: wrapperRule(exampleSite),
		"managed/" + hooksFile: adminHooks, "managed/" + rulesFile: wrapperRule(admin), "managed/" + requirementsFile: requirements,
	} {
		path := "../../../examples/harness-adapters/codex/" + name
		if *update {
			put(t, path, want)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != string(want) {
			t.Errorf("%s is stale (%v); run this test with -update", path, err)
		}
	}
}

func TestOnlyAnAllowedCallRunsAndOnlyOnce(t *testing.T) {
	from := harness.Caller{Cwd: "/p", Env: map[string]string{"CODEX_SESSION_ID": "s", "CODEX_TOOL_CALL_ID": "c"}}
	for verdict, want := range map[action.Verdict]string{action.Allow: "allow", action.Ask: "deny", action.Deny: "deny", "": "deny"} {
		a := installed(t)
		ev := shellEvent(t, a, "ls", "")
		if _, err := a.Script("ls", from); err == nil {
			t.Error("a call ran before its verdict")
		}
		out := gjson.Get(a.Reply(ev, action.Decision{Result: action.Result{Verdict: verdict}, Vouched: true}).Stdout, "hookSpecificOutput")
		if out.Get("permissionDecision").Str != want || out.Get("updatedInput.command").Str+out.Get("permissionDecisionReason").Str == "" {
			t.Errorf("%q gave %s", verdict, out)
		}
		if _, err := a.Script("ls", from); (err == nil) != (verdict == action.Allow) {
			t.Errorf("after %q the wrapper got %v", verdict, err)
		}
		if _, err := a.Script("ls", from); err == nil {
			t.Error("a call ran twice")
		}
	}
}

func TestWorkspaceAndModeComeFromTheRecord(t *testing.T) {
	a := installed(t)
	if got := shellEvent(t, a, "ls", "").Origin; got != "/" {
		t.Errorf("with no record the origin is %q", got)
	}
	const meta = `{"type":"session_meta","payload":{"cwd":"/project"}}` + "\n"
	path := put(t, t.TempDir()+"/rollout", []byte(meta))
	if got, limits := shellEvent(t, a, "ls", path).Origin, a.rollouts.read(path).sandbox; got != "/project" || limits == nil || limits.Writable != nil {
		t.Errorf("a record with no mode gave %q and %+v", got, limits)
	}
	put(t, path, []byte(meta+`{"type":"turn_context","payload":{"permission_profile":{"type":"disabled"}}}`+"\n"))
	if limits := a.rollouts.read(path).sandbox; limits != nil {
		t.Errorf("a later turn with full access gave %+v", limits)
	}
}

func TestOwnRules(t *testing.T) {
	const rules = "\ufeff# mine\r\nTOOLS = ['rm', \"shred\"]\r\nprefix_rule(\r\n  pattern = [TOOLS], # why\r\n  decision = 'forbidden',\r\n)\r\n" +
		`prefix_rule(pattern=["git", "push"], decision="prompt", match=[["git", "push"], "git push x"])` + "\nprefix_rule(pattern=['git'])"
	a := installed(t)
	config, project := a.site.UserHome+"/.codex", t.TempDir()
	put(t, config+"/rules/a.rules", []byte(rules))
	put(t, project+"/.codex/rules/a.rules", []byte(`prefix_rule(pattern=["ls"])`))
	put(t, a.managed+"/"+requirementsFile, []byte("[[rules.prefix_rules]]\npattern = [{token = 'dd'}]\ndecision = \"forbidden\"\n"))
	for command, want := range map[string]string{
		"ls": "", "git log": "exempt", "git log >x": "", "git log; ls": "", "git $x": "", "X=1 git log": "", "git 'pu'sh": "ask", "dd": "deny",
		"git push; /bin/rm x": "deny", `echo "$(shred x)"`: "deny", "bash -lc 'ls | rm x'": "deny", `r\m x`: "deny", "echo rm": "",
		"ls\nrm x\n)": "deny", strings.Repeat("$(", 1<<19): "",
	} {
		got := ""
		if objection, exempt := a.ownVerdict(splitLine(command), config, project); objection != nil {
			got = string(objection.Verdict)
		} else if exempt {
			got = "exempt"
		}
		if got != want {
			t.Errorf("%.80s: got %q, want %q", command, got, want)
		}
	}
	put(t, config+"/rules/b.rules", []byte("\nfor x in ['a']:\n  prefix_rule(pattern=[x])"))
	if ev := shellEvent(t, a, "ls", ""); ev.Objection == nil || !strings.Contains(ev.Objection.Reason, "b.rules (line 2") {
		t.Errorf("computed rules gave %+v", ev.Objection)
	}
}

func TestQuotingKeepsTheCommand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := []string{"w", rapid.StringOf(rapid.RuneFrom([]rune("a '\"\\$`\n;*{é"))).Draw(t, "command")}
		if l := splitLine(shellWords(words)); !l.plain || !slices.Equal(l.commands[0], words) {
			t.Fatalf("%q came back as %+v", words, l)
		}
	})
}

func TestSettingsAreRestored(t *testing.T) {
	for _, text := range []string{"", "a = 1.5", "\ufeff# c\r\n[features] # f\r\nx = true\r\n", "features.hooks = true\n[x]\ns = '''\n[features]\n'''\n"} {
		pinned, err := withPins([]byte(text))
		again, _ := withPins(pinned)
		if err != nil || string(again) != string(pinned) || string(withoutPins(pinned)) != text || !strings.Contains(string(pinned), "unified_exec_tty") {
			t.Errorf("%q became %q (%v)", text, pinned, err)
		}
	}
	for _, text := range []string{"a = \n[b", "[features]\nhooks = false\n", "features = {}"} {
		if pinned, err := withPins([]byte(text)); err == nil {
			t.Errorf("%q became %q", text, pinned)
		}
	}
	const mine = "{\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}\n\t\t]\n\t}\n}\n"
	hooks, _ := withHooks([]byte(mine), exampleSite)
	if rest, _ := withoutHooks(hooks); string(rest) != mine || ours(jsonedit.Doc(hooks), preToolUse)[0][2] != "1" {
		t.Errorf("%s went back to %s", hooks, rest)
	}
	for _, text := range []string{"{,}", "[]", "null", `{"hooks": []}`} {
		if _, err := withHooks([]byte(text), exampleSite); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("[features]\nx = [{a = 'b'}]\n")
	f.Add(`X = ["a"]` + "\nprefix_rule(pattern=[X], justification='''x''')")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = starlarkRules([]byte(text))
		_, _ = requiredRules([]byte(text))
		if pinned, err := withPins([]byte(text)); err == nil && !strings.Contains(string(pinned), "allow_managed_hooks_only") && !strings.Contains(text, `\`) {
			t.Fatalf("%q became %q", text, pinned)
		}
	})
}
