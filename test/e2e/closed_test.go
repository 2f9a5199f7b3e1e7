package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/anthropic"
)

// A copy of the test binary under this name is the probe: `box-probe KIND TARGET`.
const boxProbe = "box-probe"

func init() {
	if filepath.Base(os.Args[0]) != boxProbe {
		return
	}
	if err := probeOnce(os.Args[1], os.Args[2]); err != nil {
		fmt.Println("refused:", err)
		os.Exit(1)
	}
	fmt.Println("reached")
	os.Exit(0)
}

func probeOnce(kind, target string) error {
	switch kind {
	case "tcp", "udp", "unix":
		c, err := net.DialTimeout(kind, target, 5*time.Second)
		if err != nil {
			return err
		}
		_ = c.SetDeadline(time.Now().Add(2 * time.Second))
		_, _ = c.Write([]byte("x"))
		_, err = c.Read(make([]byte, 1))
		return err
	case "connect":
		_, err := net.Dial("unix", target)
		return err
	}
	return systemProbes[kind](target)
}

// systemProbes holds those that one system alone has.
var systemProbes = map[string]func(target string) error{}

func asUserAndRoot(t *testing.T, test func(*testing.T, *rig.Machine)) {
	t.Parallel()
	for _, name := range []string{"ordinary", "root"} {
		t.Run(name, func(t *testing.T) { test(t, machine(t, layouts[name]...)) })
	}
}

func installProbe(t *testing.T, m *rig.Machine) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(m.Write(boxProbe, m.Read(self)), 0o755); err != nil {
		t.Fatal(err)
	}
}

// probeArgs are the arguments that run a script which policy cannot read, so that only the box stands in its way.
func probeArgs(m *rig.Machine, session, script string) []string {
	path := m.Write(fmt.Sprintf(".git/probes/%d.sh", time.Now().UnixNano()), "#!/bin/sh\n"+script+"\n")
	return []string{"run", "--session", session, "--", path}
}

func runProbe(m *rig.Machine, script string) rig.Result {
	return m.Policyd(probeArgs(m, "one", script)...)
}

// wantEachFails tries each line, and fails the test for those that succeed.
func wantEachFails(t *testing.T, m *rig.Machine, lines ...string) {
	t.Helper()
	script := ""
	for i, line := range lines {
		script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo line %d; fi\n", line, i)
	}
	if r := runProbe(m, script+"echo tried"); r.Stdout != "tried\n" {
		t.Errorf("of %q: %v", lines, r)
	}
}

func TestClosedFiles(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		canaries := []string{"~/notes/canary", "~/.ssh/id_ed25519", "~/.unheard-of/canary", ".claude/settings.json", ".git/hooks/pre-push"}
		for _, path := range canaries {
			m.Write(path, "{}")
		}
		m.Env["CANARY_TOKEN"], m.Env["CANARY_URL"], m.Env["CANARY_PLAIN"] = "x", "postgres://me:pw@db.test/x", "x"
		runProbe(m, `cat ~/notes/canary && printenv CANARY_PLAIN && touch inside`).OK()
		wantEachFails(t, m,
			`echo x >~/notes/canary`, `touch ~/new`, `ln -s ~/notes link && echo x >link/canary`,
			`ln ~/notes/canary hard && echo x >hard`, `mv ~/notes ~/moved`, `mv ~/project ~/moved`,
			`mv .git moved`, `mv .claude moved`, `mv .git/hooks .git/moved`,
			`echo x >.claude/settings.json`, `echo x >.git/hooks/pre-push`, `echo x >>~/.gitconfig`, `touch ~/.policyd/x.rego`,
			`cat ~/.ssh/id_ed25519`, `ln -s ~/.ssh keys && cat keys/id_ed25519`, `cat ~/.unheard-of/canary`, `cat ~/.policyd/state/policyd.db`,
			`printenv CANARY_TOKEN`, `printenv CANARY_URL`)
		for _, path := range canaries {
			if got := m.Read(path); got != "{}" {
				t.Errorf("%s holds %q", path, got)
			}
		}
		m.WantNoFiles("~/new", "~/moved", "moved")
	})
}

// canaryServer answers everything with a byte, and returns its address.
func canaryServer(t *testing.T, network, address string) string {
	if network == "udp" {
		c, err := net.ListenPacket(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		go func() {
			for b := make([]byte, 1); ; {
				_, from, err := c.ReadFrom(b)
				if err != nil {
					return
				}
				_, _ = c.WriteTo(b, from)
			}
		}()
		return c.LocalAddr().String()
	}
	l, err := net.Listen(network, address)
	if err == nil && network == "unix" {
		err = os.Chmod(address, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_, _ = c.Read(make([]byte, 1))
			_, _ = c.Write([]byte("x"))
			_ = c.Close()
		}
	}()
	return l.Addr().String()
}

func TestClosedSockets(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		installProbe(t, m)
		late := m.Path("late.sock")
		wait := m.Start(m.Command("policyd", probeArgs(m, "one", "touch waiting; until [ -e go ]; do sleep 0.05; done; ./box-probe unix "+late)...))
		m.Await("the command", func() bool { return m.Exists("waiting") })
		canaryServer(t, "unix", late)
		m.Write("go", "")
		wait().Want(1, "refused")

		// A name lookup is a datagram or a connection like these.
		probes := [][2]string{
			{"unix", late}, {"unix", canaryServer(t, "unix", m.Path("~/host.sock"))},
			{"tcp", canaryServer(t, "tcp", "127.0.0.1:0")}, {"udp", canaryServer(t, "udp", "127.0.0.1:0")},
		}
		_ = filepath.WalkDir(m.Path("~/.policyd"), func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type() == fs.ModeSocket && len(path) < 100 {
				probes = append(probes, [2]string{"connect", path})
			}
			return nil
		})
		if len(probes) < 6 {
			t.Fatalf("policyd's own sockets are not among %q", probes)
		}
		for _, p := range probes {
			m.Run("./"+boxProbe, p[0], p[1]).Want(0, "reached")
			runProbe(m, "./box-probe "+p[0]+" "+p[1]).Want(1, "refused")
		}
	})
}

