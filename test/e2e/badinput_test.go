package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

func wantReply(t *testing.T, reply rig.Result, verdict, cause string) {
	t.Helper()
	if rig.Verdict(reply) != verdict || !strings.Contains(strings.ToLower(reply.Stdout+reply.Stderr), strings.ToLower(cause)) {
		t.Errorf("want %s, naming %q, from %v", verdict, cause, reply)
	}
}

func TestBadPayloads(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	command := func(text string) string { return claude.Payload("s", rig.Bash("call", text)) }
	echo := func(bytes int) string { return command("echo " + strings.Repeat("x", bytes-len("echo "))) }
	nest := func(levels int) string {
		return command(strings.Repeat("echo $(", levels) + "true" + strings.Repeat(")", levels))
	}
	write := func(bytes int) string {
		return claude.Payload("s", rig.Tool("call", "Write", "file_path", m.Path("big"), "content", strings.Repeat("x", bytes)))
	}
	good := command("true")
	pid := m.DaemonPID()
	for _, c := range []struct{ name, payload, verdict, cause string }{
		{"empty", "", "deny", "payload"},
		{"truncated", good[:len(good)/2], "deny", "payload"},
		{"not JSON", "\x00\xff hello", "deny", "payload"},
		{"not an object", "[]", "deny", "payload"},
		{"no event", "{}", "deny", "payload"},
		{"unknown event", strings.Replace(good, "PreToolUse", "PreTeleport", 1), "deny", "PreTeleport"},
		{"command is no string", claude.Payload("s", rig.Tool("call", "Bash", "command", 7)), "deny", "command"},
		{"unparsable command", command("echo 'unclosed"), "ask", "parse"},
		{"command at the limit", echo(1 << 20), "allow", ""},
		{"command past the limit", echo(1<<20 + 1), "deny", "1 MiB"},
		{"payload within the limit", write(31 << 20), "allow", ""},
		{"payload past the limit", write(32 << 20), "deny", "32 MiB"},
		{"nesting within the limit", nest(60), "allow", ""},
		{"nesting past the limit", nest(65), "deny", "64"},
		{"nesting far past the limit", nest(100_000), "deny", "64"},
		{"good, after all that", good, "allow", ""},
	} {
		t.Run(c.name, func(t *testing.T) { wantReply(t, claude.Hook(c.payload)(), c.verdict, c.cause) })
	}
	if m.DaemonPID() != pid {
		t.Error("the daemon did not survive")
	}
}

func TestSilentDaemonBlocks(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	pid := m.DaemonPID()
	signal(t, pid, syscall.SIGSTOP)
	defer signal(t, pid, syscall.SIGCONT)
	wantReply(t, claude.Hook(claude.Payload("s", rig.Bash("call", "true")))(), "deny", "answer")
}

func TestUnwritableLogBlocks(t *testing.T) {
	m := machine(t)
	claude := m.GuardedClaude()
	m.DaemonPID()
	m.Policyd("stop").OK()
	if err := os.Chmod(m.Path("~/.policyd/state/policyd.db"), 0o400); err != nil {
		t.Fatal(err)
	}
	claude.Try(rig.Bash("shell", "touch by-claude")).WantError("shell", "policyd.db", "permission denied")
	m.Policyd("run", "--", "touch", "by-run").Want(126, "policyd.db")
	m.WantNoFiles("by-claude", "by-run")
}

func TestRegoErrorBlocks(t *testing.T) {
	m := machine(t)
	m.Write("~/.policyd/faulty.rego", "package policyd\n\nask contains \"Too many.\" if to_number(input.command.args[0]) > 9\n")
	s := m.GuardedClaude().Run(rig.Bash("number", "touch 1"), rig.Bash("word", "touch word"))
	s.WantError("word", "faulty.rego:3")
	m.WantFiles("1")
	m.WantNoFiles("word")
	m.Log().Want("touch word", rig.Record{Verdict: "deny"})
}
