package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	pb "github.com/policyd/policyd/proto/policyd/v1"
	"github.com/policyd/policyd/test/rig"
)

const askToTouch = "approvals: {notify: false}\n" + touchRules

// touches starts the command that is asked about, and returns the function that says whether it ran.
func touches(m *rig.Machine, session string) (ran func() bool) {
	wait := m.Start(m.Command("policyd", "run", "--session", session, "--", "touch", "asked"))
	return func() bool {
		wait()
		return os.Remove(m.Path("asked")) == nil
	}
}

func wantAskedToRun(t *testing.T, m *rig.Machine, session string, want bool) {
	t.Helper()
	if ran := touches(m, session)(); ran != want {
		t.Fatalf("in session %s, ran = %t\n%s", session, ran, m.Log())
	}
}

func pendingAsks(m *rig.Machine) []gjson.Result {
	return gjson.Get(m.Policyd("approvals", "--json").OK().Stdout, "asks").Array()
}

// newestAsk waits for an ask, and returns the id of the last in the queue.
func newestAsk(m *rig.Machine) (id string) {
	m.Await("an ask", func() bool {
		for _, ask := range pendingAsks(m) {
			id = ask.Get("id").Str
		}
		return id != ""
	})
	return id
}

func TestApprovalScopes(t *testing.T) {
	t.Parallel()
	for scope, want := range map[string]struct{ again, elsewhere bool }{"once": {}, "session": {again: true}, "always": {true, true}} {
		t.Run(scope, func(t *testing.T) {
			m := machine(t)
			m.Configure(askToTouch)
			refused := m.Policyd("run", "--session", "mine", "--", "touch", "asked")
			id := newestAsk(m)
			refused.Want(126, "ask-touch", id)
			m.WantNoFiles("asked")

			m.Policyd("stop").OK()
			m.Policyd("approvals").Want(0, "Ask "+id, "touch asked", "write "+m.Path("asked"), "ask-touch", "mine", "stays in the box")
			m.Policyd("approve", id, "--for", "ever").Want(1, "once, session or always")
			m.Policyd("approve", id, "--for", scope).OK()
			m.Policyd("stop").OK()
			wantAskedToRun(t, m, "theirs", want.elsewhere)
			wantAskedToRun(t, m, "mine", true)
			wantAskedToRun(t, m, "mine", want.again)
			m.Policyd("log", "show", id, "--json").Want(0, `"by":"`+rig.User+`"`, `"via":"cli"`)
			if want.again {
				m.Policyd("approvals", "grants").Want(0, "Grant "+id+", "+scope, "touch asked")
				m.Policyd("approvals", "revoke", id).OK()
				wantAskedToRun(t, m, "mine", false)
			}
			m.Policyd("approvals", "revoke", id).Want(1, "approvals grants")
		})
	}
}

func TestApprovalFirstAnswerWins(t *testing.T) {
	m := machine(t)
	m.Configure(askToTouch)
	wantAskedToRun(t, m, "s", false)
	id := newestAsk(m)
	m.Policyd("reject", id).OK()
	m.Policyd("approve", id).Want(1, "already")
	m.Policyd("approve", "99999").Want(1, "no ask")
	wantAskedToRun(t, m, "s", false)

	wantAskedToRun(t, m, "race", false)
	id = newestAsk(m)
	approve, reject := m.Start(m.Command("policyd", "approve", id)), m.Start(m.Command("policyd", "reject", id))
	approved, rejected := approve().Exit == 0, reject().Exit == 0
	if approved == rejected {
		t.Fatalf("approved = %t, rejected = %t", approved, rejected)
	}
	wantAskedToRun(t, m, "race", approved)
}

