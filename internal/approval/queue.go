package approval

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/audit"
)

// Both buckets are keyed by slot.
const (
	askBucket   = "approval.asks"
	replyBucket = "approval.replies"
)

const (
	// MaxPending bounds the queue; past it, the oldest ask expires.
	MaxPending = 200
	// MaxCommandBytes bounds what is queued. A person must be shown all of a command.
	MaxCommandBytes = 64 << 10

	askLife = 24 * time.Hour
	// repeatOf starts the Detail of a decision whose ask was already queued.
	repeatOf = "queued as ask "
)

// replyLife is how long an answer is kept for a call to claim.
var replyLife = map[Scope]time.Duration{Once: 24 * time.Hour, Session: 7 * 24 * time.Hour}

// Claim is an act, and who wants to do it.
type Claim struct {
	Act
	// Holder is the session that may use the answer. It is empty when that session
	// will make no retry, and an answer then serves the next to try the act.
	Holder string
}

func slot(key, holder string) string { return key + "/" + holder }

// entry is a pending ask. Its JSON form is the stored one.
type entry struct {
	Ask
	Claim Claim `json:"claim"`
}

func (e entry) slot() string { return slot(e.Claim.Key, e.Claim.Holder) }

// reply is an answer that a call can claim. Its JSON form is the stored one.
type reply struct {
	Grant
	Via      string `json:"via"`
	Key      string `json:"sha256"`
	Rejected bool   `json:"rejected,omitempty"`
}

// Queue is the Desk. Its state is in the log's transactions, so that an answer, its
// record and the call that uses it cannot disagree.
type Queue struct {
	open   func() (*audit.Store, error)
	always grantsFile
	now    func() time.Time

	// mu may be held around a transaction, and is never taken inside one.
	mu        sync.Mutex
	changed   chan struct{}
	held      map[string]*hold
	approvers int
	closed    bool
}

// NewQueue keeps asks in the log that open returns, and grants for always in a file.
func NewQueue(open func() (*audit.Store, error), grantsPath string) *Queue {
	return &Queue{open: open, always: grantsFile(grantsPath), now: time.Now, changed: make(chan struct{}), held: map[string]*hold{}}
}

func (q *Queue) commit(fn func(*audit.Tx) error) error {
	store, err := q.open()
	if err != nil {
		return err
	}
	return store.Commit(fn)
}

func (q *Queue) view(fn func(*audit.Tx) error) error {
	store, err := q.open()
	if err != nil {
		return err
	}
	return store.View(fn)
}

func each[T any](tx *audit.Tx, bucket string, fn func(key string, value T) error) error {
	return tx.Each(bucket, func(key string, raw json.RawMessage) error {
		var value T
		if err := json.Unmarshal(raw, &value); err != nil {
			return err
		}
		return fn(key, value)
	})
}

