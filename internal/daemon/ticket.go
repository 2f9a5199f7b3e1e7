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
}

type tickets struct {
	mu        sync.Mutex
	bySession map[string][]*ticket
}

func (t *tickets) issue(r ruling, unseen bool) {
	a := r.question.Action
	// A turn that the user interrupts ends with no word of its batch.
	t.void(a.Session, func(old *ticket) bool {
		return !old.started && old.question.Action.Agent == a.Agent && old.question.Action.Turn != a.Turn
	})
	r.question.Action.Args = nil // may be a whole file
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bySession == nil {
		t.bySession = map[string][]*ticket{}
	}
	held := t.bySession[a.Session]
	t.bySession[a.Session] = append(held[max(0, len(held)-maxTicketsPerSession):], &ticket{ruling: r, expires: time.Now().Add(ticketLife), unseen: unseen})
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

// void drops a session's tickets that have expired or that drop picks.
func (t *tickets) void(session string, drop func(*ticket) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if left := slices.DeleteFunc(t.bySession[session], func(k *ticket) bool { return now.After(k.expires) || drop(k) }); len(left) > 0 {
		t.bySession[session] = left
	} else {
		delete(t.bySession, session)
	}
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
func (t *tickets) take(session, command string) (ruling, bool) {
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
		return ruling{}, false
	}
	r := held[best].ruling
	good := !held[best].unseen
	t.bySession[session] = slices.Delete(held, best, best+1)
	return r, good
}

// grants orders tickets by how much redeeming them would let a command do.
func (k *ticket) grants() int {
	switch {
	case k.unseen:
		return -1
	case k.Verdict == action.Allow:
		return 0
	case k.Boxed:
		return 1 + len(k.Widens)
	}
	return 1 << 30
}

// ran notes that a call went ahead, and returns its ask if that is yet to be recorded as approved.
func (t *tickets) ran(session, call string) (ask ruling, asked bool) {
	t.void(session, func(k *ticket) bool {
		if k.question.Action.Call != call || k.started || k.unseen {
			return false
		}
		if k.Verdict == action.Ask {
			ask, asked = k.ruling, true
		}
		k.started, k.expires, k.Verdict = true, time.Now().Add(launchGrace), action.Allow
		return k.question.Action.Kind != action.KindCommand
	})
	return ask, asked
}

// redeem turns a command that has come by a harness's route into a final ruling.
// Hook and redemption are one decision, unless policy or the directory changed
// in between and the command now meets a rule that the hook did not report.
//
// An action that is more than the wrapped command has set-up that the adapter does
// not know. It is judged whole by the same test, and no ticket takes it out of the box.
func (d *daemon) redeem(ctx context.Context, a action.Action, wrapped, origin string) ruling {
	r, ok := d.tickets.take(a.Session, wrapped)
	unknownSetup := a.Command != wrapped
	if !ok || unknownSetup && !r.Boxed {
		return d.decide(ctx, a, origin, nil)
	}
	judged := r.question.Action
	moved := judged.Cwd != a.Cwd
	judged.Cwd, judged.Command = a.Cwd, a.Command
	now, err := d.frame(judged, origin)
	if err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	if moved || unknownSetup || now.policy.Revision() != r.Revision {
		now.Decision = now.policy.Decide(ctx, now.question)
		if now.Verdict == action.Deny || !covers(r.asks(), now.asks()) || r.Boxed != now.Boxed {
			return d.decide(ctx, judged, origin, nil)
		}
	}
	r.policy, r.question = now.policy, now.question
	r.question.Action.Command = wrapped
	if r.Verdict == action.Ask {
		return d.approved(r, false)
	}
	return r
}

// covers reports whether every one of asks was among those approved.
func covers(approved, asks []action.Match) bool {
	return !slices.ContainsFunc(asks, func(m action.Match) bool {
		return !slices.ContainsFunc(approved, func(old action.Match) bool { return old.Result == m.Result })
	})
}
