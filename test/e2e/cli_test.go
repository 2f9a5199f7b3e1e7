package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
)

func TestCheck(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	m.Policyd("check", "touch allowed").Want(0, "allow")
	m.Policyd("check", "nice -n 5 sh -c 'touch denied'").Want(2, "deny", "no-touch")
	m.Policyd("check", "touch asked").Want(3, "ask", "A person decides.")
	m.Policyd("check", "echo 'unclosed").Want(3, "parse")
	m.Policyd("check", "--cwd", m.Path("~/.policyd"), "touch x.rego").Want(2, "hardline")
	m.Policyd("check").Want(1)
	m.WantNoFiles("allowed", "~/.policyd/run", "~/.policyd/state")
}

func TestCheckBatch(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	const input = `{"command": "touch allowed", "note": "ignored"}
{"command": "touch denied"}
{"tool": "Read", "path": "README.md"}
{"tool": "Read", "path": "~/.ssh/id_ed25519"}
{"tool": "Write", "path": "~/elsewhere"}
{"tool": "Edit", "path": "~/.policyd/config.yaml"}
`
	want := []string{"allow default", "deny user", "allow default", "ask default", "ask default", "deny hardline"}
	for _, text := range []string{input, "\ufeff" + strings.ReplaceAll(input, "\n", "\r\n")} {
		var got []string
		for line := range strings.Lines(m.Pipe(text, "policyd", "check", "--batch").OK().Stdout) {
			got = append(got, gjson.Get(line, "verdict").String()+" "+gjson.Get(line, "layer").String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRunPassesEverythingThrough(t *testing.T) {
	m := machine(t)
	out := m.Pipe("from stdin\n", "policyd", "run", "--", "sh", "-c", "cat; echo to stderr >&2; exit 7")
	if out.Exit != 7 || out.Stdout != "from stdin\n" || out.Stderr != "to stderr\n" {
		t.Error(out)
	}
	words := []string{"two words", "", "it's", "$HOME", "*", "a\nb", "--help", "é"}
	out = m.Policyd(append([]string{"run", "--", "printf", "%s|"}, words...)...)
	if out.Stdout != strings.Join(words, "|")+"|" {
		t.Error(out)
	}
	large := strings.Repeat("0123456789abcde\n", 1<<18)
	if out := m.Pipe(large, "policyd", "run", "--", "cat"); out.Stdout != large {
		t.Errorf("%d bytes of %d came back", len(out.Stdout), len(large))
	}
	m.Policyd("run", "--", "sh", "-c", "kill -TERM $$").Want(128 + int(syscall.SIGTERM))
}

func TestRunRefuses(t *testing.T) {
	m := machine(t)
	m.Configure(touchRules)
	m.Policyd("run", "--session", "job", "--", "touch", "denied").Want(126, "Write a note instead.")
	m.Policyd("run", "--", "touch", "asked").Want(126, "A person decides.")
	m.Policyd("run", "--outside", "--", "touch", "outside").Want(126)
	m.WantNoFiles("denied", "asked", "outside")
	m.Log().Want("touch denied", rig.Record{Verdict: "deny", Rule: "no-touch", Session: "job"})
}

func TestRunForwardsSignals(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			m := machine(t)
			m.Write("wait.sh", fmt.Sprintf("#!/bin/sh\ntrap 'touch caught; exit 42' %d\ntouch ready\nwhile :; do sleep 0.1; done\n", sig))
			run := m.Command("policyd", "run", "--", "./wait.sh")
			wait := m.Start(run)
			m.Await("the command to start", func() bool { return m.Exists("ready") })
			signal(t, run.Process.Pid, sig)
			wait().Want(42)
			m.WantFiles("caught")
		})
	}
}

func TestSessionIsOneComputer(t *testing.T) {
	m := machine(t)
	m.Write("start.sh", "#!/bin/sh\nsleep 600 </dev/null >/dev/null 2>&1 &\necho $! > pid\n")
	m.Write("find.sh", "#!/bin/sh\nps -p \"$(cat pid)\" -o command= | grep -qx 'sleep 600'\n")
	m.Policyd("run", "--session", "one", "--", "./start.sh").OK()
	m.Policyd("run", "--session", "one", "--", "./find.sh").Want(0)
	m.Policyd("run", "--session", "two", "--", "./find.sh").Want(1)
}

func TestBoxCannotReachTheDaemon(t *testing.T) {
	m := machine(t, rig.SystemWide)
	pid := m.DaemonPID()
	m.Write("stop.sh", "#!/bin/sh\npolicyd stop\ntouch tried\n")
	m.Policyd("run", "--", "./stop.sh")
	m.WantFiles("tried")
	if m.DaemonPID() != pid {
		t.Error("a script in the box stopped the daemon")
	}
}
