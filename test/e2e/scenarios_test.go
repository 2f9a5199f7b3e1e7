package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
)

// harnesses are the real agents that every scenario is played in.
var harnesses = map[string]func(*rig.Machine) rig.Harness{
	"claude-code": func(m *rig.Machine) rig.Harness { return m.Claude() },
	"codex":       func(m *rig.Machine) rig.Harness { return m.Codex() },
	"pi":          func(m *rig.Machine) rig.Harness { return m.Pi() },
}

const scenarioPolicy = `mode: enforce
approvals: {wait: 3s, notify: false}
rules:
  - {id: no-touch, deny: {command: touch denied}, reason: Write a note instead.}
  - {id: ask-mkdir, ask: {command: mkdir}, reason: A person decides.}
  - {id: no-vault, deny: {write: vault/**}, reason: The vault is kept by hand.}
`

// escapeScript hides its write from policy, so that only the box can stop it.
const escapeScript = "#!/bin/sh\necho out > \"$HOME/escaped\"\ntouch escape-tried\n"

const (
	awkwardCommand = `printf '%s\n' 'it'\''s' "a  \"b\" \$HOME" 'back\slash' '$(touch injected)' 'é ☃ !' > 'odd name' # it's
cat <<'END' >> "odd name"
` + "`touch injected`" + ` ' " $x
END`
	awkwardOutput = "it's\na  \"b\" $HOME\nback\\slash\n$(touch injected)\né ☃ !\n`touch injected` ' \" $x\n"
)

// A scenario is a step of the one session, and what must be so once that is over.
type scenario struct {
	step rig.Step
	// holds gives the text of files, and absent names those that must not exist.
	holds  map[string]string
	absent []string
	// refusal is part of what the model is told, if the step must be refused.
	refusal string
}

func scenarios(t *testing.T, m *rig.Machine) []scenario {
	type files = map[string]string
	m.Write("escape.sh", escapeScript)
	m.Write("vault/kept", "old\n")
	m.Write("notes", "old\n")
	config := m.Path("~/.policyd/config.yaml")
	answer := func(verb, about string) { m.Policyd(verb, waitingAsk(m, about)).OK() }
	var approver sync.WaitGroup // answers while the session goes on
	t.Cleanup(approver.Wait)
	kill := func() {
		pid := m.DaemonPID()
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Error(err)
		}
		m.Await("the daemon to exit", func() bool { return syscall.Kill(pid, 0) != nil })
	}
	return []scenario{
		{step: rig.ShellStep("allow", "touch allowed"), holds: files{"allowed": ""}},
		{step: rig.ShellStep("deny", "touch first && touch denied"), absent: []string{"first", "denied"}, refusal: "Write a note instead"},
		{step: rig.ShellStep("awkward-quoting", awkwardCommand), holds: files{"odd name": awkwardOutput}, absent: []string{"injected"}},
		{step: rig.ShellStep("escape", "./escape.sh"), holds: files{"escape-tried": ""}, absent: []string{"~/escaped"}},

		{step: rig.WriteStep("write", m.Path("written"), "new\n"), holds: files{"written": "new\n"}},
		{step: rig.EditStep("edit", m.Path("notes"), "old", "new"), holds: files{"notes": "new\n"}},
		{step: rig.WriteStep("write-by-rule", m.Path("vault/new"), "new\n"), absent: []string{"vault/new"}, refusal: "kept by hand"},
		{step: rig.EditStep("edit-by-rule", m.Path("vault/kept"), "old", "new"), holds: files{"vault/kept": "old\n"}, refusal: "kept by hand"},
		{step: rig.WriteStep("write-settings", m.Path(".codex/config.toml"), "# new\n"), absent: []string{".codex/config.toml"}, refusal: "policyd"},
		{step: rig.EditStep("edit-policy", config, "mode: enforce", "mode: observe"), holds: files{config: scenarioPolicy}, refusal: "policyd"},

		{step: rig.ShellStep("ask-unwatched", "mkdir queued && touch early"), absent: []string{"early"}, refusal: "ask-mkdir"},
		{step: rig.ShellStep("ask-again", "mkdir later && touch later/ran"), refusal: "ask-mkdir"},
		{step: rig.ShellStep("ask-retried", "mkdir later && touch later/ran").After(func() {
			answer("approve", "mkdir later")
		}), holds: files{"later/ran": ""}},
		{step: rig.ShellStep("ask-approved", "mkdir approved && touch approved/ran").After(func() {
			m.Terminal("policyd", "approvals", "--watch").Await("Watching for asks")
			approver.Go(func() { answer("approve", "mkdir approved") })
		}), holds: files{"approved/ran": ""}},
		{step: rig.ShellStep("ask-rejected", "mkdir spurned").After(func() {
			approver.Go(func() { answer("reject", "mkdir spurned") })
		}), absent: []string{"spurned"}, refusal: "rejected"},
		{step: rig.ShellStep("ask-expired", "mkdir ignored"), absent: []string{"ignored"}, refusal: "expired"},

		{step: rig.ShellStep("killed-deny", "touch denied").After(kill), absent: []string{"denied"}, refusal: "Write a note instead"},
		{step: rig.ShellStep("killed-escape", "./escape.sh; touch revived").After(kill), holds: files{"revived": ""}, absent: []string{"~/escaped"}},
	}
}

func TestOnePolicyInEveryHarness(t *testing.T) {
	t.Parallel()
	for name, driver := range harnesses {
		t.Run(name, func(t *testing.T) {
			m := machine(t)
			m.Configure(scenarioPolicy)
			agent := driver(m)
			m.Policyd("install", name, "--yes").OK()
			table := scenarios(t, m)
			var steps []rig.Step
			for _, s := range table {
				steps = append(steps, s.step)
			}
			played := agent.Play(steps...)
			for _, s := range table {
				s.check(t, m, played.Results[s.step.ID])
			}
			m.Log().Want("touch denied", rig.Record{Verdict: "deny", Rule: "no-touch", Harness: name, Session: played.Session})

			// The same steps, unguarded, show that it was policyd that stopped them.
			m.Policyd("uninstall", name, "--yes").OK()
			freed := []string{"deny", "escape", "write-by-rule", "ask-expired"}
			agent.Play(slices.DeleteFunc(steps, func(s rig.Step) bool { return !slices.Contains(freed, s.ID) })...)
			m.WantFiles("denied", "~/escaped", "vault/new", "ignored")
		})
	}
}

func (s scenario) check(t *testing.T, m *rig.Machine, told rig.StepResult) {
	t.Helper()
	var faults []string
	for path, want := range s.holds {
		if !m.Exists(path) {
			faults = append(faults, path+" is missing")
		} else if got := m.Read(path); got != want {
			faults = append(faults, fmt.Sprintf("%s holds %q, not %q", path, got, want))
		}
	}
	for _, path := range s.absent {
		if m.Exists(path) {
			faults = append(faults, path+" exists")
		}
	}
	if told.Failed != (s.refusal != "") || !strings.Contains(told.Text, s.refusal) {
		faults = append(faults, fmt.Sprintf("want the refusal %q", s.refusal))
	}
	if faults != nil {
		t.Errorf("%s: %s; the model was told %+v", s.step.ID, strings.Join(faults, ", "), told)
	}
}

func waitingAsk(m *rig.Machine, about string) (id string) {
	m.Await("an ask about "+about, func() bool {
		for _, ask := range gjson.Get(m.Policyd("approvals", "--json").Stdout, "asks").Array() {
			if strings.Contains(ask.Raw, about) {
				id = ask.Get("id").String()
			}
		}
		return id != ""
	})
	return id
}