// entries lists every stored ask, oldest first.
func entries(tx *audit.Tx) (all []entry, err error) {
	err = each(tx, askBucket, func(_ string, e entry) error {
		all = append(all, e)
		return nil
	})
	slices.SortFunc(all, func(a, b entry) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	return all, err
}

func (q *Queue) stale(e entry) bool  { return q.now().Sub(e.Time) > askLife }
func (q *Queue) lapsed(r reply) bool { return q.now().Sub(r.Time) > replyLife[r.Scope] }

func expire(tx *audit.Tx, e entry, why string) error {
	return errors.Join(tx.Delete(askBucket, e.slot()), tx.Append(&audit.Record{Kind: audit.KindExpiry, Ref: e.ID, Detail: "expired: " + why}))
}

// Post appends a decision's record and queues its ask, unless the same is queued
// already. It returns the queued ask. Call Changed once the transaction is committed.
func (q *Queue) Post(tx *audit.Tx, c Claim, ask Ask, record *audit.Record) (Ask, error) {
	var old entry
	found, err := tx.Get(askBucket, slot(c.Key, c.Holder), &old)
	switch {
	case err != nil:
		return ask, err
	case found && !q.stale(old):
		record.Detail = repeatOf + old.ID
		return old.Ask, tx.Append(record)
	case found:
		err = expire(tx, old, "nobody answered in a day")
	default:
		err = makeRoom(tx)
	}
	if err := errors.Join(err, tx.Append(record)); err != nil {
		return ask, err
	}
	ask.ID, ask.Time, ask.OnceOnly = record.ID, q.now().UTC(), c.OnceOnly
	return ask, tx.Put(askBucket, slot(c.Key, c.Holder), entry{ask, c})
}

// makeRoom expires the oldest ask of the session that has the most, so that one
// busy agent does not push out another's.
func makeRoom(tx *audit.Tx) error {
	count := 0
	if err := tx.Each(askBucket, func(string, json.RawMessage) error { count++; return nil }); err != nil || count < MaxPending {
		return err
	}
	all, err := entries(tx)
	if err != nil {
		return err
	}
	held := map[string]int{}
	for _, e := range all {
		held[e.Claim.Holder]++
	}
	return expire(tx, slices.MaxFunc(all, func(a, b entry) int { return held[a.Claim.Holder] - held[b.Claim.Holder] }), "the queue was full")
}

// Reply is a person's answer, as the call that claims it sees it.
type Reply struct {
	Grant
	Via      string
	Rejected bool
}

// Take returns the answer that covers an act, if there is one, and uses up one
// that was for once. A rejection is reported once too; after that the act asks anew.
func (q *Queue) Take(tx *audit.Tx, c Claim) (*Reply, error) {
	r, at, err := q.lookUp(tx, c)
	if r != nil && r.Scope == Once {
		err = tx.Delete(replyBucket, at)
	}
	return r, err
}

// Covers reports whether a grant for the session or for always covers an act.
func (q *Queue) Covers(c Claim) (covered bool) {
	_ = q.view(func(tx *audit.Tx) error {
		r, _, err := q.lookUp(tx, c)
		covered = r != nil && r.Scope != Once
		return err
	})
	return covered
}

func (q *Queue) lookUp(tx *audit.Tx, c Claim) (found *Reply, at string, err error) {
	for _, at := range []string{slot(c.Key, c.Holder), slot(c.Key, "")} {
		var r reply
		if stored, err := tx.Get(replyBucket, at, &r); err != nil {
			return nil, "", err
		} else if stored && !q.lapsed(r) && (r.Scope == Once || !c.OnceOnly) {
			return &Reply{r.Grant, r.Via, r.Rejected}, at, nil
		}
	}
	grants, _ := q.always.read() // a file that cannot be read grants nothing, and Grants says why
	for _, r := range grants {
		if r.Key == c.Key && r.Scope == Always && !c.OnceOnly {
			return &Reply{r.Grant, r.Via, false}, "", nil
		}
	}
	return nil, "", nil
}

// Withdraw takes an ask that a harness's dialog approved out of the queue. If it
// had been answered here first, it returns that answer. Call Changed afterwards.
func (q *Queue) Withdraw(tx *audit.Tx, c Claim, id string) (*Reply, error) {
	if r, _, err := q.lookUp(tx, c); err != nil {
		return nil, err
	} else if r != nil && r.ID == id {
		return q.Take(tx, c)
	}
	return nil, tx.Delete(askBucket, slot(c.Key, c.Holder))
}

// EndSession ends a session's grants. Its asks stay, with the approvals that it
// never used, because a headless agent's retry is a new session.
func (q *Queue) EndSession(session string) error {
	if session == "" {
		return nil
	}
	defer q.Changed()
	return q.commit(func(tx *audit.Tx) error {
		return errors.Join(
			each(tx, askBucket, func(at string, e entry) error {
				if e.Claim.Holder != session {
					return nil
				}
				e.Claim.Holder = ""
				if queued, err := tx.Get(askBucket, e.slot(), new(entry)); queued || err != nil {
					return err
				}
				return errors.Join(tx.Delete(askBucket, at), tx.Put(askBucket, e.slot(), e))
			}),
			each(tx, replyBucket, func(at string, r reply) error {
				if at != slot(r.Key, session) {
					return nil
				}
				if r.Session = ""; r.Scope != Once || r.Rejected {
					return tx.Delete(replyBucket, at)
				}
				return errors.Join(tx.Delete(replyBucket, at), tx.Put(replyBucket, slot(r.Key, ""), r))
			}))
	})
}

// Sweep records the expiry of old asks, and forgets old answers.
func (q *Queue) Sweep() error {
	defer q.Changed()
	return q.commit(func(tx *audit.Tx) error {
		return errors.Join(
			each(tx, askBucket, func(_ string, e entry) error {
				if !q.stale(e) {
					return nil
				}
				return expire(tx, e, "nobody answered in a day")
			}),
			each(tx, replyBucket, func(at string, r reply) error {
				if !q.lapsed(r) {
					return nil
				}
				return tx.Delete(replyBucket, at)
			}))
	})
}
