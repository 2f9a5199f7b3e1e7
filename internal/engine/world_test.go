package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/zone"
)

// world is a scratch machine. Commands are only judged in it, never run.
type world struct {
	t                                  testing.TB
	home, work, user, managed, project string
}

func newWorld(t testing.TB) *world {
	root := zone.Resolve(t.TempDir())
	w := &world{t, root + "/home", root + "/home/work", root + "/home/.policyd", root + "/etc/policyd", root + "/home/work/.policyd"}
	w.write(w.work+"/sub/a.lock", "")
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) write(path, text string) {
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(w.t, os.WriteFile(path, []byte(text), 0o600))
}

// put writes Rego, a whole config, or a list of rules, according to how text starts.
func (w *world) put(dir, text string) {
	switch {
	case strings.HasPrefix(text, "package"):
		w.write(dir+"/p.rego", text)
	case strings.HasPrefix(text, "["):
		w.write(dir+"/config.yaml", "rules: "+text)
	case text != "":
		w.write(dir+"/config.yaml", text)
	}
}

func (w *world) start(readOnly bool) *engine.Engine {
	e := engine.New(engine.Options{Home: home.Dir(w.user), Managed: w.managed, UserHome: w.home, ReadOnly: readOnly})
	w.t.Cleanup(e.Close)
	return e
}

// question reads "Read PATH", "Write PATH", "Grep PATH", "GET URL", "POST URL",
// an MCP tool's name, "Outside COMMAND", or else a command.
func (w *world) question(text string) engine.Question {
	a := action.Action{Kind: action.KindCommand, Tool: "Bash", Cwd: w.work, Command: text}
	first, rest, _ := strings.Cut(text, " ")
	path := strings.Replace(rest, "~", w.home, 1)
	switch {
	case first == "Outside":
		a.Command, a.Outside = rest, true
	case first == "Read" || first == "Grep":
		a = action.Action{Kind: action.KindRead, Tool: first, Effects: []action.Effect{{Type: action.Read, Path: path, Recursive: first == "Grep"}}}
	case first == "Write":
		a = action.Action{Kind: action.KindWrite, Tool: first, Effects: []action.Effect{{Type: action.Write, Path: path}}}
	case first == "GET" || first == "POST":
		a = action.Action{Kind: action.KindRequest, Effects: []action.Effect{action.URLEffect(first, rest)}}
	case strings.HasPrefix(first, "mcp__"):
		a = action.Action{Kind: action.KindMCP, Tool: first}
	}
	return engine.Question{Action: a, User: "ann", Zones: &zone.Map{
		Home: w.home, Temp: []string{filepath.Dir(w.home) + "/tmp"}, Workspace: zone.Workspace{Root: w.work, Trees: []string{w.work}},
		Own: zone.Own{Home: w.user, Managed: w.managed, Binaries: []string{w.home + "/bin/policyd"}},
	}}
}

func (w *world) decide(e *engine.Engine, text string) action.Decision {
	return e.Policy(w.work).Decide(w.t.Context(), w.question(text))
}

func brief(d action.Decision) string {
	if rule, ok := strings.CutPrefix(d.Reason, "Allowed by rule "); ok && d.Verdict == action.Allow && d.Layer == action.LayerDefault && d.Rule == "" {
		return "allow default, by " + strings.TrimSuffix(rule, ".")
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", d.Verdict, d.Layer, d.Rule))
}