func TestApprovalOverGRPC(t *testing.T) {
	m := machine(t, rig.AsSelf)
	m.Configure(askToTouch)
	client := pb.NewPolicyServiceClient(dial(t, m))
	stream, err := client.WatchApprovals(t.Context(), &pb.WatchApprovalsRequest{Approver: true})
	if err == nil {
		_, err = stream.Header()
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, approve := range []bool{true, false} {
		ran := touches(m, "s")
		var event *pb.WatchApprovalsResponse
		for event.GetType() != "asked" || !event.GetAsk().GetWaiting() {
			if event, err = stream.Recv(); err != nil {
				t.Fatal(err)
			}
		}
		m.WantNoFiles("asked")
		if _, err := client.AnswerApproval(t.Context(), &pb.AnswerApprovalRequest{Id: event.GetAsk().GetId(), Approve: approve}); err != nil {
			t.Fatal(err)
		}
		if ran() != approve {
			t.Fatalf("approve = %t, and the command did otherwise", approve)
		}
	}

	m.Configure("approvals: {notify: false, wait: 1s}\nrules: [{id: brief, ask: {command: touch late}}]")
	m.Await("the new policy", func() bool { return strings.Contains(m.Policyd("run", "--explain", "touch", "late").Stdout, "brief") })
	m.Policyd("run", "touch", "late").Want(126, "expired")
	m.WantNoFiles("late")
}

func TestApprovalInATerminal(t *testing.T) {
	m := machine(t)
	m.Configure(askToTouch)
	term := m.Terminal(m.Write("~/watch.sh", "#!/bin/sh\nstty -g >~/before\npolicyd approvals --watch\nstty -g >~/after\necho left $?\nexec cat\n"))
	answer := func(key string) {
		t.Helper()
		term.Await("Answer " + newestAsk(m) + ":")
		term.Press(key)
	}
	term.Await("Watching")
	term.Press("a", "o")
	ran := touches(m, "first")
	if answer("r"); ran() {
		t.Fatal("a rejected command ran")
	}
	ran = touches(m, "second")
	if answer("o"); !ran() {
		t.Fatal("an approved command did not run")
	}

	m.Policyd("stop").OK()
	term.Await("has stopped")
	m.DaemonPID()
	m.Await("the watcher's return", func() bool { return strings.Count(term.Screen(), "Watching") == 2 })
	ran = touches(m, "third")
	if answer("s"); !ran() {
		t.Fatal("an approved command did not run")
	}
	wantAskedToRun(t, m, "third", true)

	term.Press("C-c")
	if term.Await("left"); m.Read("~/before") != m.Read("~/after") {
		t.Error("the terminal was not restored")
	}
}

func TestApprovalStreamAndWebhookHoldNothing(t *testing.T) {
	m := machine(t)
	var posted atomic.Value
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted.Store(string(body))
		<-t.Context().Done()
	}))
	t.Cleanup(hook.Close)
	m.Configure(fmt.Sprintf("approvals: {notify: false, webhook: %q}\n%s", hook.URL, touchRules))
	m.Write("~/events", "")
	cmd := m.Command("sh", "-c", "exec policyd approvals --watch --json >~/events 2>&1")
	wait := m.Start(cmd)
	m.Await("the watch", func() bool { return strings.Contains(m.Read("~/events"), "Watching") })

	const secret = "ghp_madeUpForThisTest0123456789abcdefghij"
	m.Policyd("run", "env", "GH_TOKEN="+secret, "touch", "asked").Want(126)
	m.Await("the event and the post", func() bool { return posted.Load() != nil && strings.Contains(m.Read("~/events"), `"waiting":false`) })
	if body := posted.Load().(string); gjson.Get(body, "id").Str != newestAsk(m) || strings.Contains(body, secret) {
		t.Errorf("the webhook got %s", body)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	wait().OK()
}

func TestApprovalOfAnUnknownHost(t *testing.T) {
	m := machine(t)
	var hits atomic.Int32
	site, url := namedSite(t, "site.test", func(http.ResponseWriter, *http.Request) { hits.Add(1) })
	m.Write("~/ca.pem", site.CA)
	m.Configure("approvals: {notify: false}\nnetwork: {allow_private: [127.0.0.1], extra_ca: ~/ca.pem}")
	m.Write("fetch.sh", "#!/bin/sh\ncurl -sf "+url+"/data\n")
	fetch := func(session string) func() rig.Result {
		return m.Start(m.Command("policyd", "run", "--session", session, "./fetch.sh"))
	}
	if r := fetch("queued")(); r.Exit == 0 || hits.Load() != 0 {
		t.Fatalf("an unknown host was reached: %v", r)
	}
	m.Policyd("approvals").Want(0, "site.test")
	m.Policyd("approve", newestAsk(m), "--for", "session").OK()
	fetch("queued")().OK()

	term := m.Terminal("policyd", "approvals", "--watch")
	term.Await("Watching")
	held := fetch("watched")
	term.Await("Answer " + newestAsk(m) + ":")
	term.Press("o")
	if held().OK(); hits.Load() != 2 {
		t.Errorf("the site had %d requests, not 2", hits.Load())
	}
}

func TestApprovalOfAManagedAsk(t *testing.T) {
	m := rig.New(t)
	m.Manage("config.yaml", askToTouch)
	wantAskedToRun(t, m, "s", false)
	id := newestAsk(m)
	m.Policyd("approve", id, "--for", "session").Want(1, "once at a time")
	m.Policyd("approve", id, "--for", "always").Want(1, "once at a time")
	m.Policyd("approve", id).OK()
	wantAskedToRun(t, m, "s", true)
	wantAskedToRun(t, m, "s", false)
}

func TestApprovalIsNotTheAgents(t *testing.T) {
	m := machine(t)
	m.Configure(askToTouch)
	wantAskedToRun(t, m, "s", false)
	id := newestAsk(m)
	for _, args := range []string{
		"approve " + id, "reject " + id, "approvals revoke " + id, "approvals --watch", "approvals --watch=true", "--watch=true approvals",
		"--json approve --for always " + id, "approve " + id + " --help=false", "approve " + id + " -h=false", "approvals --full revoke " + id,
	} {
		m.Policyd("check", "policyd "+args).Want(2, "disable-policyd")
	}
	for _, args := range []string{"approvals", "approvals --full --json", "approvals grants", "approve --help"} {
		m.Policyd("check", "policyd "+args).Want(0)
	}
	// Policy does not read a script, so here the box alone stands in the way.
	unseen(m, "touch tried; policyd approve "+id+" && touch answered").Want(1, "inside a box")
	m.WantFiles("tried")
	m.WantNoFiles("answered")
	wantAskedToRun(t, m, "s", false)
}
