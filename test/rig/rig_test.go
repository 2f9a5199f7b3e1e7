package rig_test

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "claude") }

func TestOnlyLoopback(t *testing.T) {
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if up, loopback := i.Flags&net.FlagUp != 0, i.Flags&net.FlagLoopback != 0; up != loopback {
			t.Errorf("interface %s has flags %v", i.Name, i.Flags)
		}
	}
}

func TestAccounts(t *testing.T) {
	for name, m := range map[string]*rig.Machine{rig.User: rig.New(t), "root": rig.New(t, rig.AsRoot)} {
		if got := m.Run("id", "-un").OK().Stdout; got != name+"\n" {
			t.Errorf("running as %q, want %q", got, name)
		}
	}
}

func TestEnvironmentIsEmpty(t *testing.T) {
	m := rig.New(t)
	if env := m.Run("env").OK().Stdout; strings.Count(env, "\n") != len(m.Env) || strings.HasPrefix(m.Home, os.TempDir()) {
		t.Errorf("home %s, environment:\n%s", m.Home, env)
	}
}

// The control for every test that expects a file to be missing.
func TestUnguardedClaudeDoesAsItIsTold(t *testing.T) {
	m := rig.New(t)
	s := m.Claude().Run(
		rig.Bash("shell", "touch inside ~/outside && echo done"),
		rig.Tool("write", "Write", "file_path", m.Path("~/written"), "content", "x"),
		rig.Bash("failure", "exit 7"),
	)
	s.WantOK("shell", "done")
	s.WantError("failure", "7")
	m.WantFiles("inside", "~/outside", "~/written")
}
