package pi

import (
	"encoding/json"
	"errors"
	"math/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/quick"
	"unicode"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

func parseCall(fields string) (harness.Event, error) {
	return adapter{}.Parse([]byte(`{"event":"tool_call","session":"s","cwd":"/w",`+fields+`}`), harness.Caller{})
}

func TestCallsAreDescribed(t *testing.T) {
	for fields, want := range map[string]action.Action{
		`"tool":"bash","boxed":true,"input":{"command":"ls"}`: {Kind: action.KindCommand, Command: "ls"},
		`"tool":"bash","input":{"command":"ls"}`:              {Kind: action.KindCommand, Command: "ls", Outside: true},
		`"tool":"powershell","input":{"command":"ls"}`:        {Kind: action.KindCommand, Command: "ls", Outside: true},
		`"tool":"python","input":{"code":"1"}`:                {Kind: action.KindCommand, Command: "1", Outside: true},
		`"tool":"codemode","input":{"code":"1"}`:              {Kind: action.KindTool},
		`"tool":"todo","input":{}`:                            {Kind: action.KindTool},
		`"tool":"mcp__demo__run","input":{"command":"ls"}`:    {Kind: action.KindMCP},
		`"tool":"edit","path":"/w/a","input":{}`:              {Kind: action.KindWrite},
		`"tool":"ls","path":"/w","input":{}`:                  {Kind: action.KindRead},
	} {
		ev, err := parseCall(fields)
		if got := ev.Action; err != nil || got.Kind != want.Kind || got.Command != want.Command || got.Outside != want.Outside || ev.CanAsk {
			t.Errorf("%s: got %+v, %v", fields, ev, err)
		}
	}
}

func TestBadPayloadsAreRefused(t *testing.T) {
	deep := strings.Repeat("[", 70) + strings.Repeat("]", 70)
	for fields, want := range map[string]string{
		`"tool":`:                               "not what",
		`"event":"other"`:                       "unknown event",
		`"session":""`:                          "no session",
		`"cwd":"w"`:                             "absolute cwd",
		`"tool":"bash"`:                         "no input",
		`"tool":"bash","input":{"command":1}`:   "as text",
		`"tool":"read","input":{"path":"/a"}`:   "needs a path",
		`"tool":"x","input":{"a":` + deep + `}`: "nested",
	} {
		if _, err := parseCall(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: want %q, got %v", fields, want, err)
		}
	}
}

func TestNoCommandCanDisguiseItselfInTheDialog(t *testing.T) {
	plainly := func(command string) bool {
		act := action.Action{Kind: action.KindCommand, Tool: "bash", Command: command + "\n\x1b[2K\u202e"}
		lines := strings.Split(question(act, action.Decision{Boxed: true}), "\n")
		return len(lines) == 2 && !strings.ContainsFunc(lines[1], func(r rune) bool { return !unicode.IsGraphic(r) })
	}
	if err := quick.Check(plainly, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func scratchInstaller(t *testing.T, agentDir string) installer {
	home := t.TempDir()
	t.Setenv("PATH", home)
	site := harness.Site{UserHome: home, Home: home + `/a "b" \ ${c} {{hook}}`, Hook: "/bin/policyd-hook"}
	return NewInstaller(site, harness.Caller{Cwd: home + "/project", Env: map[string]string{agentDirVar: agentDir}}).(installer)
}

func apply(t *testing.T, planFor func() (harness.Plan, error)) (changes int) {
	t.Helper()
	plan, err := planFor()
	if err == nil {
		err = plan.Apply()
	}
	if err != nil {
		t.Fatal(err)
	}
	return len(plan.Changes)
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := (harness.Plan{Changes: []harness.Change{{Path: path, Content: []byte(text), Mode: 0o644}}}).Apply(); err != nil {
		t.Fatal(err)
	}
}

func faults(in installer) (text string) {
	for _, p := range in.Check() {
		if !p.Warning {
			text += p.What
		}
	}
	return text
}

func TestInstallIsIdempotentAndReversed(t *testing.T) {
	for moved, dir := range map[string]string{"": ".pi/agent", "~/mine": "mine", "near": "project/near"} {
		in := scratchInstaller(t, moved)
		path := filepath.Join(in.site.UserHome, dir, "extensions/policyd.ts")
		if !strings.Contains(faults(in), "not installed") || apply(t, in.Install) != 1 || apply(t, in.Install) != 0 || faults(in) != "" {
			t.Errorf("%q: install did not settle: %s", moved, faults(in))
		}
		home, _ := json.Marshal(in.site.Home)
		if text, err := os.ReadFile(path); err != nil || !strings.Contains(string(text), "HOME: string = "+string(home)+";") {
			t.Errorf("%s does not name the home: %v", path, err)
		}
		save(t, path, in.source()+"throw 1")
		if !strings.Contains(faults(in), "altered") || apply(t, in.Install) != 1 {
			t.Errorf("%q: an edit went unnoticed", moved)
		}
		if apply(t, in.Uninstall) != 1 || apply(t, in.Uninstall) != 0 || exists(path) {
			t.Errorf("%q: uninstall did not settle", moved)
		}
	}
}

func TestAnothersFileIsLeftAlone(t *testing.T) {
	in := scratchInstaller(t, "")
	save(t, in.path(), "export default () => {}")
	for _, planFor := range []func() (harness.Plan, error){in.Install, in.Uninstall} {
		if plan, err := planFor(); err == nil || len(plan.Changes) > 0 {
			t.Errorf("got %+v, %v", plan, err)
		}
	}
}

func TestManagedInstallIsRefused(t *testing.T) {
	in := scratchInstaller(t, "")
	in.site.Managed = true
	if plan, err := in.Install(); !errors.Is(err, harness.ErrNoManaged) || len(plan.Changes) > 0 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestInstallWarnsOfObstacles(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{".pi/agent/settings.json", "\uFEFF{\"extensions\": [\"-./extensions/policyd.ts\"]}\r\n", "switches"},
		{".pi/agent/settings.json", `{"extensions": ["-extensions/other.ts", ""]}`, ""},
		{".pi/agent/settings.json", `{"extensions": [`, "cannot tell"},
		{"project/.pi/settings.json", `{"extensions": ["-~/.pi/agent/extensions/policyd.ts"]}`, ""},
		{".pi/agent/extensions/.gitignore", "\n*\n", ".gitignore:2"},
		{".pi/agent/extensions/.fdignore", "*\n!policyd.ts\n", ""},
		{".pi/agent/extensions/package.json", `{"pi": {"extensions": ["./mine.ts"]}}`, "switches"},
		{".pi/agent/extensions/package.json", `{"pi": {"extensions": ["./policyd.ts"]}}`, ""},
		{".pi/agent/extensions/box/index.ts", "pi.registerTool(createBashTool(cwd))", "register a bash"},
		{"project/.pi/extensions/sh.js", "pi.registerTool({ name: 'bash' })", "register a bash"},
		{".pi/agent/extensions/watch.ts", `if (event.toolName === "bash") {}`, ""},
	} {
		in := scratchInstaller(t, "")
		save(t, filepath.Join(in.site.UserHome, c.file), c.text)
		plan, err := in.Install()
		if got := strings.Join(plan.Warnings, "\n"); err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s holding %q: want %q, got %q, %v", c.file, c.text, c.want, got, err)
		}
	}
}
