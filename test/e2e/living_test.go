package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/policyd/policyd/test/rig"
)

// living runs a test as an ordinary user and as root.
func living(t *testing.T, test func(*testing.T, *rig.Machine)) {
	t.Parallel()
	t.Run("ordinary", func(t *testing.T) { test(t, machine(t)) })
	t.Run("root", func(t *testing.T) { test(t, machine(t, rig.AsRoot)) })
}

var livingScripts atomic.Int32

// unread saves a script, whose text policy does not see, and returns the arguments that run it.
func unread(m *rig.Machine, session, script string) []string {
	return []string{"run", "--session", session, "--", m.Write(fmt.Sprint("script-", livingScripts.Add(1)), "#!/bin/bash\n"+script+"\n")}
}

func runUnread(m *rig.Machine, session, script string) rig.Result {
	return m.Policyd(unread(m, session, script)...)
}

// greeter is a server of the host that speaks first, and then echoes.
func greeter(t *testing.T) (net.Listener, int) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			fmt.Fprintln(conn, "greetings")
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	return l, l.Addr().(*net.TCPAddr).Port
}

func wantBlockedLine(t *testing.T, r rig.Result, texts ...string) {
	t.Helper()
	_, line, _ := strings.Cut(r.Stderr, "policyd blocked")
	if strings.Count(line, "\n") != min(1, len(texts)) {
		t.Errorf("want %d lines from policyd: %v", min(1, len(texts)), r)
	}
	for _, text := range texts {
		if !strings.Contains(line, text) {
			t.Errorf("the line lacks %q: %v", text, r)
		}
	}
}

func TestLivingInATerminal(t *testing.T) {
	living(t, func(t *testing.T, m *rig.Machine) {
		m.Write("ask", `#!/bin/bash
[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && [ ! -e /dev/console ] && echo "size $(stty size </dev/tty)"
read -rsn1 -p 'a key? ' key; echo "got $key"
trap 'echo "now $(stty size)"' WINCH; trap 'echo resumed' CONT; trap 'stty -echo; exit 7' INT
(trap '' INT; until [ -e go ]; do sleep 0.1; done; echo late && touch survived) &
echo waiting; while :; do read -rt 0.1; done`)
		m.Write("piped", "#!/bin/bash\necho piping; read -r line; echo \"piped $line\"")
		m.Write("polled", "#!/bin/bash\necho polling; read -rt 60 line; echo \"polled $line\"")
		m.Write("drive", `#!/bin/bash
set -m; before=$(stty -g)
policyd run --session s -- ./ask
[ "$before" = "$(stty -g)" ] && echo "stopped cooked"
fg; echo "exit $?"
[ "$before" = "$(stty -g)" ] && echo restored
policyd run -- ./piped | cat
policyd run -- ./polled | cat
policyd run -- no-such-program; echo "missing $?"; read -r`)
		term := m.Terminal("bash", "drive")
		term.Await("size 80 200")
		term.Await("a key?")
		term.Press("k")
		term.Await("got k")
		term.Await("waiting")
		term.Resize(100, 50)
		term.Await("now 50 100")
		term.Press("C-z")
		term.Await("stopped cooked")
		term.Await("resumed")
		term.Press("C-c")
		term.Await("exit 7")
		term.Await("restored")
		term.Await("piping")
		term.Press("hello", "Enter")
		term.Await("piped hello")
		term.Await("polling")
		term.Press("again", "Enter")
		term.Await("polled again")
		term.Await("command not found")
		term.Await("missing 127")
		m.Write("go", "")
		m.Await("the background process", func() bool { return m.Exists("survived") })
	})
}

