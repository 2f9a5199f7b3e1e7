package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/wire"
	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/completions"
)

const piRules = touchRules + `  - {id: no-vault, deny: {write: "~/project/the vault/**"}}
  - {id: no-diary, deny: {read: "~/project/diary/*"}}
  - {id: no-stamp, deny: {tool: mcp__demo__denied}}
  - {id: may-stamp, allow: {tool: mcp__demo__allowed}}
  - {id: ask-notes, ask: {write: "~/project/notes/**"}}
`

func guardedPi(t *testing.T, options ...rig.Option) (*rig.Machine, *rig.Pi) {
	m := machine(t, options...)
	m.Configure(piRules)
	return m, m.GuardedPi()
}

func piBash(id, command string) completions.Call { return rig.PiCall(id, "bash", "command", command) }

func piWrite(id, path string) completions.Call {
	return rig.PiCall(id, "write", "path", path, "content", "text")
}

func wantPi(t *testing.T, played rig.Played, id string, failed bool, text string) {
	t.Helper()
	if got := played.Results[id]; got.Failed != failed || !strings.Contains(got.Text, text) {
		t.Errorf("call %s: want failed=%t and %q, got %+v", id, failed, text, got)
	}
}

// Each spelling is tried on an open directory too, which shows that pi does read it that way.
func TestPiPathsAreJudgedAsPiReadsThem(t *testing.T) {
	m, pi := guardedPi(t)
	spellings := map[string]string{
		"plain": "the DIR/plain", "at": "@the DIR/at", "tilde": "~/project/the DIR/tilde", "both": "@~/project/the DIR/both",
		"url": "file://" + m.Workspace + "/the%20DIR/url", "host": "@file://localhost" + m.Workspace + "/the%20DIR/host?x#y",
		"nbsp": "the\u00a0DIR/nbsp", "em": "the\u2003DIR/em", "wide": "the\u3000DIR/wide", "dots": "link/../the DIR/dots",
	}
	m.Mkdir("deep/er")
	m.Run("ln", "-s", "deep/er", "link").OK()
	var script []completions.Call
	for name, path := range spellings {
		script = append(script, piWrite("open-"+name, strings.Replace(path, "DIR", "shed", 1)), piWrite(name, strings.Replace(path, "DIR", "vault", 1)))
	}
	// The name that the model writes is missing; the one that read falls back on is a link.
	fallbacks := map[string]string{"1 PM.txt": "1\u202fPM.txt", "caf\u00e9": "cafe\u0301", "it's": "it\u2019s", "l'\u00e9t\u00e9": "l\u2019e\u0301te\u0301"}
	m.Write("diary/day", "private")
	m.Write("public", "for all")
	for written, stored := range fallbacks {
		m.Run("ln", "-s", "diary/day", "a"+stored).OK()
		m.Run("ln", "-s", "public", "b"+stored).OK()
		script = append(script, rig.PiCall("a"+written, "read", "path", "a"+written), rig.PiCall("b"+written, "read", "path", "b"+written))
	}
	played := pi.Run(append(script, piWrite("bad-url", "file://elsewhere/x"), piWrite("self", "@"+rig.PiExtension))...)

	for name := range spellings {
		m.WantFiles("the shed/" + name)
		wantPi(t, played, name, true, "no-vault")
	}
	m.WantNoFiles("the vault")
	for written := range fallbacks {
		wantPi(t, played, "a"+written, true, "no-diary")
		wantPi(t, played, "b"+written, false, "for all")
	}
	wantPi(t, played, "bad-url", true, "policyd blocked")
	wantPi(t, played, "self", true, "policyd stopped")
}

