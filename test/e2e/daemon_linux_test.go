package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

func TestDaemonStartsClean(t *testing.T) {
	m := machine(t)
	for _, name := range []string{"ANTHROPIC_API_KEY", "BASH_ENV", "GIT_DIR", "SET_BY_A_PROJECT"} {
		m.Env[name] = "canary"
	}
	proc := fmt.Sprint("/proc/", m.DaemonPID())
	if env := m.Read(proc + "/environ"); strings.Contains(env, "canary") || !strings.Contains(env, "PATH=") {
		t.Errorf("the daemon's environment is %q", env)
	}
	if cwd, err := os.Readlink(proc + "/cwd"); err != nil || cwd == m.Workspace {
		t.Errorf("the daemon's directory is %q, %v", cwd, err)
	}
}

func TestNoBoxNoRun(t *testing.T) {
	t.Parallel()
	// Each fault is real: an outer bwrap takes away what the box needs.
	for name, fault := range map[string]func(*rig.Machine) []string{
		"bwrap is missing":       func(m *rig.Machine) []string { return []string{"--ro-bind", "/dev/null", m.Program("bwrap")} },
		"namespaces are refused": func(*rig.Machine) []string { return []string{"--unshare-user", "--disable-userns"} },
	} {
		t.Run(name, func(t *testing.T) {
			m := machine(t)
			args := append([]string{"--dev-bind", "/", "/"}, fault(m)...)
			const script = "policyd run -- touch ran; status=$?; policyd stop >/dev/null; exit $status"
			m.Run("bwrap", append(args, "sh", "-c", script)...).Want(126, "policyd", "bwrap")
			m.WantNoFiles("ran")
		})
	}
}