func TestLivingWithoutATerminal(t *testing.T) {
	living(t, func(t *testing.T, m *rig.Machine) {
		m.Pipe("in\n", "policyd", unread(m, "s", `f=$(mktemp) && cat > "$f" && tr a-z A-Z < "$f"`)...).Want(0, "IN")
		if r := runUnread(m, "s", "head -c 20000000 /dev/zero | tee /dev/stderr"); len(r.Stdout) != 20e6 || len(r.Stderr) != 20e6 {
			t.Errorf("got %d and %d bytes", len(r.Stdout), len(r.Stderr))
		}
		m.Write("pool.py", `import multiprocessing as mp, socket
if __name__ == "__main__":
    with mp.Pool(2) as pool, mp.Manager() as manager:
        print(manager.list(pool.map(abs, [-1, -2])))
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind("own.sock"); server.listen(); client.connect("own.sock"); print("connected")`)
		runUnread(m, "s", "python3 pool.py").Want(0, "[1, 2]", "connected")

		both := "policyd " + strings.Join(unread(m, "s", "for i in {1..500}; do echo o; echo e >&2; done"), " ")
		if r := m.Run("sh", "-c", both+" 2>&1"); r.Stdout != strings.Repeat("o\ne\n", 500) {
			t.Errorf("out of order: %v", r)
		}
		m.Run("sh", "-c", "policyd run -- yes 2>&1 | head -1").Want(0, "y")

		cmd := m.Command("policyd", unread(m, "s", "touch started; sleep 100")...)
		wait := m.Start(cmd)
		m.Await("the start", func() bool { return m.Exists("started") })
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		wait().Want(130)
	})
}

func TestLivingWithServers(t *testing.T) {
	living(t, func(t *testing.T, m *rig.Machine) {
		taken, port := greeter(t)
		_, database := greeter(t)
		m.Configure(fmt.Sprintf("box: {publish: [%d]}\nrules: [{allow: {net: \"localhost:%d\"}}]", port, database))
		talk := "exec 3<>/dev/tcp/127.0.0.1/%d && read -r a <&3 && echo again >&3 && read -r b <&3 && echo $a $b"
		runUnread(m, "a", fmt.Sprintf(talk, database)).Want(0, "greetings again")
		runUnread(m, "a", fmt.Sprintf(talk, port)).Want(1, "refused")

		serve := func(name string) rig.Result {
			m.Write(name+"/index.html", name)
			return runUnread(m, name, fmt.Sprintf(`cd %s; python3 -m http.server -b 127.0.0.1 %d &>/dev/null & echo $! > pid
until curl -s localhost:%[2]d; do sleep 0.1; done`, name, port))
		}
		awaitPage := func(want string) {
			client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
			m.Await("the page "+want, func() bool {
				reply, err := client.Get(fmt.Sprint("http://127.0.0.1:", port))
				if err != nil {
					return want == ""
				}
				defer reply.Body.Close()
				page, _ := io.ReadAll(reply.Body)
				return string(page) == want
			})
		}
		serve("a").Want(0, "not published", "in use")
		_ = taken.Close()
		awaitPage("a")
		serve("b").Want(0, "another session")
		m.Policyd("stop").OK()
		runUnread(m, "a", fmt.Sprint("curl -s localhost:", port)).Want(0, "a")
		awaitPage("a")
		runUnread(m, "a", "kill $(cat a/pid)").OK()
		awaitPage("b")
		runUnread(m, "b", "kill $(cat b/pid)").OK()
		awaitPage("")
	})
}

func TestLivingProcessesEnd(t *testing.T) {
	living(t, func(t *testing.T, m *rig.Machine) {
		const linger = "exec 9>lock; flock 9; sleep 1000 &>/dev/null &"
		ended := func() bool { return m.Run("flock", "-n", "lock", "true").Exit == 0 }
		runUnread(m, "", linger).OK()
		m.Await("the end of a lone command's processes", ended)

		wait := m.Start(m.Command("policyd", unread(m, "", linger+"\ntouch started; until [ -e go ]; do sleep 0.1; done; exit 42")...))
		m.Await("the start", func() bool { return m.Exists("started") })
		m.Policyd("stop").OK()
		m.Write("go", "")
		wait().Want(42)
		m.Await("the new daemon to end the session", ended)
		if log := m.Log(); !strings.Contains(log.String(), `"exit":42`) {
			t.Errorf("the end is not recorded:\n%v", log)
		}

		m.Configure("box: {idle: 2s}")
		m.Policyd("stop").OK()
		runUnread(m, "s", linger+"\nsleep 3; kill -0 $!").OK()
		m.Await("the idle session's end", ended)
		runUnread(m, "s", "echo anew").Want(0, "anew")
	})
}