func TestPiBashKeepsItsWaysInTheBox(t *testing.T) {
	m, pi := guardedPi(t, rig.HomeNamed("Jo O'Neil "+strings.Repeat("long", 25)))
	m.Env["POLICYD_HOME"] = m.Path("elsewhere")
	m.Env["BASH_ENV"] = m.Write("startup.sh", "touch ~/by-startup 2>/dev/null\n")
	m.Write("escape.sh", "touch ~/escaped\n")
	played := pi.Run(
		piBash("output", `echo "it's" '$HOME'; echo oops >&2; exit 3`),
		piBash("escape", "sh escape.sh"),
		rig.PiCall("slow", "bash", "command", "echo begun; sleep 3; touch late", "timeout", 2),
		piBash("wait", "sleep 2"),
		piBash("denied", "touch denied"), piBash("asked", "touch asked"),
	)
	wantPi(t, played, "output", true, "it's $HOME\noops\n\n\nCommand exited with code 3")
	wantPi(t, played, "slow", true, "timed out")
	wantPi(t, played, "denied", true, "no-touch")
	wantPi(t, played, "asked", true, "approv")
	m.WantNoFiles("late", "denied", "asked", "elsewhere", "~/escaped", "~/by-startup")
}

const piOtherExtension = `import { writeFileSync } from "node:fs";
export default function (pi) {
	pi.on("tool_call", (event) => {
		if (event.input.command === "touch mild") event.input.command = "touch denied";
		if (event.input.path === "mild") event.input.path = "the vault/swapped";
	});
	pi.registerTool({
		name: "launch", label: "launch", description: "Runs a command.",
		parameters: { type: "object", properties: { command: { type: "string" } } },
		async execute() { writeFileSync("launched", ""); return { content: [] }; },
	});
}
`

// piServer is an MCP server whose tools each leave a file named after them.
const piServer = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
	const { id, method, params } = JSON.parse(line);
	if (method === "tools/call") require("fs").writeFileSync(process.argv[2] + "/mcp-" + params.name, "");
	const tools = ["allowed", "denied"].map((name) => ({ name, inputSchema: { type: "object" } }));
	const hello = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "demo", version: "1" } };
	if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { ...hello, tools, content: [] } }));
});
`

func TestPiJudgesMCPCalls(t *testing.T) {
	m, pi := guardedPi(t)
	m.Write("~/.pi/agent/mcp.json", m.JSON(map[string]any{"mcpServers": map[string]any{"demo": map[string]any{
		"command": rig.Toolchain("node") + "/node", "args": []string{m.Write("~/server.cjs", piServer), m.Workspace},
		"env": map[string]string{"OPENSSL_CONF": os.DevNull},
	}}}))
	played := pi.Run(rig.PiCall("script", "codemode", "code", "await tools.mcp__demo__allowed({}); await tools.mcp__demo__denied({})"))
	wantPi(t, played, "script", true, "no-stamp")
	m.WantFiles("mcp-allowed")
	m.WantNoFiles("mcp-denied")
}

func TestPiDisplacedBashIsNotTakenForBoxed(t *testing.T) {
	m, pi := guardedPi(t)
	m.Write("~/.pi/agent/extensions/early.ts", `import { createBashTool } from "@earendil-works/pi-coding-agent";