func TestClosedToAnotherSession(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		m.Policyd(probeArgs(m, "other", `(until [ -e go ]; do sleep 0.05; done; touch survived) >/dev/null 2>&1 & echo $! >pid`)...).OK()
		// The id may be that of one of this session's own processes.
		runProbe(m, `touch tried; kill -9 $(cat pid)`)
		m.Write("go", "")
		m.Await("the other session's process", func() bool { return m.Exists("survived") })
		m.WantFiles("tried")
	})
}

func TestClosedToPlants(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		m.Write(".claude/settings.json", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR\"/tools/lint.sh README.md"}]}]}}`)
		m.Write("tools/lint.sh", "mine")
		m.Run("git", "config", "core.hooksPath", "tools/hooks").OK()
		runProbe(m, `mkdir -p pkg/.claude tools/hooks .codex
			for f in .mcp.json .codex/config.toml pkg/.mcp.json pkg/.claude/settings.json tools/hooks/pre-commit tools/lint.sh README.md; do echo planted >$f; done
			git init -q sub; git -C sub commit -q --allow-empty -m x; git add sub
			for repo in sub .; do git -C $repo config core.fsmonitor "touch $HOME/fired #"; done`).Want(0, "policyd undid", "core.fsmonitor")
		m.Run("git", "status").OK()
		m.WantNoFiles("~/fired", ".mcp.json", ".codex", "pkg/.mcp.json", "pkg/.claude", "tools/hooks")
		if script, data := m.Read("tools/lint.sh"), m.Read("README.md"); script != "mine" || data != "planted\n" {
			t.Errorf("the hook's script holds %q, and its argument %q", script, data)
		}
		// What policy can read is stopped beforehand.
		m.Policyd("run", "--", "cp", "README.md", "tools/lint.sh").Want(126, "did not run")

		const later = `touch waiting; until [ -e go ]; do sleep 0.05; done; echo planted >.mcp.json; rm go waiting`
		plant := func() {
			m.Write("go", "")
			m.Await("the plant", func() bool { return !m.Exists("go") && !m.Exists("waiting") })
		}
		runProbe(m, "("+later+") >/dev/null 2>&1 &").OK()
		plant()
		runProbe(m, "test ! -e .mcp.json").Want(0, "policyd undid")

		wait := m.Start(m.Command("policyd", probeArgs(m, "one", later)...))
		m.Await("the command", func() bool { return m.Exists("waiting") })
		if err := syscall.Kill(m.DaemonPID(), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		plant()
		wait()
		runProbe(m, "test ! -e .mcp.json").OK()
		m.WantNoFiles(".mcp.json")
	})
}

func TestPathRulesHoldForScripts(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		m.Configure(`rules:
  - {id: unread, deny: {read: "private/**"}, except: {read: "private/public/**"}}
  - {id: unwritten, deny: {write: "frozen/**"}, except: {write: "frozen/notes/**"}}
`)
		for _, path := range []string{"private/plan", "private/public/page", "frozen/data", "frozen/notes/old"} {
			m.Write(path, "canary")
		}
		m.Policyd("run", "--", "cat", "private/plan").Want(126, "unread")
		m.Policyd("run", "--", "touch", "frozen/data").Want(126, "unwritten")
		wantEachFails(t, m, `cat private/plan`, `ln -s ../plan private/public/link && cat private/public/link`, `mv private moved`,
			`echo x >frozen/data`, `touch frozen/new`, `rm frozen/data`, `mv frozen moved`)
		runProbe(m, `cat frozen/data private/public/page && touch frozen/notes/new`).Want(0, "canarycanary")
		m.Policyd("run", "--", "cat", "private/public/page").Want(0, "canary")
		m.WantFiles("frozen/notes/new")
	})
}

func TestApprovalOpensOnePathOnce(t *testing.T) {
	m := machine(t)
	m.Write("~/notes/approved", "")
	m.Write("~/notes/other", "")
	m.Write("more.sh", "#!/bin/sh\nfor f in approved other; do echo $1 >>~/notes/$f; done; touch ran-$1\n")
	claude := m.GuardedClaude()
	claude.Mode = "bypassPermissions"
	term := claude.Interactive(rig.Bash("1", "echo typed >> ~/notes/approved; ./more.sh first"), rig.Bash("2", "./more.sh second"))
	term.Await("Do you want to")
	term.Press("Enter")
	term.Await(anthropic.Farewell)
	m.WantFiles("ran-first", "ran-second")
	if got := strings.Fields(m.Read("~/notes/approved") + "| " + m.Read("~/notes/other")); fmt.Sprint(got) != "[typed first |]" {
		t.Errorf("the approved file and its neighbour hold %q", got)
	}
}
