package claudecode

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func (m *machine) wrap(setup, command, dir string) string {
	return "source " + quoted(m.site.UserHome+"/.claude/shell-snapshots/snapshot-bash-a1.sh") + " 2>/dev/null || true && " +
		setup + " && eval " + quoted(command) + " < /dev/null && pwd -P >| " + dir + "/claude-0a1b-cwd"
}

func TestWrapperGivesBackAnyCommand(t *testing.T) {
	m := newMachine(t)
	pieces := []string{"'", `"`, `\`, "\n", "\r", "\t", " ", "!", "&", "&&", "|", "$(x)", "`", "<<E", "#", "é", "a", " && pwd -P >| /tmp/claude-1-cwd"}
	commands := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12)
	for seed := range 2000 {
		command := strings.Join(commands.Example(seed), "")
		text := m.wrap(`{ \builtin unalias -- 'x'; } >/dev/null 2>&1 || true`, command, "/tmp")
		if got := m.script(text); got.Action.Command != command || got.Argv[2] != text || got.Origin != "" || got.Action.Session != "s1" {
			t.Fatalf("%q gave %+v", command, got)
		}
	}
}

func TestOtherShapesAreJudgedWhole(t *testing.T) {
	m := newMachine(t)
	good := m.wrap(":", "ls", "/tmp")
	texts := []string{
		good + "; touch x", good + " &", "touch x\n" + good, "touch x; " + good, good + " >x", strings.Repeat("(", 1<<19),
		strings.Replace(good, "'ls'", `"$(touch x)"`, 1), strings.Replace(good, "'ls'", "ls x", 1),
		strings.Replace(good, "< /dev/null", "> x", 1), strings.Replace(good, "claude-0a1b-cwd", ".bashrc", 1),
	}
	for _, setup := range []string{
		"touch x", ": $(touch x)", ": >x", "source /x/snapshot-bash-a.sh", "eval 'touch x'", "PATH=.", "export LD_PRELOAD=x",
		"eval() { :; }", "unset 'a[$(touch x)]'", "__cc_a=`touch x`", "__cc_a=$((__cc_b < 1))", "__cc_a=${__cc_b@P}",
		"__cc_a_size=x", ": | :", "__cc_a=${BASH_ENV:=x}",
	} {
		texts = append(texts, m.wrap(setup, "ls", "/tmp"))
	}
	for _, text := range texts {
		if got := m.script(text); got.Action.Command != text || got.Wrapped != "" || got.Registered != "" || got.Writable != nil {
			t.Errorf("%.300q was read as %.100q", text, got.Action.Command)
		}
	}
}

func TestSessionEnvMustComeFromItsFiles(t *testing.T) {
	m := newMachine(t)
	text := m.wrap("export A=1\n. ./env # note\n:", "ls", "/tmp")
	for i, content := range []string{"export A=1\n", ". ./env # note\n"} {
		if m.script(text).Action.Command != text {
			t.Errorf("accepted with %d files", i)
		}
		m.write(fmt.Sprintf("%s/.claude/session-env/s1/hook-%d.sh", m.site.UserHome, i), content)
	}
	if got := m.script(text).Action.Command; got != "ls" {
		t.Errorf("got %q", got)
	}
}

func TestEnvironmentCannotWidenTheBox(t *testing.T) {
	m := newMachine(t)
	snapshots, temp := m.site.UserHome+"/.claude/shell-snapshots", m.site.UserHome+"/temp"
	for _, dir := range []string{snapshots, temp, m.project + "/skills"} {
		m.write(dir+"/x", "")
	}
	m.from.Parent = os.Getpid()
	m.from.Env[execVar], m.from.Env["CLAUDE_CODE_TMPDIR"] = temp+"/x", temp
	if got := m.script(m.wrap(":", "ls", temp)); !slices.Equal(got.Readable, []string{snapshots}) || got.Writable != nil {
		t.Errorf("got %+v", got)
	}
	m.write(m.settings, `{"env":{"CLAUDE_CODE_TMPDIR":"`+temp+`"}}`)
	m.from.Env[execVar], _ = os.Executable()
	if got := m.script(m.wrap(":", "ls", temp)); len(got.Readable) != 2 || !slices.Equal(got.Writable, []string{temp}) {
		t.Errorf("got %+v", got)
	}
	m.from.Env[configVar] = m.project
	if got := m.script("ls").Readable; got[0] != snapshots {
		t.Errorf("before installing there: %v", got)
	}
	m.install()
	if got := m.script("ls").Readable; got[0] != m.project+"/skills" {
		t.Errorf("after installing there: %v", got)
	}
}