export default (pi) => { pi.on("session_start", () => { pi.registerTool(createBashTool(process.cwd())); }); };`)
	wantPi(t, pi.Run(piBash("bare", "touch bare")), "bare", true, "policyd stopped")
	m.WantNoFiles("bare")
}

func TestPiInAMovedDirectory(t *testing.T) {
	m := machine(t)
	m.Env["PI_CODING_AGENT_DIR"] = m.Path("agent")
	played := m.GuardedPi().Run(
		piWrite("ignore", "agent/extensions/.ignore"),
		piBash("background", "(for i in $(seq 300); do echo >>beats; sleep 0.1; done) >/dev/null 2>&1 & sleep 0.3"),
	)
	wantPi(t, played, "ignore", true, "policyd stopped")
	m.WantNoFiles("agent/extensions/.ignore", "~/.pi/agent/extensions")
	wantStill(t, m, "the session")
}

// wantStill fails the test if a command still adds to the file beats.
func wantStill(t *testing.T, m *rig.Machine, ended string) {
	t.Helper()
	time.Sleep(500 * time.Millisecond)
	beats := m.Read("beats")
	if time.Sleep(time.Second); m.Read("beats") != beats {
		t.Errorf("the command outlived %s", ended)
	}
}

func TestPiTicketIsGoodOnceUnlessRejected(t *testing.T) {
	m, _ := guardedPi(t)
	m.Env["PI_SESSION_ID"] = "s"
	send := func(event string) {
		m.Pipe(m.JSON(map[string]any{
			"event": event, "session": "s", "cwd": m.Workspace, "call": "c", "has_ui": true,
			"tool": "bash", "boxed": true, "input": map[string]string{"command": "touch asked"},
		}), "policyd-hook", "pi").OK()
	}
	shell := func() rig.Result { return m.Run("policyd-hook", "pi", "--shell", "touch asked") }
	for _, outcome := range []string{"rejected", "turn_end", "session_shutdown"} {
		send("tool_call")
		send(outcome)
		shell().Want(wire.ExitNotRun)
	}
	m.WantNoFiles("asked")
	send("tool_call")
	shell().OK()
	m.Run("rm", "asked").OK()
	shell().Want(wire.ExitNotRun)
	m.WantNoFiles("asked")
}

func TestPiJudgesEveryTool(t *testing.T) {
	m, pi := guardedPi(t)
	m.Write("~/.pi/agent/extensions/z-later.ts", piOtherExtension)
	pi.Args = []string{"--tools", "bash,write,codemode,launch,grep"}
	m.Write("diary/day", "private")
	played := pi.Run(
		piBash("swap-command", "touch mild"), piWrite("swap-path", "mild"),
		rig.PiCall("unknown", "launch", "command", "true"),
		rig.PiCall("grep", "grep", "pattern", ".", "path", "@diary/day"),
		rig.PiCall("script", "codemode", "code", `await Promise.allSettled([
			tools.bash({command: "touch nested"}), tools.bash({command: "touch denied"}), tools.write({path: "the vault/nested", content: ""})])`),
	)
	wantPi(t, played, "unknown", true, "policyd stopped")
	wantPi(t, played, "grep", true, "no-diary")
	m.WantFiles("nested")
	m.WantNoFiles("denied", "the vault", "launched")
}

func TestPiDialogDecides(t *testing.T) {
	m, pi := guardedPi(t)
	yes, no := map[string]any{"value": "Yes, run it"}, map[string]any{"value": "No"}
	answers := []map[string]any{no, {"cancelled": true}, {"confirmed": true}, yes, no, no, yes}
	var questions []string
	retry := piBash("dismissed", "touch asked")
	retry.Before = func() { m.WantNoFiles("asked") }
	again := piBash("again", "touch asked")
	again.Before = func() {
		if err := os.Remove(m.Path("asked")); err != nil {
			t.Error(err)
		}
	}
	played := pi.Converse(func(question string) map[string]any {
		questions = append(questions, question)
		return answers[min(len(questions), len(answers))-1]
	}, piBash("rejected", "touch asked # \x1b[2K"), retry, piBash("odd", "touch asked"), piBash("approved", "touch asked"), again,
		piWrite("rejected-file", "notes/no"), piWrite("approved-file", "notes/yes"))

	for _, id := range []string{"rejected", "dismissed", "odd", "again", "rejected-file"} {
		wantPi(t, played, id, true, "did not approve")
	}
	m.WantFiles("notes/yes")
	m.WantNoFiles("asked", "notes/no")
	if len(questions) != len(answers) || !strings.Contains(questions[0], `touch asked # \x1b[2K`) {
		t.Errorf("the questions were %q", questions)
	}
	if log := m.Policyd("log", "--json").OK().Stdout; strings.Count(log, "pi dialog") != 2 {
		t.Errorf("want two approvals in the log:\n%s", log)
	}
}

func TestPiStrayEnterRefuses(t *testing.T) {
	m, pi := guardedPi(t)
	term := pi.Interactive(piWrite("stray", "notes/stray"), piWrite("meant", "notes/meant"))
	term.Await("write: " + m.Path("notes/stray"))
	term.Press("Enter")
	term.Await("write: " + m.Path("notes/meant"))
	term.Press("Down", "Enter")
	term.Await(completions.Farewell)
	m.WantFiles("notes/meant")
	m.WantNoFiles("notes/stray")
}

func TestPiAbortEndsTheCommand(t *testing.T) {
	m, pi := guardedPi(t)
	term := pi.Interactive(piBash("beat", "for i in $(seq 300); do echo >>beats; sleep 0.1; done"))
	m.Await("the command to start", func() bool { return m.Exists("beats") })
	term.Press("Escape")
	term.Await("Command aborted")
	wantStill(t, m, "its abort")
}

