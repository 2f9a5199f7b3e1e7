package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
)

// reloadTime is how soon a saved file is promised to be in force.
const reloadTime = time.Second

func denyTouch(name string) string {
	return fmt.Sprintf("rules: [{id: no-%s, deny: {command: touch %[1]s}}]\n", name)
}

func denyTouchInRego(name string) string {
	return fmt.Sprintf(`package policyd

deny contains {"id": "no-%s", "reason": "Not that."} if %[1]q in input.command.args
`, name)
}

// wantTouch runs "touch name" and checks whether it went ahead.
func wantTouch(t *testing.T, m *rig.Machine, name string, runs bool) {
	t.Helper()
	out := m.Policyd("run", "--", "touch", name)
	if ran := os.Remove(m.Path(name)) == nil; ran != runs || (out.Exit == 126) == runs {
		t.Errorf("want ran=%t, got ran=%t from %v", runs, ran, out)
	}
}

// It is not parallel: it writes the managed directory, and it is timed.
func TestPolicyReloads(t *testing.T) {
	m := rig.New(t)
	m.Configure(denyTouch("old"))
	wantTouch(t, m, "old", false)
	wantTouch(t, m, "user", true)
	pid := m.DaemonPID()

	// Neither the project's directory nor the managed one exists yet.
	m.Configure(denyTouch("user"))
	m.Write("~/.policyd/extra.rego", denyTouchInRego("rego"))
	m.Write(".policyd/config.yaml", denyTouch("project"))
	m.Manage("config.yaml", denyTouch("managed"))
	time.Sleep(reloadTime)
	for _, name := range []string{"user", "rego", "project", "managed"} {
		wantTouch(t, m, name, false)
	}
	wantTouch(t, m, "old", true)

	// A watch on a file would have been lost with the first rename.
	m.Configure(denyTouch("again"))
	for _, path := range []string{"~/.policyd/extra.rego", ".policyd"} {
		if err := os.RemoveAll(m.Path(path)); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(reloadTime)
	wantTouch(t, m, "again", false)
	wantTouch(t, m, "rego", true)
	wantTouch(t, m, "project", true)

	if m.DaemonPID() != pid {
		t.Error("the daemon restarted")
	}
	log := m.Log()
	log.Want("touch project", rig.Record{Verdict: "deny", Layer: "user", Rule: "no-project"})
	log.Want("touch managed", rig.Record{Verdict: "deny", Layer: "managed", Rule: "no-managed"})
}

func TestPrecedence(t *testing.T) {
	m := rig.New(t)
	m.Manage("config.yaml", `rules:
  - {id: m-deny, deny: {command: touch a}}
  - {id: m-ask, ask: {command: touch b}}
  - {id: m-ask-too, ask: {command: touch c}}
  - allow: {write: "~/.policyd/**"}
`)
	m.Configure(`rules:
  - allow: {command: touch a}
  - allow: {command: touch b}
  - {id: u-deny, deny: {command: touch c}}
  - allow: {write: "~/notes/**"}
`)
	m.Write(".policyd/config.yaml", `rules:
  - allow: {write: "~/other/**"}
  - {id: p-ask, ask: {command: touch d}}
`)
	for command, want := range map[string]string{
		"touch a":                 "deny managed",
		"touch b":                 "ask managed",
		"touch c":                 "deny user",
		"touch d":                 "ask user",
		"touch e":                 "allow default",
		"touch e && touch a":      "deny managed",
		"touch ~/other/x":         "ask default",
		"touch ~/.policyd/x.rego": "deny hardline",
	} {
		out := m.Policyd("check", "--json", command)
		if got := gjson.Get(out.Stdout, "verdict").String() + " " + gjson.Get(out.Stdout, "layer").String(); got != want {
			t.Errorf("want %s from %v", want, out)
		}
	}
	m.Mkdir("~/notes")
	m.Policyd("run", "--", "touch", m.Path("~/notes/x")).OK()
	m.WantFiles("~/notes/x")
}

func TestBrokenRevisionKeepsTheLastGoodOne(t *testing.T) {
	t.Parallel()
	for file, text := range map[string]struct{ good, broken string }{
		"config.yaml": {denyTouch("denied"), "version: 1\n\nrulez: []\n"},
		"mine.rego":   {denyTouchInRego("denied"), "package policyd\n\ndeny contains if if\n"},
	} {
		t.Run(file, func(t *testing.T) {
			m := machine(t)
			shown := func() bool { return strings.Contains(m.Policyd("status").Stdout, file+":3") }
			m.Write("~/.policyd/"+file, text.good)
			wantTouch(t, m, "denied", false)

			m.Write("~/.policyd/"+file, text.broken)
			for range 2 {
				m.DaemonPID()
				m.Await("status to show the file and line", shown)
				wantTouch(t, m, "denied", false)
				wantTouch(t, m, "allowed", true)
				m.Policyd("stop").OK()
			}

			m.DaemonPID()
			m.Write("~/.policyd/"+file, text.good)
			m.Await("status to clear", func() bool { return !shown() })
		})
	}
}

func TestNoGoodRevisionDeniesEverything(t *testing.T) {
	m := machine(t)
	m.Configure("version: 1\n\nrulez: []\n")
	m.Policyd("run", "--", "touch", "ran").Want(126, "config.yaml:3")
	m.WantNoFiles("ran")
}

func TestConfigAsWindowsSavesIt(t *testing.T) {
	m := machine(t)
	m.Configure("\ufeff" + strings.ReplaceAll(touchRules, "\n", "\r\n"))
	wantTouch(t, m, "denied", false)
	wantTouch(t, m, "allowed", true)
}