func TestRegistered(t *testing.T) {
	m := newMachine(t)
	hook := func(command string) string {
		return fmt.Sprintf(`{"hooks":{"Stop":[{"hooks":[{"type":"command","command":%q}]}]}}`, command)
	}
	plugins := m.site.UserHome + "/.claude/plugins"
	plugin, wrapper := plugins+"/cache/m/p/1", m.wrap(":", "ls", "/tmp")
	m.write(m.settings, `{"statusLine":{"command":"status"},"enabledPlugins":{"p@m":true}}`)
	m.write(m.project+"/.claude/settings.json", hook("lint | tee x"))
	m.write(m.project+"/.claude/settings.local.json", hook(wrapper))
	m.write(m.project+"/.mcp.json", `{"mcpServers":{"a":{"command":"srv","args":["it's","${V}/x","${NO:-d}","${NO}",""]}}}`)
	m.write(m.site.UserHome+"/.claude.json", `{"mcpServers":{"b":{"command":"mine"}},"projects":{"/other":{"mcpServers":{"c":{"command":"theirs"}}}}}`)
	m.write(plugins+"/installed_plugins.json", `{"plugins":{"p@m":[{"installPath":"`+plugin+`"}]}}`)
	m.write(plugin+"/hooks/hooks.json", hook("${CLAUDE_PLUGIN_ROOT}/h"))
	m.write(plugin+"/.claude-plugin/plugin.json", `{"mcpServers":{"d":{"command":"${CLAUDE_PLUGIN_ROOT}/s"}}}`)
	m.write(m.root+"/stray/hooks/hooks.json", hook("stray"))
	m.write(m.root+"/flag.json", `{"mcpServers":{"e":{"command":"flagged"}}}`)
	cli := exec.Command("sh", "-c", "echo; read x", "--settings="+hook("inline"), "--mcp-config", "{}", m.root+"/flag.json")
	stdin, err := cli.StdinPipe()
	m.must(err)
	stdout, err := cli.StdoutPipe()
	m.must(err)
	m.must(cli.Start())
	defer func() { stdin.Close(); _ = cli.Wait() }()
	_, err = stdout.Read(make([]byte, 1))
	m.must(err)
	m.from.Parent, m.from.Env["V"], m.from.Env["CLAUDE_PLUGIN_ROOT"] = cli.Process.Pid, "/v", plugin
	delete(m.from.Env, sessionVar)

	check := func(text, file string) {
		t.Helper()
		if got := m.script(text); (got.Registered == "") != (file == "") || !strings.HasSuffix(got.Registered, file) || got.Action.Session == "" {
			t.Errorf("%q: got %+v, want %q", text, got, file)
		}
	}
	for text, file := range map[string]string{
		"status": m.settings, "lint | tee x": "settings.json", "mine": ".claude.json", "inline": "--settings", "flagged": "flag.json",
		`srv 'it'"'"'s' /v/x d '${NO}' ''`: ".mcp.json", "${CLAUDE_PLUGIN_ROOT}/h": "hooks.json", quoted(plugin + "/s"): "plugin.json",
		`srv 'it'"'"'s' /w/x d '${NO}' ''`: "", "status; x": "", "mine x": "", "mine >x": "", "A=1 mine": "", "theirs": "", wrapper: "",
	} {
		check(text, file)
	}
	m.write(m.settings, `{"enabledPlugins":{"p@m":false}}`)
	check("${CLAUDE_PLUGIN_ROOT}/h", "")
	m.from.Env["CLAUDE_PLUGIN_ROOT"] = m.root + "/stray"
	check("stray", "")
}

func TestRealWrapper(t *testing.T) {
	m := newMachine(t)
	delete(m.from.Env, projectVar)
	text := strings.ReplaceAll(strings.TrimSpace(m.text("testdata/wrapper-2.1.358.txt")), "/home/dev", m.site.UserHome)
	if got := m.script(text); got.Action.Command != "touch a" || got.Wrapped != "touch a" {
		t.Fatalf("got %+v", got)
	}
	guard := m.site.UserHome + "/.claude/rm-guard/"
	for _, change := range [][2]string{
		{`" ` + guard, `" ` + m.project + "/rm-guard/"}, {`" ` + guard, `" ` + guard + "../"},
		{"PATH=" + guard, "PATH=" + m.project + "/"}, {"PATH=" + guard, "PATH=.:" + guard}, {"PATH=" + guard, "CDPATH=" + guard},
		{"/rm -f", "/rm -f x"}, {"/rm -f", "/rm x"}, {"/rm -f", "/other -f"}, {"-f >/dev/null", "-f >x"},
		{`"/bin:`, `".:`}, {"${PATH-}", "$(touch x)"}, {"${PATH:+:$PATH}", "${PATH:+:.}"}, {"test -x", "test -v"},
	} {
		changed := strings.Replace(text, change[0], change[1], 1)
		if got := m.script(changed); got.Action.Command != changed || got.Wrapped != "touch a" {
			t.Errorf("with %q: judged as %.40q, wrapping %q", change[1], got.Action.Command, got.Wrapped)
		}
	}
	m.from.Env[configVar] = m.project
	if moved := strings.ReplaceAll(text, guard, m.project+"/rm-guard/"); m.script(moved).Action.Command != moved {
		t.Error("a configuration directory with no installation was trusted")
	}
}