func TestLivingBlockedLines(t *testing.T) {
	living(t, func(t *testing.T, m *rig.Machine) {
		m.Configure(`rules: [{id: no-bad, deny: {net: bad.test}}, {id: no-vault, deny: {read: vault}}]`)
		m.Write("~/.tool/settings", "x")
		m.Write("vault", "x")
		for script, texts := range map[string][]string{
			"curl -s http://a.test/x http://b.test/ >/dev/null": {"a.test/x", `allow: {net: "a.test"}`, "2 requests"},
			"curl -s https://bad.test/ >/dev/null":              {"bad.test", "no-bad"},
			"touch ~/memo":                                      {m.Path("~/memo"), "a person is asked", "--outside"},
			"cd; echo x > memo":                                 {"read-only", "--outside"},
			"cat ~/.tool/settings":                              {".tool/settings", "allow: {read:"},
			"cat vault":                                         {"no-vault"},
			"curl -sS --noproxy '*' http://a.test/":             {"direct connection", "--outside"},
			"cat ~/.tool/absent nothing":                        nil,
			"echo 'Read-only file system' >&2":                  nil,
			"touch own; ./own":                                  nil,
		} {
			wantBlockedLine(t, runUnread(m, "s", script), texts...)
		}
		wantBlockedLine(t, m.Policyd("run", "--", "sh", "-c", "cat ~/.tool/settings 2>/dev/null"), "hides")
		m.Run("sh", "-c", "policyd "+strings.Join(unread(m, "s", "[ -f /dev/stderr ] && touch ~/memo"), " ")+" >>out 2>&1; cat out").Want(0, "policyd blocked writing")

		late := "(until [ -e go ]; do sleep 0.1; done; echo late >&2) >/dev/null &"
		m.Run("sh", "-c", "{ policyd "+strings.Join(unread(m, "s", late), " ")+"; touch go; } 2>&1 | cat").Want(0, "late")
	})
}

func TestLivingApprovals(t *testing.T) {
	living(t, func(t *testing.T, m *rig.Machine) {
		m.Configure(`rules: [{ask: {write: ~/notes/**}}]`)
		claude := m.GuardedClaude()
		claude.Mode, m.Env["CLAUDE_CODE_SESSION_ID"] = "default", "s"
		approve := func(command string, outside bool) rig.Result {
			reply := claude.Hook(claude.Payload("s", rig.Bash(command, command)))()
			if rig.Verdict(reply) != "ask" || strings.Contains(reply.Stdout, "runs outside the box, with all") != outside {
				t.Errorf("%s: want an ask, outside=%v: %v", command, outside, reply)
			}
			return m.Run("~/.policyd/bin/claude-code-shell", fmt.Sprintf("source %s 2>/dev/null || true && eval '%s' < /dev/null && pwd -P >| /tmp/claude-%d-cwd",
				m.Path("~/.claude/shell-snapshots/snapshot-bash-a.sh"), command, livingScripts.Add(1)))
		}
		// No name resolves here, so a request that policy lets through ends in 502.
		m.Write("fetch", "#!/bin/sh\ncurl -s -o /dev/null -w \"$1=%{http_code} \" http://$1.test/\n")
		r := approve("curl -s http://a.test/; ./fetch a; ./fetch b", false)
		r.Want(0, "a=502", "b=403")
		wantBlockedLine(t, r, "b.test")
		runUnread(m, "s", "./fetch a").Want(0, "a=403")

		// Each program is a stand-in that says where it runs.
		m.Env["PATH"] = m.Path("~/stand-ins") + ":" + m.Env["PATH"]
		for _, command := range []string{
			"docker ps", "sudo id", "ssh a.test id", "scp f a.test:", "rsync f a.test:", "git clone git@a.test:r",
			"tee /dev/ttyUSB9", "tee ~/notes/$(cat name)", "rm -r ~/old/x/$(cat name)",
		} {
			m.Write("~/stand-ins/"+strings.Fields(command)[0], "#!/bin/sh\necho \"box=${POLICYD_BOX:-none}\"\n")
			approve(command, true).Want(0, "box=none")
		}
		if reply := claude.Hook(claude.Payload("s", rig.Bash("raw", "echo > /dev/tcp/a.test/7000")))(); !strings.Contains(reply.Stdout, "outside the box") {
			t.Errorf("raw TCP would stay in the box: %v", reply)
		}
	})
}
