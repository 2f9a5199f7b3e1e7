package daemon_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/policyd/policyd/internal/wire"
	pb "github.com/policyd/policyd/proto/policyd/v1"
	"github.com/policyd/policyd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "claude") }

const askToTouch = "approvals: {notify: false}\nrules:\n  - {id: ask-touch, ask: {command: touch asked}}\n"

// desk is a machine with a running daemon, and a client of it.
type desk struct {
	*rig.Machine
	t   *testing.T
	api pb.PolicyServiceClient
}

func newDesk(t *testing.T, config string) desk {
	t.Parallel()
	m := rig.New(t, rig.AsSelf)
	m.Configure(config)
	m.DaemonPID()
	conn, err := grpc.NewClient("unix://"+m.Path("~/.policyd/run/policyd.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return desk{m, t, pb.NewPolicyServiceClient(conn)}
}

// attend watches as an approver until the test ends.
func (d desk) attend() {
	stream, err := d.api.WatchApprovals(d.t.Context(), &pb.WatchApprovalsRequest{Approver: true})
	if err == nil {
		_, err = stream.Header()
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d desk) pending() []gjson.Result {
	return gjson.Get(d.Policyd("approvals", "--json").OK().Stdout, "asks").Array()
}

// only waits until the queue has just one ask, and returns its id.
func (d desk) only(waiting bool) (id string) {
	d.Await("one ask", func() bool {
		asks := d.pending()
		if len(asks) == 1 && asks[0].Get("waiting").Bool() == waiting {
			id = asks[0].Get("id").Str
		}
		return id != ""
	})
	return id
}

func (d desk) touch() (wait func() rig.Result) {
	return d.Start(d.Command("policyd", "run", "--session", "s", "touch", "asked"))
}

func TestACallWaitsPastTheClientsDeadline(t *testing.T) {
	d := newDesk(t, askToTouch)
	d.attend()
	held := d.touch()
	id := d.only(true)
	time.Sleep(wire.Deadline + time.Second)
	d.Policyd("approve", id).OK()
	held().OK()
	d.WantFiles("asked")
	if log := d.Log().About("touch asked"); len(log.Records) != 1 || !gjson.Get(log.Records[0].Line, "approved").Bool() {
		t.Errorf("want one approved decision:\n%v", log)
	}
}

func TestAWaitEndsWithItsClientOrTheDaemon(t *testing.T) {
	d := newDesk(t, askToTouch)
	d.attend()
	client := d.Command("policyd", "run", "--session", "s", "touch", "asked")
	gone := d.Start(client)
	id := d.only(true)
	_ = client.Process.Kill()
	gone()
	d.only(false)

	held := d.touch()
	d.only(true)
	d.Policyd("stop").OK()
	held().Want(wire.ExitNotRun, "queued as ask "+id, "Carry on")
	d.WantNoFiles("asked")
}

func TestAGrantLiftsNoDenialThatCameWhileItWaited(t *testing.T) {
	for rule, meanwhile := range map[string]func(desk){
		"session-cap": func(d desk) { d.Policyd("run", "--session", "s", "true").OK() },
		"no-touch": func(d desk) {
			d.Configure(askToTouch + "  - {id: no-touch, deny: {command: touch}}\n")
			d.Await("the new policy", func() bool { return strings.Contains(d.Policyd("run", "--explain", "touch", "x").Stdout, "no-touch") })
		},
	} {
		t.Run(rule, func(t *testing.T) {
			d := newDesk(t, askToTouch+"caps: [{per: session, limit: 1}]\n")
			d.attend()
			held := d.touch()
			id := d.only(true)
			meanwhile(d)
			d.Policyd("approve", id, "--for", "always").OK()
			held().Want(wire.ExitNotRun, rule)
			d.WantNoFiles("asked")
		})
	}
}

func TestARetryGetsTheBoxThatWasAskedFor(t *testing.T) {
	d := newDesk(t, askToTouch)
	d.Mkdir("~/notes")
	d.Write("mark.sh", "#!/bin/sh\ntouch \"$HOME/escaped\"\n")
	widened := []string{"run", "sh", "-c", "./mark.sh; touch ~/notes/today"}
	d.Policyd(widened...).Want(wire.ExitNotRun)
	d.Policyd(widened...).Want(wire.ExitNotRun)
	d.Policyd("approve", d.only(false)).OK()
	d.Policyd(widened...).OK()
	d.WantFiles("~/notes/today")
	d.WantNoFiles("~/escaped")

	d.Policyd("run", "--outside", "./mark.sh").Want(wire.ExitNotRun)
	id := d.only(false)
	d.Policyd("approve", id).OK()
	d.Policyd("run", "--outside", "./mark.sh").OK()
	d.WantFiles("~/escaped")
	d.Policyd("log", "--json").Want(0, "grant "+id)
	d.Policyd("run", "--outside", "./mark.sh").Want(wire.ExitNotRun)
}

func TestEvaluateNeverWaitsAndABudgetCanBeGranted(t *testing.T) {
	d := newDesk(t, askToTouch+"budgets: [{per: session, ask_at_usd: [1, 2]}]\n")
	d.attend()
	want := func(command, verdict string) {
		t.Helper()
		got, err := d.api.Evaluate(t.Context(), &pb.EvaluateRequest{Session: "s", Cwd: d.Workspace, Target: &pb.EvaluateRequest_Command{Command: command}})
		if err != nil || got.GetVerdict() != verdict {
			t.Fatalf("%s: want %s, got %v, %v", command, verdict, got, err)
		}
	}
	for range 2 {
		if _, err := d.api.ReportUsage(t.Context(), &pb.ReportUsageRequest{Session: "s", Cost: &pb.ReportUsageRequest_CostUsd{CostUsd: 1}}); err != nil {
			t.Fatal(err)
		}
		want("ls", "ask")
		want("pwd", "ask")
		d.Policyd("approve", d.only(false), "--for", "session").OK()
		want("pwd", "allow")
		want("ls", "allow")
	}
	want("touch asked", "ask")
}

func TestADialogAndTheQueueShareOneAsk(t *testing.T) {
	d := newDesk(t, askToTouch)
	claude := d.GuardedClaude()
	claude.Mode, d.Env["CLAUDE_CODE_SESSION_ID"] = "default", "s"
	propose := func(want string) {
		t.Helper()
		if got := claude.Judge("s", rig.Bash("call", "touch asked")); got != want {
			t.Fatalf("got %q, want %s", got, want)
		}
	}
	run := func() rig.Result {
		return d.Run("~/.policyd/bin/claude-code-shell", fmt.Sprintf("source %s 2>/dev/null || true && eval 'touch asked' < /dev/null && pwd -P >| /tmp/claude-0a-cwd",
			d.Path("~/.claude/shell-snapshots/snapshot-bash-a.sh")))
	}
	propose("ask")
	d.Policyd("reject", d.only(false)).OK()
	run().Want(wire.ExitNotRun, "rejected")
	d.WantNoFiles("asked")

	propose("ask")
	id := d.only(false)
	run().OK()
	d.WantFiles("asked")
	d.Policyd("approve", id).Want(1, "already")

	propose("ask")
	d.Policyd("approve", d.only(false)).OK()
	run().OK()

	propose("ask")
	d.Policyd("approve", d.only(false)).OK()
	propose("allow")
	run().OK()
}
