package claudecode

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

func TestTools(t *testing.T) {
	m := newMachine(t)
	for _, c := range []struct{ tool, input, want string }{
		{"Bash", `{"command":"ls"}`, `command "ls" false []`},
		{"Bash", `{"command":"ls","dangerouslyDisableSandbox":true}`, `command "ls" true []`},
		{"Monitor", `{"command":"tail x"}`, `command "tail x" false []`},
		{"Monitor", `{"ws":{"url":"ws://a.test:81/w"}}`, `fetch "" false [reach GET a.test:81/w]`},
		{"PowerShell", `{"command":"dir"}`, `command "dir" true []`},
		{"NewShell", `{"script":"dir"}`, `command "dir" true []`},
		{"Workflow", `{"script":"return 1"}`, `tool "" false []`},
		{"Novel", `{}`, `tool "" false []`},
		{"mcp__a__b", `{"command":7}`, `mcp "" false []`},
		{"WebFetch", `{"url":"https://A.test/p?q"}`, `fetch "" false [reach GET a.test/p]`},
		{"Read", `{"file_path":" ~/.ssh/id "}`, `read "" false [read ~/.ssh/id]`},
		{"Write", `{"file_path":"link/../x"}`, `write "" false [write ~/project/x write ~/project/link/../x]`},
		{"Edit", `{"file_path":"/a"}`, `write "" false [write /a]`},
		{"MultiEdit", `{"file_path":"/a"}`, `write "" false [write /a]`},
		{"NotebookEdit", `{"notebook_path":"n"}`, `write "" false [write ~/project/n]`},
		{"Grep", `{"pattern":"/x/*"}`, `read "" false [read ~/project (recursive)]`},
		{"Glob", `{"pattern":"*.go","path":"sub"}`, `read "" false [read ~/project/sub]`},
		{"Glob", `{"pattern":"/srv/**/x"}`, `read "" false [read /srv]`},
	} {
		input, _ := decode([]byte(c.input))
		ev := m.call(c.tool, input)
		got := fmt.Sprintf("%s %q %v %v", ev.Action.Kind, ev.Action.Command, ev.Action.Outside, ev.Action.Effects)
		if got = strings.ReplaceAll(got, m.site.UserHome, "~"); got != c.want || !ev.CanAsk || ev.Origin != m.project || ev.Objection != nil {
			t.Errorf("%s %s: got %s, want %s (%+v)", c.tool, c.input, got, c.want, ev)
		}
	}
}

func TestEvents(t *testing.T) {
	m := newMachine(t)
	for name, want := range map[string]harness.EventType{
		preSkill: harness.Proposed, userPrompt: harness.Proposed, "PostToolUse": harness.CallRan,
		"PostToolUseFailure": harness.CallRan, "PostToolBatch": harness.BatchEnded, "SessionStart": harness.SessionStart,
		"SessionEnd": harness.SessionEnd, "ConfigChange": harness.SettingsChange, "Stop": harness.Ignored,
	} {
		ev := m.event(name, object{"tool_name": "Bash", "tool_input": object{"command": "ls"}, "tool_use_id": "c", "agent_id": "a"})
		if ev.Type != want || ev.CanAsk || ev.Action.Call != "c" || ev.Action.Agent != "a" || ev.Action.Session != "s1" {
			t.Errorf("%s: %+v", name, ev)
		}
	}
}

