package daemon

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/egressproxy"
	"github.com/policyd/policyd/internal/engine"
)

// ruleProxy is reported for what the proxy refuses by itself.
const ruleProxy = "proxy"

// running knows the boxed commands under way, and the sessions whose proxy is served.
type running struct {
	mu      sync.Mutex
	byToken map[string]*command
	served  map[string]bool
	offline sync.Map // by session, the *action.Result that limits its network
}

func (r *running) add(cmd *command) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byToken == nil {
		r.byToken = map[string]*command{}
	}
	r.byToken[cmd.token] = cmd
}

func (r *running) remove(cmd *command) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byToken, cmd.token)
}

// find returns the command of a session that holds a token, or nil.
func (r *running) find(session, token string) *command {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cmd := r.byToken[token]; cmd != nil && cmd.question.Action.Session == session {
		return cmd
	}
	return nil
}

func (d *daemon) bundleDir() string { return d.machine.Own().Home + "/ca" }

func (d *daemon) proxySettings() egressproxy.Settings {
	s := d.engine.Policy("").Settings()
	return egressproxy.Settings{Credentials: s.Credentials, AllowPrivate: s.Network.Prefixes(), ExtraCA: d.machine.Path(s.Network.ExtraCA)}
}

// serveProxy makes sure that a session's relay has a proxy to reach.
func (d *daemon) serveProxy(session string) error {
	d.running.mu.Lock()
	defer d.running.mu.Unlock()
	path := d.boxes.ProxySocket(session)
	// A session whose computer was replaced has lost its socket.
	if d.running.served[session] && exists(path) {
		return nil
	}
	l, err := listen(path)
	if err != nil {
		return err
	}
	if d.running.served == nil {
		d.running.served = map[string]bool{}
	}
	d.running.served[session] = true
	go d.proxy.Serve(l, session)
	return nil
}

func (d *daemon) stopProxy(session string) {
	d.running.mu.Lock()
	defer d.running.mu.Unlock()
	delete(d.running.served, session)
	d.running.offline.Delete(session)
	d.proxy.EndSession(session)
}

// tend clears up after sessions that ended without saying so.
func (d *daemon) tend(ctx context.Context) {
	for tick := time.Tick(10 * time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		d.tickets.sweep()
		if err := d.desk.Sweep(); err != nil {
			d.Log.Error().Err(err).Msg("cannot expire old asks")
		}
		d.running.mu.Lock()
		live := d.boxes.Sessions()
		for session := range d.running.served {
			if !slices.Contains(live, session) {
				delete(d.running.served, session)
				d.proxy.EndSession(session)
			}
		}
		d.running.mu.Unlock()
	}
}

// judge is policy, as the proxy sees it.
type judge struct{ *daemon }

// rule decides a request, and returns the command that made it if that is known.
func (j judge) rule(ctx context.Context, req egressproxy.Request) (ruling, *command, error) {
	a := action.Action{Kind: action.KindRequest, Session: req.Session, Tool: "proxy", Effects: append([]action.Effect{req.Effect}, req.Pushes...)}
	cmd := j.running.find(req.Session, req.Token)
	if cmd != nil {
		from := cmd.question.Action
		a.Harness, a.Agent, a.Turn, a.Call, a.Cwd = from.Harness, from.Agent, from.Turn, from.Call, from.Cwd
	}
	r, err := j.frame(a, "/")
	if err != nil {
		return r, nil, err
	}
	if cmd != nil {
		r.question.Approved = append(cmd.asks(), cmd.excused()...)
		// A rule that allows a host for one command was met at the hook.
		for _, m := range cmd.Matches {
			if m.Verdict == action.Ask && m.Lifted != "" && m.Effect != nil && slices.ContainsFunc(cmd.Widens, sameAs(*m.Effect)) {
				r.question.Approved = append(r.question.Approved, m)
			}
		}
	} else {
		r.question.Action.Harness = r.question.Session.Harness
	}
	if req.Refusal == "" {
		r.Decision = r.policy.Decide(ctx, r.question)
		j.keepOffline(&r, cmd)
	} else {
		r.Decision = engine.Refusal(action.LayerHardline, ruleProxy, req.Refusal)
		r.Instead, r.Parts, r.Revision = "", []action.Part{{Effects: a.Effects}}, r.policy.Revision()
	}
	return r, cmd, nil
}

func sameAs(e action.Effect) func(action.Effect) bool {
	return func(other action.Effect) bool { return other.String() == e.String() }
}

// Request implements egressproxy.Judge.
func (j judge) Request(ctx context.Context, req egressproxy.Request) (action.Result, error) {
	var cmd *command
	r := j.await(mayWait(ctx, holdRequest), func(string) (r ruling) {
		r, cmd = j.decideRequest(ctx, req)
		return r
	})
	if cmd != nil && r.Verdict != action.Allow {
		cmd.refused(req.Effect, r.Result)
		if r.Verdict == action.Deny && r.ask.ID != "" {
			cmd.unanswered.Store(r.claim.Key, r.Result)
		}
	}
	return r.Result, nil
}

// decideRequest judges and records a request. One that waited gets a second record,
// which names the credentials that it was then given.
func (j judge) decideRequest(ctx context.Context, req egressproxy.Request) (ruling, *command) {
	r, cmd, err := j.rule(ctx, req)
	if err != nil {
		return ruling{Decision: j.unrecorded(err)}, nil
	}
	record := j.recordOf(r)
	if record.Widens = nil; cmd != nil {
		record.Ref = cmd.record
	}
	err = j.commit(func(tx *audit.Tx) error {
		if r.Verdict == action.Ask {
			if err := j.answerRequest(tx, &r, record, cmd); err != nil {
				return err
			}
		}
		if r.Verdict == action.Allow {
			record.Credentials = req.Credentials
		}
		return j.enter(tx, &r, record, "")
	})
	if err != nil {
		return ruling{Decision: j.unrecorded(err)}, nil
	}
	return r, cmd
}

// answerRequest is takeAnswer, but an answer for once lasts as long as the command that claimed it.
func (j judge) answerRequest(tx *audit.Tx, r *ruling, record *audit.Record, cmd *command) error {
	if cmd == nil {
		return j.takeAnswer(tx, r, record, false)
	}
	key := claimOf(*r, cmd.alone).Key
	if reply, ok := cmd.answers.Load(key); ok {
		r.apply(reply.(*approval.Reply), record)
		return nil
	}
	err := j.takeAnswer(tx, r, record, cmd.alone)
	if r.reply != nil && r.reply.Scope == approval.Once {
		cmd.answers.Store(key, r.reply)
	} else if refusal, ok := cmd.unanswered.Load(key); ok && r.reply == nil {
		r.Result = refusal.(action.Result)
		record.Result = r.Result
	}
	return err
}

// Tunnel implements egressproxy.Judge.
func (j judge) Tunnel(session, host string, port int) bool {
	workspace, err := j.workspace(session, "/")
	return err == nil && j.engine.Policy(workspace.Root).Tunnels(host, port)
}

// stillAllows says whether a request under way may go on under a new policy.
func (j judge) stillAllows(req egressproxy.Request) bool {
	r, cmd, err := j.rule(context.Background(), req)
	if err != nil || r.Verdict != action.Ask {
		return err == nil && r.Verdict == action.Allow
	}
	claim := claimOf(r, false)
	if cmd != nil {
		if reply, ok := cmd.answers.Load(claim.Key); ok {
			return !reply.(*approval.Reply).Rejected
		}
	}
	return j.desk.Covers(claim)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
