package claudecode

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/harness"
)

// machine is a scratch home with a project and a stand-in for policyd-hook.
type machine struct {
	testing.TB
	*adapter
	root, project, settings string
	from                    harness.Caller
}

func newMachine(t testing.TB) *machine {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	site := harness.Site{UserHome: root + "/home", Home: root + "/home/.policyd", Hook: root + "/bin/policyd-hook"}
	m := &machine{
		TB: t, adapter: &adapter{site: site, managed: root + "/managed"},
		root: root, project: root + "/home/project", settings: root + "/home/.claude/settings.json",
	}
	m.from = harness.Caller{Cwd: m.project, Env: map[string]string{projectVar: m.project, prefixVar: prefix(site), sessionVar: "s1"}}
	m.write(site.Hook, "#!/bin/sh\nprintf '[%s]' \"$@\"\n")
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(path, text string) {
	m.Helper()
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(text), 0o700))
}

func (m *machine) text(path string) string {
	m.Helper()
	data, err := os.ReadFile(path)
	m.must(err)
	return string(data)
}

func (m *machine) installer() harness.Installer {
	in := NewInstaller(m.site, m.from).(installer)
	in.managed = m.managed
	return in
}

func (m *machine) apply(plan harness.Plan, err error) harness.Plan {
	m.Helper()
	m.must(err)
	m.must(plan.Apply())
	return plan
}

func (m *machine) install() harness.Plan   { return m.apply(m.installer().Install()) }
func (m *machine) uninstall() harness.Plan { return m.apply(m.installer().Uninstall()) }

func (m *machine) payload(event string, fields object) []byte {
	fields["hook_event_name"], fields["session_id"], fields["cwd"] = event, "s1", m.project
	data, err := json.Marshal(fields)
	m.must(err)
	return data
}

func (m *machine) event(name string, fields object) harness.Event {
	m.Helper()
	ev, err := m.Parse(m.payload(name, fields), m.from)
	m.must(err)
	return ev
}

func (m *machine) call(tool string, input object) harness.Event {
	m.Helper()
	return m.event(preToolUse, object{"tool_name": tool, "tool_input": input})
}

func (m *machine) script(text string) harness.Script {
	m.Helper()
	script, err := m.Script(text, m.from)
	m.must(err)
	return script
}

func wantText(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

// wantObjection wants none if the text is empty.
func wantObjection(t testing.TB, ev harness.Event, text string) {
	t.Helper()
	if (ev.Objection == nil) != (text == "") {
		t.Errorf("%s: objection %+v, want %q", ev.Name, ev.Objection, text)
	} else if text != "" {
		wantText(t, ev.Objection.Reason+ev.Objection.Instead, text)
	}
}
