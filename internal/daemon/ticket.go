package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/action"
)

const (
	// launchGrace keeps a ticket whose call the harness reports as started. It says
	// so for a background command before that command has reached the daemon.
	launchGrace = 30 * time.Second
	// ticketLife outlasts a dialog left open overnight.
	ticketLife           = 24 * time.Hour
	maxTicketsPerSession = 512
)

// A ticket is a hook's allow or ask, waiting to learn whether the call went
// ahead. A harness runs an asked call only once a person has approved it, so
// redeeming the ticket is the proof of approval. Tickets are kept in memory: after
// a restart a command is decided afresh, and an ask is refused.
type ticket struct {
	ruling
	expires time.Time
	started bool
	// unseen marks an ask that the harness may drop, until it reports its dialog.
	unseen bool
	// settle records an ask's approval, once, and returns the final decision.
	settle func() action.Decision
}

type tickets struct {
	mu        sync.Mutex
	bySession map[string][]*ticket
}

// issue leaves a ticket for a ruling.
func (d *daemon) issue(r ruling, mayDropAsk bool) {
	r.question.Action.Args = nil // may be a whole file
	k := &ticket{ruling: r, expires: time.Now().Add(ticketLife), unseen: r.inDialog && mayDropAsk}
	k.settle = sync.OnceValue(func() action.Decision {
		if r.inDialog {
			return d.approved(r)
		}
		if a := r.question.Action; a.Kind != action.KindCommand {
			d.boxes.Accept(a.Session, r.Widens)
		}
		return r.Decision
	})
	t, session := &d.tickets, r.question.Action.Session
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bySession == nil {
		t.bySession = map[string][]*ticket{}
	}
	held := t.bySession[session]
	t.bySession[session] = append(held[max(0, len(held)-maxTicketsPerSession):], k)
}

// shown notes that a person is being asked about a command. The harness does not name the call.
func (t *tickets) shown(dialog action.Action) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, k := range t.bySession[dialog.Session] {
		if a := k.question.Action; k.unseen && a.Command == dialog.Command && a.Agent == dialog.Agent {
			k.unseen = false
			return
		}
	}
}

// void drops a session's tickets that have expired or that drop picks, and
// returns the asks among them that nobody approved.
func (t *tickets) void(session string, drop func(*ticket) bool) (unanswered []*ticket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.bySession[session]) == 0 {
		return nil
	}
	now := time.Now()
	t.bySession[session] = slices.DeleteFunc(t.bySession[session], func(k *ticket) bool {
		gone := now.After(k.expires) || drop(k)
		if gone && k.inDialog && !k.started {
			unanswered = append(unanswered, k)
		}
		return gone
	})
	return unanswered
}

// sweep drops every expired ticket.
func (t *tickets) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for session, held := range t.bySession {
		if !slices.ContainsFunc(held, func(k *ticket) bool { return time.Now().Before(k.expires) }) {
			delete(t.bySession, session)
		}
	}
}

// take redeems a ticket for a command. The route into the box does not say which
// call it serves, so of several for the same text it takes the one that grants
// least: a rejected ask must not ride on an allowed twin.
func (t *tickets) take(session, command string) *ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	best := -1
	held := t.bySession[session]
	for i, k := range held {
		a := k.question.Action
		if a.Kind == action.KindCommand && a.Command == command && time.Now().Before(k.expires) && (best < 0 || k.grants() <= held[best].grants()) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	k := held[best]
	t.bySession[session] = slices.Delete(held, best, best+1)
	return k
}

// grants orders tickets by how much redeeming them would let a command do.
func (k *ticket) grants() int {
	switch {
	case k.unseen:
		return -1
	case k.Verdict == action.Allow && !k.granted():
		return 0
	case k.Boxed:
		return 1 + len(k.Widens)
	}
	return 1 << 30
}

// ran notes that a call went ahead, and returns its ticket if it has one.
func (t *tickets) ran(session, call string) (found *ticket) {
	t.void(session, func(k *ticket) bool {
		if k.question.Action.Call != call || k.started || k.unseen {
			return false
		}
		found, k.started, k.expires = k, true, time.Now().Add(launchGrace)
		return k.question.Action.Kind != action.KindCommand
	})
	return found
}

// redeem turns a command that has come by a harness's route into a final ruling.
// Hook and redemption are one decision, unless policy or the directory changed
// in between and the command now meets a rule that the hook did not report.
//
// An action that is more than the wrapped command has set-up that the adapter does
// not know. It is judged whole by the same test, and no ticket takes it out of the box.
func (d *daemon) redeem(ctx context.Context, a action.Action, wrapped, origin string) ruling {
	k := d.tickets.take(a.Session, wrapped)
	if k == nil {
		return d.decide(ctx, a, origin)
	}
	judged := k.question.Action
	moved, unknownSetup := judged.Cwd != a.Cwd, a.Command != wrapped
	judged.Cwd, judged.Command = a.Cwd, a.Command
	r, err := d.frame(judged, origin)
	if err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	valid := !k.unseen && (k.Boxed || !unknownSetup)
	if valid && (moved || unknownSetup || r.policy.Revision() != k.Revision) {
		r.Decision = r.policy.Decide(ctx, r.question)
		valid = r.Verdict != action.Deny && covers(k.asks(), r.asks()) && r.Boxed == k.Boxed
	}
	if !valid {
		d.refund(k)
		return d.decide(ctx, judged, origin)
	}
	r.Decision, r.record = k.settle(), k.record
	return r
}

// covers reports whether every one of asks was among those approved.
func covers(approved, asks []action.Match) bool {
	return !slices.ContainsFunc(asks, func(m action.Match) bool {
		return !slices.ContainsFunc(approved, func(old action.Match) bool { return old.Result == m.Result })
	})
}
