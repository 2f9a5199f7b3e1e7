package omnibox

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/omnibox/launch"
)

// serve is a script that leaves a server running and waits for it to answer.
func serve(address string) string {
	return fmt.Sprintf(`$SELF serve %s >/dev/null 2>&1 & echo $! >pid
		for i in $(seq 200); do $SELF dial %[1]s >/dev/null && exit; sleep 0.05; done; false`, address)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func TestOneComputerPerSession(t *testing.T) {
	m := newMachine(t)
	host := must(net.Listen("tcp", "127.0.0.1:0"))
	defer host.Close()
	go greet(host)
	address := "tcp:" + host.Addr().String()
	m.fails("$SELF dial " + address)
	m.equal(m.works("tail -n +3 /proc/net/dev | cut -d: -f1 | grep -vE 'tunl0|sit0|ip6tnl0' | tr -d ' '"), "lo\n")

	m.works(serve(address), "for s in TERM INT HUP QUIT KILL STOP; do kill -s $s 1; done")
	first := m.job.Session
	m.pool = NewPool(m.pool.opts) // the daemon restarts
	if got := m.pool.Sessions(); !slices.Equal(got, []string{first}) {
		t.Errorf("sessions: %q", got)
	}
	m.equal(m.works("$SELF dial "+address), "hello\n")
	m.job.Session = "another"
	m.fails("$SELF dial " + address)
	m.job.Session = first
	m.works("kill $(cat pid); while test -e /proc/$(cat pid); do sleep 0.02; done", serve(address))

	m.pool.End(first)
	if got := m.pool.Sessions(); !slices.Equal(got, []string{"another"}) || exists(m.pool.dir(first)) {
		t.Errorf("sessions after End: %q", got)
	}
	m.fails("$SELF dial " + address)
}

func TestIdleSessionEnds(t *testing.T) {
	m := newMachine(t)
	m.pool.opts.Idle = time.Second
	m.works("sleep 600 >/dev/null 2>&1 & sleep 1.6")
	eventually(t, "the session ends", func() bool { return len(m.pool.Sessions()) == 0 })
}

func TestUnixSockets(t *testing.T) {
	for _, old := range []bool{false, true} {
		t.Run(fmt.Sprint("old kernel ", old), func(t *testing.T) {
			m := newMachine(t)
			m.pool.noLandlock = old
			m.works("true")
			for _, path := range []string{m.base + "/tmp/host.sock", m.base + "/read-only.sock", m.work + "/host.sock"} {
				l := must(net.Listen("unix", path))
				defer l.Close()
				go greet(l)
				m.equal(m.host("$SELF dial unix:"+path), "hello\n")
				m.fails("$SELF dial unix:" + path)
			}
			if old || !landlockGuardsSockets() {
				m.contains(m.works("$SELF call dgram-pair || true"), "not permitted")
				m.contains(m.works("$SELF call pair || true"), "bad address")
				return
			}
			m.works(serve("unix:$B/tmp/in.sock"), "$SELF dial unix:$B/tmp/in.sock", "mkdir a b; touch a/f; ln a/f b/f")
			m.works("cd $B/tmp; rm in.sock; ln host.sock in.sock")
			m.fails("$SELF dial unix:$B/tmp/in.sock")
		})
	}
}

func TestRelay(t *testing.T) {
	if want := fmt.Sprint("127.0.0.1:", launch.ProxyPort); ProxyAddr != want {
		t.Fatalf("ProxyAddr is not %s", want)
	}
	m := newMachine(t)
	const fetch = "curl -s -x " + ProxyAddr + " -w %{http_code} http://example.test/x"
	m.equal(m.works(fetch), "502")

	f := must(endpoint.Listen(m.pool.ProxySocket(m.job.Session)))
	defer f.Close()
	l := must(net.FileListener(f))
	defer l.Close()
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			r, err := http.ReadRequest(bufio.NewReader(c))
			if err == nil && r.Host == "localhost:5433" {
				fmt.Fprint(c, "HTTP/1.1 403 No\r\n\r\nrefusal")
			} else if err == nil {
				fmt.Fprintf(c, "HTTP/1.1 200 OK\r\n\r\n%s %s ", r.Method, r.RequestURI)
			}
			c.Close()
		}
	}()
	m.equal(m.works(fetch), "GET http://example.test/x 200")
	m.fails("$SELF dial tcp:127.0.0.1:5432")
	m.job.HostPorts = []int{5432, 5433}
	m.equal(m.works("$SELF dial tcp:127.0.0.1:5432"), "CONNECT localhost:5432 ")
	m.equal(m.works("$SELF dial tcp:127.0.0.1:5433"), "")
}

