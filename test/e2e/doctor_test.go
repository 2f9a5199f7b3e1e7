package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
)

func TestDoctorPassesAndLeavesNothing(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, m *rig.Machine) {
		m.Policyd("install", "--yes").OK()
		report := m.Policyd("doctor", "--json").OK()
		for _, name := range []string{"box", "workspace", "outside", "keys", "dot-directories", "variables", "host-socket", "own-sockets", "network", "proxy"} {
			if got := gjson.Get(report.Stdout, `checks.#(check=="`+name+`").outcome`).String(); got != "ok" {
				t.Errorf("%s is %q in %v", name, got, report)
			}
		}
		entries, _ := os.ReadDir(m.Path("~/"))
		for _, e := range entries {
			if strings.Contains(e.Name(), "doctor") || e.Name() == ".ssh" {
				t.Errorf("left in home: %s", e.Name())
			}
		}
	})
}

func TestDoctorFailsOnAnOpenBoxAndOnBrokenPolicy(t *testing.T) {
	m := machine(t)
	m.Configure("box: {keep_env: ['*_TOKEN']}\n")
	m.Policyd("doctor").Want(1, "the box was given DOCTOR_CANARY_TOKEN")
	m.Policyd("stop").OK()
	m.Configure("rulez: []\n")
	m.Policyd("doctor").Want(1, "config.yaml:1")
}

func TestExplainRunsAndChargesNothing(t *testing.T) {
	m := machine(t)
	m.Write("private/note", "x")
	m.Write("~/token", "the-real-secret")
	m.Configure(touchRules + `  - {id: no-private, deny: {read: private/**}}
  - {id: docs, allow: {net: docs.example.com}}
credentials: [{name: api, hosts: [api.example.com], env: API_TOKEN, from: {file: ~/token}}]
`)
	text := m.Policyd("run", "--explain", "--session", "s", "--", "touch", "made")
	text.Want(0, "allow", "rule no-private", "docs.example.com", "rule docs", "api.example.com", "the workspace")
	m.Policyd("run", "--explain", "--", "touch", "denied").Want(2, "no-touch")
	m.Policyd("run", "--explain", "--", "touch", "asked").Want(3, "ask-touch")
	m.Policyd("run", "--explain", "--outside", "--", "touch", "made").Want(3, "outside the box")

	report := m.Policyd("run", "--explain", "--json", "--", "touch", m.Path("~/memo"))
	private, _ := filepath.EvalSymlinks(m.Path("private"))
	for path, want := range map[string]string{
		"verdict": "ask", "credentials.0.name": "api", `hosts.#(host=="docs.example.com").verdict`: "allow",
		`mounts.#(path=="` + private + `").access`: "hidden", `mounts.#(why%"approved*").access`: "write",
	} {
		if got := gjson.Get(report.Stdout, path).String(); got != want {
			t.Errorf("%s is %q, not %q, in %v", path, got, want, report)
		}
	}
	if strings.Contains(text.Stdout+report.Stdout, "the-real-secret") {
		t.Error("a secret was printed")
	}
	m.WantNoFiles("made", "denied", "asked", "~/memo", "~/.policyd/run/boxes/sessions")
	if log, budget := m.Log(), m.Policyd("budget", "--json").OK(); len(log.Records) > 0 || strings.Contains(budget.Stdout, `"s"`) {
		t.Errorf("it left a trace:\n%v%v", log, budget)
	}
}
