package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

const (
	grpcSocket = "~/.policyd/run/policyd.sock"
	hookSocket = "~/.policyd/run/hook.sock"
)

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

func awaitExit(m *rig.Machine, pid int) {
	m.Await("the daemon to exit", func() bool { return syscall.Kill(pid, 0) != nil })
}

// daemons lists the processes that run "policyd serve" from the machine's own copy of policyd.
func daemons(m *rig.Machine) (found []string) {
	for line := range strings.Lines(m.Run("ps", "-axww", "-o", "pid=,command=").OK().Stdout) {
		if strings.Contains(line, m.Home) && strings.Contains(line, " serve") {
			found = append(found, line)
		}
	}
	return found
}

func TestRacingClientsStartOneDaemon(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	m.Policyd("stop")
	var clients []func() rig.Result
	for i := range 20 {
		clients = append(clients, claude.Hook(claude.Payload("race", rig.Bash(fmt.Sprint(i), fmt.Sprint("echo racer ", i)))))
	}
	for _, wait := range clients {
		if reply := wait(); rig.Verdict(reply) != "allow" {
			t.Error(reply)
		}
	}
	if log := m.Log().About("echo racer"); len(log.Records) != len(clients) {
		t.Errorf("%d clients left %d records", len(clients), len(log.Records))
	}
	m.Await("one daemon to be left", func() bool { return len(daemons(m)) == 1 })
}

func TestStaleSocketIsNoObstacle(t *testing.T) {
	m := machine(t)
	m.Policyd("run", "--", "touch", "first").OK()
	pid := m.DaemonPID()
	signal(t, pid, syscall.SIGKILL)
	awaitExit(m, pid)
	m.WantFiles(grpcSocket, hookSocket)
	m.Policyd("run", "--", "touch", "second").OK()
	m.WantFiles("second")
	m.Log().Want("touch first", rig.Record{Verdict: "allow"})
}

func TestLongHomePathIsNoObstacle(t *testing.T) {
	m := machine(t, rig.HomeNamed(strings.Repeat("long-", 30)))
	m.GuardedClaude().Run(rig.Bash("shell", "touch by-claude")).WantOK("shell")
	m.Policyd("run", "--", "touch", "by-run").OK()
	m.WantFiles("by-claude", "by-run")
	m.Log().Want("by-claude", rig.Record{Verdict: "allow"})
}

func TestServeEndsCleanlyOnSIGTERM(t *testing.T) {
	m := machine(t)
	serve := m.Command("policyd", "serve")
	wait := m.Start(serve)
	m.Await("the sockets", func() bool { return m.Exists(grpcSocket) && m.Exists(hookSocket) })
	m.Policyd("run", "--", "touch", "ran").OK()
	if pid := m.DaemonPID(); pid != serve.Process.Pid {
		t.Errorf("status names process %d, want %d", pid, serve.Process.Pid)
	}
	signal(t, serve.Process.Pid, syscall.SIGTERM)
	wait().Want(0)
	m.WantNoFiles(grpcSocket, hookSocket)
	m.Log().Want("touch ran", rig.Record{Verdict: "allow"})
}

func TestStop(t *testing.T) {
	m := machine(t)
	pid := m.DaemonPID()
	m.Policyd("stop").OK()
	m.WantNoFiles(grpcSocket, hookSocket)
	awaitExit(m, pid)
	m.Policyd("stop").OK() // "make install" stops a daemon that may not be running.
}

func TestSocketsArePrivate(t *testing.T) {
	m := machine(t)
	m.DaemonPID()
	info, err := os.Stat(filepath.Dir(m.Path(grpcSocket)))
	if err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the sockets' directory: %v, %v", info, err)
	}
}

func TestHomeFlagBeatsVariable(t *testing.T) {
	m := machine(t)
	m.Write("~/by-variable/config.yaml", "rules: [{id: variable, deny: {command: touch}}]")
	m.Write("~/by-flag/config.yaml", "rules: [{id: flag, ask: {command: touch}}]")
	m.Env["POLICYD_HOME"] = m.Path("~/by-variable")
	m.Policyd("check", "touch x").Want(2, "variable")
	m.Policyd("--home", m.Path("~/by-flag"), "check", "touch x").Want(3, "flag")
}