func TestConfinement(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"io_uring", "userns", "ptrace", "tiocsti", "vsock"} {
		m.equal(m.works("$SELF call "+name+" || true"), "operation not permitted\n")
	}
	m.equal(m.works("$SELF call clone3 || true"), "function not implemented\n")
	m.equal(m.works("grep -E '^Cap' /proc/self/status | cut -f2 | sort -u"), "0000000000000000\n")
	m.works(`test "$(cut -d' ' -f6 /proc/$$/stat)" = $$`, "grep -q 'NoNewPrivs:.1' /proc/self/status")

	cmd := m.client(m.prepare("ls /proc/$$/fd").Plan)
	leak := must(os.Open(m.base))
	defer leak.Close()
	cmd.ExtraFiles = slices.Repeat([]*os.File{leak}, 12)
	m.equal(string(must(cmd.Output())), "0\n1\n2\n")
}

func TestBoxed(t *testing.T) {
	m := newMachine(t)
	// The kernel names the sender as this process sees it, as it does a socket's peer.
	sender := func(cmd *exec.Cmd) int {
		pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		check(t, unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1))
		theirs := os.NewFile(uintptr(pair[1]), "socket")
		cmd.Stdin, cmd.Stdout = theirs, theirs
		check(t, cmd.Start())
		theirs.Close()
		t.Cleanup(func() { unix.Close(pair[0]); _ = cmd.Wait() })
		oob := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
		_, _, _, _, err := unix.Recvmsg(pair[0], make([]byte, 8), oob, 0)
		check(t, err)
		return int(must(unix.ParseUnixCredentials(&must(unix.ParseSocketControlMessage(oob))[0])).Pid)
	}
	if !Boxed(sender(m.client(m.prepare("echo; cat").Plan))) {
		t.Error("a boxed process passes for free")
	}
	if Boxed(os.Getpid()) || Boxed(sender(exec.Command("bwrap", "--unshare-all", "--dev-bind", "/", "/", "sh", "-c", "echo; cat"))) {
		t.Error("a process outside any box counts as boxed")
	}
}

func TestStreamsSignalsAndStatus(t *testing.T) {
	m := newMachine(t)
	for _, plan := range []func(string) launch.Plan{
		func(script string) launch.Plan { return m.prepare(script).Plan },
		func(script string) launch.Plan { return launch.Bare([]string{"sh", "-c", script}, m.job.Env, m.work) },
	} {
		var stderr strings.Builder
		cmd := m.client(plan("cat; cat README >&2; exit 126"))
		cmd.Stdin, cmd.Stderr = strings.NewReader("in"), &stderr
		out, _ := cmd.Output()
		m.equal(fmt.Sprint(string(out), " ", stderr.String(), cmd.ProcessState.ExitCode()), "in canary\n126")

		for script, want := range map[string]int{"trap 'exit 7' TERM; echo; while :; do sleep 0.02; done": 7, "echo; exec sleep 60": 143} {
			cmd = m.client(plan(script))
			stdout := must(cmd.StdoutPipe())
			check(t, cmd.Start())
			must(stdout.Read(make([]byte, 1)))
			check(t, cmd.Process.Signal(syscall.SIGTERM))
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != want {
				t.Errorf("%s: %v, want %d", script, cmd.ProcessState, want)
			}
		}

		missing := plan("")
		missing.Argv = []string{"no-such-program"}
		if out, exit := m.launch(missing); exit != 127 || strings.Contains(out, "not run:") {
			t.Errorf("exit %d: %s", exit, out)
		}
	}
}

func TestKilledClientTakesItsCommand(t *testing.T) {
	m := newMachine(t)
	cmd := m.client(m.prepare("echo $$; exec sleep 600").Plan)
	stdout := bufio.NewReader(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	pid := must(stdout.ReadString('\n'))
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "the command ends", func() bool { _, exit := m.run("kill -0 " + pid); return exit != 0 })
}

func TestNoBoxNoCommand(t *testing.T) {
	m := newMachine(t)
	for name, spoil := range map[string]func(*launch.Plan){
		"no plan":       func(p *launch.Plan) { p.Box = nil },
		"no nsenter":    func(p *launch.Plan) { p.Box.Enter[0] += "-gone" },
		"old bwrap":     func(p *launch.Plan) { p.Box.Args = append(p.Box.Args, "--from-the-future") },
		"no directory":  func(p *launch.Plan) { p.Cwd += "/gone" },
		"NUL":           func(p *launch.Plan) { p.Env = append(p.Env, "A=\x00eB=1") },
		"session ended": func(*launch.Plan) { m.pool.End(m.job.Session) },
	} {
		plan := m.prepare("touch " + m.work + "/ran").Plan
		spoil(&plan)
		if out, exit := m.launch(plan); exit != 126 || !strings.HasPrefix(out, "not run:") || exists(m.work+"/ran") {
			t.Errorf("%s: exit %d: %s", name, exit, out)
		}
	}
	m.pool.End(m.job.Session)
	m.pool.opts.Hook, m.job.Argv = m.base+"/no-hook", []string{"true"}
	_, err := m.pool.Prepare(t.Context(), m.job)
	m.contains(fmt.Sprint(err), "no-hook: No such file")
}
