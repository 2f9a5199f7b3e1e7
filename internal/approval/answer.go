package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
)

var _ Desk = (*Queue)(nil)

// Pending implements Desk.
func (q *Queue) Pending() (asks []Ask, err error) {
	var all []entry
	err = q.view(func(tx *audit.Tx) (err error) {
		all, err = entries(tx)
		return err
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range all {
		if e.Waiting = q.held[e.ID] != nil; !q.stale(e) {
			asks = append(asks, e.Ask)
		}
	}
	return asks, err
}

// find returns the pending ask that has an id, or that the decision with that id repeats.
func (q *Queue) find(tx *audit.Tx, id string) (entry, error) {
	record, err := tx.Record(id)
	if errors.Is(err, audit.ErrNotFound) || err == nil && record.Verdict != action.Ask {
		return entry{}, ErrNotFound
	} else if err != nil {
		return entry{}, err
	}
	if first, repeats := strings.CutPrefix(record.Detail, repeatOf); repeats {
		record.ID = first
	}
	all, err := entries(tx)
	if i := slices.IndexFunc(all, func(e entry) bool { return e.ID == record.ID && !q.stale(e) }); i >= 0 {
		return all[i], err
	}
	return entry{}, cmp.Or(err, ErrSettled)
}

// Answer implements Desk. An approval for a session that will make no further
// call is one for once.
func (q *Queue) Answer(id string, a Answer) (Ask, error) {
	if a.Scope = cmp.Or(a.Scope, Once); !a.Approve {
		a.Scope = Once
	}
	if !slices.Contains([]Scope{Once, Session, Always}, a.Scope) {
		return Ask{}, ErrScope
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var e entry
	undo := func() error { return nil }
	err := q.commit(func(tx *audit.Tx) (err error) {
		if e, err = q.find(tx, id); err != nil {
			return err
		}
		if e.OnceOnly && a.Scope != Once {
			return ErrOnceOnly
		}
		r := q.replyTo(e, a)
		if err := errors.Join(tx.Delete(askBucket, e.slot()), tx.Append(r.record())); err != nil {
			return err
		}
		switch {
		case r.Rejected && q.held[e.ID] != nil: // the waiting calls are told directly
			return nil
		case r.Scope != Always:
			return tx.Put(replyBucket, e.slot(), r)
		}
		before, err := q.always.read()
		if err != nil {
			return err
		}
		undo = func() error { return q.always.write(before) }
		return q.always.write(append(slices.DeleteFunc(slices.Clone(before), func(old reply) bool { return old.Key == r.Key }), r))
	})
	if err != nil {
		return Ask{}, errors.Join(err, undo())
	}
	if h := q.held[e.ID]; h != nil {
		e.Waiting, h.rejected = true, !a.Approve
	}
	q.wake()
	return e.Ask, nil
}

func (q *Queue) replyTo(e entry, a Answer) reply {
	g := Grant{ID: e.ID, Scope: a.Scope, Session: e.Claim.Holder, Workspace: e.Workspace, Act: e.Claim.Text, Rule: e.Rule, By: a.By, Time: q.now().UTC()}
	if g.Scope == Always {
		g.Session = ""
	} else if g.Session == "" {
		g.Scope = Once
	}
	return reply{g, a.Via, e.Claim.Key, !a.Approve}
}

func (r reply) record() *audit.Record {
	if r.Rejected {
		return &audit.Record{Kind: audit.KindRejection, Ref: r.ID, User: r.By, Detail: fmt.Sprintf("rejected by %s via %s", r.By, r.Via)}
	}
	return &audit.Record{Kind: audit.KindApproval, Ref: r.ID, User: r.By, Approval: &audit.Approval{By: r.By, Via: r.Via}, Detail: "scope: " + string(r.Scope)}
}

// Grants implements Desk.
func (q *Queue) Grants() (grants []Grant, err error) {
	always, err := q.always.read()
	for _, r := range always {
		grants = append(grants, r.Grant)
	}
	err = errors.Join(err, q.view(func(tx *audit.Tx) error {
		return each(tx, replyBucket, func(_ string, r reply) error {
			if !r.Rejected && !q.lapsed(r) {
				grants = append(grants, r.Grant)
			}
			return nil
		})
	}))
	slices.SortStableFunc(grants, func(a, b Grant) int { return a.Time.Compare(b.Time) })
	return grants, err
}

// Revoke implements Desk.
func (q *Queue) Revoke(id, by string) error {
	return q.commit(func(tx *audit.Tx) error {
		var revoked []reply
		err := each(tx, replyBucket, func(at string, r reply) error {
			if r.ID != id || r.Rejected {
				return nil
			}
			revoked = append(revoked, r)
			return tx.Delete(replyBucket, at)
		})
		if err != nil {
			return err
		}
		always, unreadable := q.always.read()
		if i := slices.IndexFunc(always, func(r reply) bool { return r.ID == id }); i >= 0 {
			revoked = append(revoked, always[i])
			if err := q.always.write(slices.Delete(always, i, i+1)); err != nil {
				return err
			}
		}
		if len(revoked) == 0 {
			return cmp.Or(unreadable, ErrNotFound)
		}
		// It has no Ref, since a grant for always can outlive the log that holds its ask.
		r := revoked[0]
		return tx.Append(&audit.Record{
			Kind: audit.KindRevocation, Session: r.Session, Workspace: r.Workspace, User: by,
			Detail: fmt.Sprintf("grant %s (%s) revoked by %s: %s", id, r.Scope, by, r.Act),
		})
	})
}
