package claudecode

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func (m *machine) problems() string {
	return strings.Trim(fmt.Sprint(m.installer().(installer).setUpProblems()), "[]")
}

func (m *machine) installManaged() {
	m.site.Managed = true
	m.install()
	m.site.Managed = false
}

func TestCheckNamesWhatSwitchesTheHookOff(t *testing.T) {
	edit := func(old, text string) func(*machine) {
		return func(m *machine) { m.write(m.settings, strings.Replace(m.text(m.settings), old, text, 1)) }
	}
	save := func(path, text string) func(*machine) { return func(m *machine) { m.write(m.root+path, text) } }
	const local = "/home/project/.claude/settings.local.json"
	for _, c := range []struct {
		change func(*machine)
		want   string
	}{
		{func(m *machine) { m.uninstall() }, "not registered"},
		{edit(`"block"`, `"continue"`), "settings.json"},
		{edit(prefixVar, "UNUSED"), "not registered"},
		{edit("{", "{,"), "line 1"},
		{edit("{", `{"model": 1,`), `"model"`},
		{edit("{", `{"disableAllHooks": true,`), "disableAllHooks"},
		{save(local, `{"disableAllHooks": true}`), "disableAllHooks"},
		{save(local, `{"env": {"`+prefixVar+`": ""}}`), "sets env."},
		{save(local, `{"sandbox": {"enabled": true}}`), "sandbox"},
		{save("/managed/managed-settings.json", `{"allowManagedHooksOnly": true}`), "allowManagedHooksOnly"},
		{func(m *machine) { m.must(os.Remove(prefix(m.site))) }, "does not lead"},
		{func(m *machine) { m.must(os.Remove(m.site.Hook)) }, "does not lead"},
		{(*machine).installManaged, "runs twice"},
	} {
		m := newMachine(t)
		m.install()
		if got := m.problems(); got != "" {
			t.Fatalf("after install: %s", got)
		}
		c.change(m)
		wantText(t, m.problems(), c.want)
	}
}

func TestManagedInstall(t *testing.T) {
	m := newMachine(t)
	m.installManaged()
	if text := m.text(m.managedFile()); strings.Contains(text, m.site.UserHome) {
		t.Errorf("it names a home:\n%s", text)
	}
	if plan := m.install(); len(plan.Changes) > 0 {
		t.Errorf("a second hook: %+v", plan)
	}
	m.from.Env[prefixVar] = m.managedPrefix()
	wantObjection(t, m.call("Bash", object{"command": "ls"}), "")
	wantObjection(t, m.call("Write", object{"file_path": m.managedFile(), "content": "{}"}), "--managed")

	m.write(m.managed+"/managed-settings.json", `{"disableAllHooks": true}`)
	m.write(m.managed+"/managed-settings.d/99-late.json", `{"env": {"`+prefixVar+`": "/x"}}`)
	m.write(m.managed+"/managed-settings.d/10-bad.json", `{,`)
	wantText(t, m.problems(), "disableAllHooks", "99-late.json", "10-bad.json", "only root can change")

	m.site.Managed = true
	m.uninstall()
	wantObjection(t, m.call("Bash", object{"command": "ls"}), "outside policyd's box")
}
