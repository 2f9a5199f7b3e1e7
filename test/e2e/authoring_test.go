package e2e

import (
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/test/rig"
)

func TestAuthoringFromTheStarter(t *testing.T) {
	m := machine(t)
	const ordinary = `{"command":"make test"}` + "\n" + `{"tool":"Read","path":".env"}` + "\n" + `{"command":"touch ~/a"}`
	before := m.Pipe(ordinary, "policyd", "check", "--batch").OK().Stdout
	m.Policyd("policy", "test").Want(1, "no test")
	m.Policyd("policy", "lnit").Want(1, "lnit")
	for _, dir := range [][]string{nil, {".policyd"}} {
		for _, verb := range []string{"init", "lint", "test"} {
			if out := m.Policyd(append([]string{"policy", verb, "--json"}, dir...)...).OK(); !gjson.Valid(out.Stdout) {
				t.Error(out)
			}
		}
	}
	if after := m.Pipe(ordinary, "policyd", "check", "--batch").Stdout; after != before {
		t.Errorf("the starter changed\n%s to\n%s", before, after)
	}

	const mine = "ask: queue\ncaps: [{per: session, limit: 9}]\nrules:\n- {id: idle, ask: {command: a}, except: {command: a}}\n"
	m.Configure(mine)
	m.Policyd("policy", "init").Want(1, "nothing was written")
	if m.Read("~/.policyd/config.yaml") != mine {
		t.Error("init overwrote the config")
	}
	m.Policyd("policy", "lint").Want(1, "config.yaml:4", "never fire")
	m.Policyd("policy", "lint", ".").OK()
	m.Policyd("policy", "test").Want(1, "policy_test.yaml:3", "2 failed")
	m.Policyd("policy", "list").Want(0, "delete-root", "startup-files", "idle", "config.yaml:4", "9 calls", "config.yaml:2", "queue", "config.yaml:1", "not trusted")
}

func TestAuthoringShowsTheInputThatRegoSaw(t *testing.T) {
	m := machine(t)
	m.Configure("rules: [{allow: {command: uptime, outside: true}}]")
	m.Write("~/.policyd/echo.rego", "package policyd\ndeny contains json.marshal(input)")
	for _, args := range [][]string{{"nice sort -o b a"}, {"uptime"}, {"--tool", "Read", "my notes.txt"}} {
		out := m.Policyd(append([]string{"check", "--json", "--input"}, args...)...)
		if saw := gjson.Get(out.Stdout, "reason").String(); saw == "" || saw != gjson.Get(out.Stdout, "inputs.0").Raw {
			t.Error(out)
		}
	}
	m.Policyd("check", "--input", "uptime").Want(2, `"outside": true`, "echo.rego:2")
}

// It is not parallel: it writes the managed directory, and it is timed.
func TestAuthoringTrust(t *testing.T) {
	m := rig.New(t)
	const policy = "mode: observe\nrules: [{id: notes, allow: {write: '~/notes/**'}}]\n"
	m.Mkdir("~/notes")
	m.Write(".policyd/config.yaml", policy)
	want := func(runs bool, standing string) {
		t.Helper()
		wantTouch(t, m, m.Path("~/notes/a"), runs)
		m.Policyd("status").Want(0, "this project is "+standing)
		m.Policyd("policy", "list").Want(0, "("+standing+")", "mode is ignored")
	}
	want(false, "not trusted")
	for _, edit := range []string{policy + "# more\n", policy + "rulez: []\n"} {
		m.Policyd("policy", "trust").Want(0, "notes", "config.yaml:2")
		want(true, "trusted")
		m.Write(".policyd/config.yaml", edit)
		time.Sleep(reloadTime)
		want(false, "edited since it was trusted")
	}
	m.Policyd("policy", "trust").Want(1, "config.yaml:3")

	m.Write(".policyd/config.yaml", policy)
	m.Policyd("policy", "trust", ".policyd").OK()
	time.Sleep(reloadTime)
	want(true, "trusted")
	m.Policyd("policy", "trust", "--revoke").OK()
	want(false, "not trusted")

	m.Manage("config.yaml", "user_allow_rules: false")
	m.Policyd("policy", "trust").Want(0, "managed policy turns them off")
	time.Sleep(reloadTime)
	want(false, "trusted")
}