func TestBadPayloads(t *testing.T) {
	m := newMachine(t)
	const head = `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/p"`
	tool := func(name, input string) string {
		return head + `,"tool_name":"` + name + `","tool_input":` + input + `}`
	}
	for _, c := range [][2]string{
		{" \n", "empty"}, {"[]", "not an object"}, {"null", "no hook_event_name"},
		{`{"hook_event_name":"Novel"}`, `unknown event "Novel"`},
		{`{"hook_event_name":"Stop"}`, "session_id"},
		{`{"hook_event_name":"Stop","session_id":"s","cwd":"p"}`, "cwd"},
		{head + "}", "tool_name"}, {tool("Bash", "null"), "no tool_input"}, {tool("Bash", `"ls"`), "tool_input has the wrong type"},
		{tool("Bash", `{}`), "command"}, {tool("Novel", `{"command":["ls"]}`), "command"}, {tool("Monitor", `{"ws":1}`), "url"},
		{tool("Bash", `{"command":"ls","dangerouslyDisableSandbox":"yes"}`), "true or false"},
		{tool("Read", `{}`), "file_path"}, {tool("Grep", `{"path":1}`), "path"}, {tool("Read", `{"file_path":"a\u0000"}`), "file_path"},
		{tool("Bash", `{"command":"`+strings.Repeat("x", action.MaxCommandBytes+1)+`"}`), "1 MiB"},
		{tool("Novel", `{"a":`+strings.Repeat("[", 70)+strings.Repeat("]", 70)+`}`), "64 levels"},
		{strings.Repeat(" ", action.MaxPayloadBytes+1), "32 MiB"},
	} {
		_, err := m.Parse([]byte(c[0]), m.from)
		wantText(t, fmt.Sprint(err), c[1])
	}
	whole := tool("Bash", `{"command":"ls"}`)
	for n := 1; n < len(whole); n++ {
		_, err := m.Parse([]byte(whole[:n]), m.from)
		wantText(t, fmt.Sprint(err), "truncated")
	}
}

func TestReply(t *testing.T) {
	m := newMachine(t)
	bash := m.call("Bash", object{"command": "ls"})
	result := func(v action.Verdict) action.Result {
		return action.Result{Verdict: v, Layer: action.LayerUser, Rule: "r1", Reason: "Because"}
	}
	reply := func(ev harness.Event, d action.Decision, verdict string, texts ...string) string {
		t.Helper()
		var out object
		m.must(json.Unmarshal([]byte(m.Reply(ev, d).Stdout), &out))
		if got := at[object](out, "hookSpecificOutput"); got["permissionDecision"] != verdict || got["hookEventName"] != preToolUse {
			t.Errorf("got %v, want %s", got, verdict)
		}
		reason := at[string](out, "hookSpecificOutput", "permissionDecisionReason")
		wantText(t, reason, texts...)
		return reason
	}
	reply(bash, action.Decision{Result: result(action.Allow), Vouched: true}, "allow")
	reply(bash, action.Decision{Result: result(action.Deny)}, "deny", "rule r1, user layer", "Because.", harness.Advice)
	reply(bash, action.Decision{Result: action.Result{Verdict: action.Deny, Instead: "Stash"}}, "deny", "Instead: Stash.")
	reply(bash, action.Decision{}, "deny", "No decision")
	reply(bash, action.Decision{Result: result(action.Ask)}, "ask", "outside the box")
	widened := action.Decision{Result: result(action.Ask), Boxed: true, Widens: []action.Effect{{Type: action.Write, Path: "/a\nb"}}}
	got := reply(m.call("Bash", object{"command": "a\x1b[2K\r\u202eb"}), widened, "ask", `write /a\nb`, `a\x1b[2K\r\u202eb`)
	if strings.Contains(got, "outside") || strings.ContainsAny(got, "\x1b\r\u202e") {
		t.Errorf("reason %q", got)
	}
	bash.CanAsk = false
	reply(bash, widened, "deny", "needs a person's approval.")

	skill := m.event(preSkill, object{"tool_name": "Bash", "tool_input": object{"command": "ls"}})
	config := m.event("ConfigChange", object{})
	for i, r := range []harness.Reply{m.Reply(skill, widened), m.Reply(config, action.Decision{Result: result(action.Deny)})} {
		if r.Exit != exitBlock || !strings.Contains(r.Stderr, "r1") {
			t.Errorf("refusal %d: %+v", i, r)
		}
	}
	for i, r := range []harness.Reply{
		m.Reply(bash, action.Decision{Result: result(action.Allow)}), m.Reply(config, action.Decision{}),
		m.Reply(skill, action.Decision{Result: result(action.Allow), Vouched: true}),
	} {
		if r != (harness.Reply{}) {
			t.Errorf("silence %d: %+v", i, r)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	m := newMachine(b)
	m.install()
	for tool, input := range map[string]object{"Bash": {"command": "git status"}, "Read": {"file_path": "a"}, "Write": {"file_path": "a"}} {
		data := m.payload(preToolUse, object{"tool_name": tool, "tool_input": input})
		b.Run(tool, func(b *testing.B) {
			for b.Loop() {
				_, err := m.Parse(data, m.from)
				m.must(err)
			}
		})
	}
}