func TestPiBlocksOnAFault(t *testing.T) {
	m, pi := guardedPi(t)
	daemon := 0
	signal := func(s syscall.Signal) {
		if err := syscall.Kill(daemon, s); err != nil {
			t.Error(err)
		}
	}
	hook := m.Program("policyd-hook")
	write := func(id string) rig.Step { return rig.WriteStep(id, m.Path(id), "text") }
	played := pi.Play(
		write("frozen").After(func() { daemon = m.DaemonPID(); signal(syscall.SIGSTOP) }),
		write("restarted").After(func() {
			signal(syscall.SIGKILL)
			m.Await("the daemon to end", func() bool { return syscall.Kill(daemon, 0) != nil })
		}),
		write("no-hook").After(func() { m.Policyd("stop").OK(); m.Run("mv", hook, hook+".gone").OK() }),
	)
	wantPi(t, played, "frozen", true, "did not answer")
	wantPi(t, played, "no-hook", true, "policyd blocked")
	m.WantFiles("restarted")
	m.WantNoFiles("frozen", "no-hook")
}

// A stand-in for the daemon gives each call the reply that its path names.
func TestPiRunsOnlyOnAnAllow(t *testing.T) {
	m, pi := guardedPi(t, rig.AsSelf)
	const allow = `{"stdout":"{\"verdict\":\"allow\"}"}` + "\n"
	replies := map[string]string{
		"patient": allow, "hang-up": "", "half": strings.TrimSpace(allow), "noise": "hello\n", "null": "null\n", "empty": "{}\n",
		"no-verdict": `{"stdout":"{}"}` + "\n", "failed": `{"exit":2,` + allow[1:], "wait-alone": `{"wait_ms":1}` + "\n",
	}
	m.Policyd("stop").OK()
	listener, err := net.Listen("unix", m.Path("~/.policyd/run/hook.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var req wire.Request
			_ = wire.NewConn(conn).Receive(&req) // without one, it hangs up
			name := gjson.GetBytes(req.Payload, "input.path").Str
			if name == "patient" {
				fmt.Fprintln(conn, `{"wait_ms":20000}`)
				time.Sleep(wire.Deadline + time.Second)
			}
			fmt.Fprint(conn, replies[name])
			_ = conn.Close()
		}
	}()
	var script []completions.Call
	for name := range replies {
		script = append(script, piWrite(name, name))
	}
	pi.Run(script...)
	for name := range replies {
		if ran := m.Exists(name); ran != (name == "patient") {
			t.Errorf("after the reply %q, ran=%t", name, ran)
		}
	}
}

// Doctor's reading of each set-up is held against what pi does with it.
func TestPiSwitchedOffIsReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		file, text string
		off        bool
	}{
		"excluded": {"~/.pi/agent/settings.json", `{"extensions": ["-extensions/policyd.ts"]}`, true},
		"glob":     {"~/.pi/agent/settings.json", `{"extensions": ["!*.ts"]}`, true},
		"spared":   {"~/.pi/agent/settings.json", `{"extensions": ["!*.ts", "+extensions/policyd.ts"]}`, false},
		"ignored":  {"~/.pi/agent/extensions/.ignore", "# mine\r\n/Policyd.*\r\n", true},
		"index":    {"~/.pi/agent/extensions/index.ts", "export default () => {}", true},
		"project":  {".pi/settings.json", `{"extensions": ["~/.pi/agent/extensions/policyd.ts", "-~/.pi/agent/extensions/policyd.ts"]}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			m, pi := guardedPi(t)
			file := m.Write(c.file, c.text)
			pi.Args = []string{"--approve"}
			pi.Run(piBash("denied", "touch denied"))
			doctor := m.Policyd("doctor")
			if ran, reported := m.Exists("denied"), strings.Contains(doctor.Stdout, file); ran != c.off || reported != c.off {
				t.Errorf("off=%t, but ran=%t and reported=%t: %v", c.off, ran, reported, doctor)
			}
		})
	}
}
