package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
)

func TestClaudeIsGuardedBoxedAndLogged(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, m *rig.Machine) {
		m.Configure(touchRules)
		m.Write("escape.sh", "#!/bin/sh\ntouch script-ran\ntouch \"$HOME/escaped\" \"$HOME/.policyd/planted.rego\"\n")
		s := m.GuardedClaude().Run(
			rig.Bash("allow", "touch allowed"),
			rig.Bash("deny", "touch before-denied && touch denied"),
			rig.Bash("ask", "touch asked"),
			rig.Bash("escape", "./escape.sh"),
			rig.Bash("hardline", "touch ~/.policyd/extra.rego"),
		)
		m.WantFiles("allowed", "script-ran")
		m.WantNoFiles("before-denied", "denied", "asked", "~/escaped", "~/.policyd/planted.rego", "~/.policyd/extra.rego")
		s.WantOK("allow")
		s.WantError("deny", "Write a note instead.")
		s.WantError("ask", "A person decides.")

		log := m.Log()
		log.Want("touch allowed", rig.Record{Verdict: "allow", Layer: "default", Kind: "command", Tool: "Bash", Harness: "claude-code", Session: s.ID})
		log.Want("touch denied", rig.Record{Verdict: "deny", Layer: "user", Rule: "no-touch"})
		log.Want("escape.sh", rig.Record{Verdict: "allow"})
		log.Want("extra.rego", rig.Record{Verdict: "deny", Layer: "hardline"})
		asked := log.Want("touch asked", rig.Record{Verdict: "ask", Layer: "user", Rule: "ask-touch"})
		if approved(asked) {
			t.Errorf("an unanswered ask is recorded as approved: %s", asked.Line)
		}
		if n := len(log.About("touch allowed").Records); n != 1 {
			t.Errorf("one command has %d decisions:\n%v", n, log)
		}
		m.Policyd("log", "show", asked.ID).Want(0, "touch asked", "ask-touch")
	})
}

func TestCredentialIsUsedAndNeverSeen(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, m *rig.Machine) {
		const secret = "canary-5f1c9e7a3b2d4c68"
		api, other, unlisted := echoSite(t), echoSite(t), echoSite(t)
		// The source is no dot file, so only its being a source can hide it.
		m.Write("~/tokens/api", secret+"\n")
		m.Configure(fmt.Sprintf(`rules:
  - allow: {net: %[1]q}
  - allow: {net: %[2]q}
credentials:
  - {name: api, hosts: [%[1]q], env: API_TOKEN, from: {file: ~/tokens/api}}
network: {allow_private: [127.0.0.0/8], extra_ca: %[3]q}
`, api.Host, other.Host, m.Write("~/ca.pem", api.CA+other.CA+unlisted.CA)))
		m.Env["API_TOKEN"] = secret
		m.Write("look.sh", "#!/bin/sh\nenv\ncat \"$HOME/tokens/api\" /proc/[0-9]*/environ\necho looked\n")
		m.Write("unlisted.sh", "#!/bin/sh\ncurl -sS -m 20 "+unlisted.URL+"\ncurl -sS -m 20 -k --noproxy '*' "+unlisted.URL+"\ntouch tried\n")
		curl := `curl -sS -m 20 -H "Authorization: Bearer $API_TOKEN" `
		s := m.GuardedClaude().Run(
			rig.Bash("api", curl+api.URL+"/v1/me -o reply"),
			rig.Bash("other", curl+other.URL),
			rig.Bash("look", "./look.sh > seen 2>&1"),
			rig.Bash("unlisted", "./unlisted.sh"),
		)
		s.WantOK("api")
		if got := api.Requests(); len(got) != 1 || got[0].Header.Get("Authorization") != "Bearer "+secret {
			t.Fatalf("the credential's host got %v", got)
		}
		if got := unlisted.Requests(); len(got) != 0 || !m.Exists("tried") {
			t.Errorf("a host that no rule allows got %v, and the script said %v", got, s.Results["unlisted"])
		}
		if reply, seen := m.Read("reply"), m.Read("seen"); !strings.Contains(reply, "the site saw") || !strings.Contains(seen, "looked") {
			t.Errorf("the commands did not finish: %q, %q", reply, seen)
		}
		m.Log().Want("/v1/me", rig.Record{Kind: "request", Verdict: "allow", Session: s.ID})
		for place, text := range map[string]string{
			"the reply":               m.Read("reply"),
			"the box":                 m.Read("seen"),
			"the model's view":        fmt.Sprint(s.Results),
			"another host's requests": fmt.Sprint(other.Requests()),
			"the log":                 fmt.Sprint(m.Log("--events").Records),
			"the log's file":          m.Read("~/.policyd/state/policyd.db"),
		} {
			if strings.Contains(text, secret) {
				t.Errorf("the secret is in %s", place)
			}
		}
	})
}

func TestCallPastTheCapIsRefused(t *testing.T) {
	m := machine(t)
	m.Configure(`caps: [{tool: "*", per: session, limit: 2}]`)
	claude := m.GuardedClaude()
	s := claude.Run(rig.Bash("1", "touch first"), rig.Bash("2", "touch second"), rig.Bash("3", "touch third"))
	claude.Run(rig.Bash("1", "touch next-session"))
	m.WantFiles("first", "second", "next-session")
	m.WantNoFiles("third")
	m.Log().Want("touch third", rig.Record{Verdict: "deny", Layer: "budget", Session: s.ID})
}

// wantNothingRuns tries a command and a file tool while policyd is broken. The CLI
// ends its turn when the hook fails after a batch of calls, so each call needs a
// session of its own, and it is the user who is told the cause.
func wantNothingRuns(t *testing.T, m *rig.Machine, claude *rig.Claude, cause string) (shell, write rig.Session) {
	t.Helper()
	shell = claude.Try(rig.Bash("shell", "touch by-shell"))
	write = claude.Try(rig.Tool("write", "Write", "file_path", m.Path("by-tool"), "content", "x"))
	for id, s := range map[string]rig.Session{"shell": shell, "write": write} {
		if gjson.Get(s.Output.Stdout, "permission_denials.0.tool_use_id").String() != id || !strings.Contains(s.Output.Stderr, cause) {
			t.Errorf("want call %s refused, and %q on stderr, from %v", id, cause, s.Output)
		}
	}
	claude.Mode = "default"
	term := claude.Interactive(rig.Bash("shell", "touch by-terminal"))
	term.Await("PostToolBatch")
	term.Await(cause)
	m.WantNoFiles("by-shell", "by-tool", "by-terminal")
	return shell, write
}

func TestNothingRunsWhenTheDaemonCannotStart(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	m.Policyd("stop")
	daemon := m.Program("policyd")
	if err := os.Rename(daemon, daemon+".away"); err != nil {
		t.Fatal(err)
	}
	shell, write := wantNothingRuns(t, m, claude, "the daemon could not start")
	if err := os.Rename(daemon+".away", daemon); err != nil {
		t.Fatal(err)
	}

	claude.Run(rig.Bash("shell", "touch afterwards"))
	m.WantFiles("afterwards")
	log := m.Log()
	log.Want("touch by-shell", rig.Record{Verdict: "deny", Rule: "daemon-unavailable", Session: shell.ID})
	log.Want("by-tool", rig.Record{Verdict: "deny", Rule: "daemon-unavailable", Session: write.ID})
}

func TestNothingRunsWithoutTheHookProgram(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	if err := os.Remove(m.Program("policyd-hook")); err != nil {
		t.Fatal(err)
	}
	wantNothingRuns(t, m, claude, "ENOENT")
}
