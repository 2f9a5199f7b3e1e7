package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/policyd/policyd/internal/audit"
)

// Outcome is how a wait ended.
type Outcome int

// The outcomes.
const (
	// Queued: the ask is still pending, but no approver, caller or daemon is left to wait.
	Queued Outcome = iota
	// Answered: the ask has left the queue, and deciding again finds any grant.
	Answered
	Rejected
	Expired
)

// hold is shared by the calls that wait on one ask.
type hold struct {
	calls    int
	rejected bool
}

// Changed tells watchers and waiting calls to look again.
func (q *Queue) Changed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wake()
}

func (q *Queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

// update changes what mu guards, and says so.
func (q *Queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.wake()
}

// Close ends every wait and watch. The asks stay queued.
func (q *Queue) Close() { q.update(func() { q.closed = true }) }

// Attended reports whether an approver is watching.
func (q *Queue) Attended() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.approvers > 0 && !q.closed
}

// Wait holds a call until its ask is answered, for as long as an approver watches.
// The ask expires with the last call that waits on it.
func (q *Queue) Wait(ctx context.Context, id string, until time.Time) Outcome {
	var h *hold
	q.update(func() {
		if h = q.held[id]; h == nil {
			h = new(hold)
			q.held[id] = h
		}
		h.calls++
	})
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for late := false; ; {
		outcome, changed := q.look(ctx, id, h, late)
		if changed == nil {
			return outcome
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-timer.C:
			late = true
		}
	}
}

// look ends a wait, or else returns a channel that closes at the next change.
func (q *Queue) look(ctx context.Context, id string, h *hold, late bool) (outcome Outcome, changed <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var e entry
	err := q.view(func(tx *audit.Tx) (err error) {
		e, err = q.find(tx, id)
		return err
	})
	switch {
	case h.rejected:
		outcome = Rejected
	case ctx.Err() != nil:
	case errors.Is(err, ErrSettled):
		outcome = Answered
	case err != nil, q.closed, q.approvers == 0:
	case !late:
		return Queued, q.changed
	case h.calls > 1 || q.commit(func(tx *audit.Tx) error { return expire(tx, e, "nobody answered while the call waited") }) == nil:
		outcome = Expired
	}
	if h.calls--; h.calls == 0 {
		delete(q.held, id)
	}
	q.wake()
	return outcome, nil
}

// Watch implements Desk. A watcher is sent the difference between the queue and
// what it last saw, so nothing piles up behind a slow one.
func (q *Queue) Watch(ctx context.Context, approver bool) <-chan Event {
	if approver {
		q.update(func() { q.approvers++ })
	}
	events := make(chan Event)
	go func() {
		defer close(events)
		if approver {
			defer q.update(func() { q.approvers-- })
		}
		var seen []Ask
		for {
			q.mu.Lock()
			changed, closed := q.changed, q.closed
			q.mu.Unlock()
			pending, err := q.Pending()
			if closed || err != nil {
				return
			}
			for _, event := range difference(seen, pending) {
				select {
				case events <- event:
				case <-ctx.Done():
					return
				}
			}
			seen = pending
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events
}

func difference(before, after []Ask) (events []Event) {
	for _, old := range before {
		if !slices.ContainsFunc(after, func(a Ask) bool { return a.ID == old.ID }) {
			old.Waiting = false
			events = append(events, Event{Settled, old})
		}
	}
	for _, ask := range after {
		if !slices.ContainsFunc(before, func(old Ask) bool { return old.ID == ask.ID && old.Waiting == ask.Waiting }) {
			events = append(events, Event{Asked, ask})
		}
	}
	return events
}
