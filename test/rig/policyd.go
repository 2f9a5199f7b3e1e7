package rig

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Policyd runs the policyd command.
func (m *Machine) Policyd(args ...string) Result {
	m.t.Helper()
	return m.Run("policyd", args...)
}

// Configure saves the user's config.yaml.
func (m *Machine) Configure(yaml string) {
	m.t.Helper()
	m.Write("~/.policyd/config.yaml", yaml)
}

// Manage saves a file in the managed directory until the test ends. Every
// machine of a run sees that directory, so the test must not be parallel.
func (m *Machine) Manage(name, text string) {
	m.t.Helper()
	if stage != mountedStage {
		m.t.Fatal("managed policy needs the private /etc that only Linux can give")
	}
	m.must(os.MkdirAll("/etc/policyd", 0o755))
	m.t.Cleanup(func() { m.must(os.RemoveAll("/etc/policyd")) })
	path := "/etc/policyd/" + name
	m.must(os.WriteFile(path+"~", []byte(text), 0o644))
	m.must(os.Rename(path+"~", path))
}

// DaemonPID is the id of the machine's daemon, which it starts if need be.
func (m *Machine) DaemonPID() int {
	m.t.Helper()
	m.Policyd("log").OK()
	status := m.Policyd("status", "--json")
	pid := gjson.Get(status.Stdout, "pid").Int()
	if pid <= 1 {
		m.t.Fatalf("no pid in %v", status)
	}
	return int(pid)
}

// Record is one line of the decision log.
type Record struct {
	ID                           string `json:"-"`
	Time, Kind, Session, Harness string
	Tool                         string
	Verdict, Layer, Rule, Reason string
	// Line is the whole record, with the fields that are not public surface.
	Line string `json:"-"`
}

// Log is the decision log.
type Log struct {
	Records []Record
	m       *Machine
}

// Log reads all of "policyd log", with any further flags.
func (m *Machine) Log(flags ...string) Log {
	m.t.Helper()
	log := Log{m: m}
	out := m.Policyd(append([]string{"log", "--format", "jsonl", "--limit", "0"}, flags...)...).OK()
	for line := range strings.Lines(out.Stdout) {
		record := Record{ID: gjson.Get(line, "id").String(), Line: line}
		m.must(json.Unmarshal([]byte(line), &record))
		log.Records = append(log.Records, record)
	}
	return log
}

// About narrows the log to the records that mention a text.
func (l Log) About(text string) Log {
	l.Records = slices.DeleteFunc(slices.Clone(l.Records), func(r Record) bool { return !strings.Contains(r.Line, text) })
	return l
}

// Want returns a record that mentions the text and agrees with every field that
// want sets. It fails the test if there is none.
func (l Log) Want(text string, want Record) Record {
	l.m.t.Helper()
	for _, got := range l.About(text).Records {
		pairs := [][2]string{
			{want.Kind, got.Kind}, {want.Session, got.Session}, {want.Harness, got.Harness}, {want.Tool, got.Tool},
			{want.Verdict, got.Verdict}, {want.Layer, got.Layer}, {want.Rule, got.Rule},
		}
		if !slices.ContainsFunc(pairs, func(p [2]string) bool { return p[0] != "" && p[0] != p[1] }) {
			return got
		}
	}
	l.m.t.Errorf("the log has no record about %q like %+v:\n%v", text, want, l)
	return Record{}
}

func (l Log) String() string {
	var text strings.Builder
	for _, record := range l.Records {
		text.WriteString(clip(record.Line))
	}
	return text.String()
}
