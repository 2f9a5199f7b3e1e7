package main

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestLoop(t *testing.T) {
	m := rig.New(t, rig.AsSelf, rig.SystemWide)
	m.Configure(`
budgets: [{per: session, limit_usd: 5}]
rules:
  - {id: no-touch, deny: {command: touch denied}}
  - {id: no-notes, deny: {write: "**/denied.txt"}}
  - {id: ask-notes, ask: {write: "**/asked.txt"}}
`)
	m.Write("escape.sh", "#!/bin/sh\ntouch tried ~/escaped\n")
	for name, value := range m.Env {
		t.Setenv(name, value)
	}
	t.Chdir(m.Workspace)
	play := func(script string) string {
		var out strings.Builder
		if err := run(t.Context(), strings.NewReader(script), &out); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const asked = `{"tool": "write", "path": "asked.txt"}`
	told := play(asked + `
{"tool": "write", "path": "note.txt", "text": "hello"}
{"tool": "shell", "command": "cp note.txt copy.txt"}
{"tool": "read", "path": "copy.txt"}
{"tool": "shell", "command": "touch denied"}
{"tool": "write", "path": "denied.txt"}
{"tool": "shell", "command": "./escape.sh"}
{"tool": "shell", "command": "touch broke", "cost_usd": 6}`)
	m.WantFiles("copy.txt", "tried")
	m.WantNoFiles("asked.txt", "denied", "denied.txt", "~/escaped", "broke")
	for _, want := range []string{`"output":"hello"`, "ask-notes", "no-touch", "no-notes", "$5"} {
		if !strings.Contains(told, want) {
			t.Errorf("the model was not told %s:\n%s", want, told)
		}
	}

	m.Policyd("approve", gjson.Get(m.Policyd("approvals", "--json").Stdout, "asks.0.id").Str, "--for", "always").OK()
	play(asked)
	m.WantFiles("asked.txt")
}
