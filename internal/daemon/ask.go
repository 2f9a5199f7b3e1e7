package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
)

// maxAskEffects bounds the effects that a queued ask lists, besides those that it opens the box to.
const maxAskEffects = 100

// What the agent is told to do about an ask that did not pass.
const (
	adviceQueued   = "Carry on with other work, and retry the same call later: it passes once a person has approved it."
	adviceRejected = "Do not retry it, or try to reach the same result another way. Carry on with other work, or tell the user what you need and why."
	adviceExpired  = "Carry on with other work, and tell the user that this needs their approval; a retry asks again."
	adviceTooLong  = "It is too long for a person to review. Put long text in a file, and retry with a shorter call."
)

// asking is a ruling's dealings with the queue.
type asking struct {
	claim approval.Claim
	// ask is the queued ask, if it has one; fresh says that this ruling queued it.
	ask   approval.Ask
	fresh bool
	// reply is the answer that it claimed.
	reply *approval.Reply
}

// claimOf says what an answer to a ruling would cover. A session that is one
// command makes no retry, so its answers are for whoever does.
func claimOf(r ruling, alone bool) approval.Claim {
	q := r.question
	c := approval.Claim{Act: approval.Identify(approval.Subject{
		Action: q.Action, Decision: r.Decision, Workspace: q.Zones.Workspace.Root, Checkpoint: int64(q.Session.Approved),
	})}
	if !alone {
		c.Holder = q.Action.Session
	}
	return c
}

// takeAnswer applies the answer that covers an ask, if there is one, to the ruling
// and its record. The ruling's matches keep standing, as those of a dialog's ask do.
func (d *daemon) takeAnswer(tx *audit.Tx, r *ruling, record *audit.Record, alone bool) (err error) {
	r.claim = claimOf(*r, alone)
	if r.reply, err = d.desk.Take(tx, r.claim); r.reply != nil {
		r.apply(r.reply, record)
	}
	return err
}

func (r *ruling) apply(reply *approval.Reply, record *audit.Record) {
	if reply.Rejected {
		r.reject(reply.ID)
		record.Result = r.Result
		return
	}
	// The answer stands in for the harness's own prompt, unless it was only about spend.
	r.Vouched = r.Vouched || r.Layer != action.LayerBudget && !slices.ContainsFunc(r.Matches, func(m action.Match) bool { return m.Observed })
	r.Result = action.Result{Verdict: action.Allow, Layer: action.LayerDefault, Reason: fmt.Sprintf("Approved by %s (grant %s, %s).", reply.By, reply.ID, reply.Scope)}
	record.Result, record.Approval, record.Matches = r.Result, &audit.Approval{By: reply.By, Via: reply.Via}, slices.Clone(r.Matches)
	for i, m := range record.Matches {
		if m.Verdict == action.Ask && m.Stands() {
			record.Matches[i].Lifted = "grant " + reply.ID
		}
	}
}

func (r *ruling) reject(id string) {
	r.Verdict, r.Reason, r.Instead = action.Deny, r.Reason+" A person rejected it (ask "+id+").", adviceRejected
}

// enter appends a ruling's record, and queues it if it asks. A call that waited
// and then passed is one decision, and keeps the record of its ask.
func (d *daemon) enter(tx *audit.Tx, r *ruling, record *audit.Record, waited string) (err error) {
	if r.Verdict == action.Allow && r.reply != nil && r.reply.ID == waited {
		record.ID = waited
		return nil
	}
	if r.Verdict != action.Ask {
		return tx.Append(record)
	}
	ask := askOf(*r, record)
	if len(ask.Command) > approval.MaxCommandBytes {
		return tx.Append(record)
	}
	r.ask, err = d.desk.Post(tx, r.claim, ask, record)
	r.fresh = r.ask.ID == record.ID
	return err
}

func askOf(r ruling, record *audit.Record) approval.Ask {
	a := r.question.Action
	ask := approval.Ask{
		Kind: a.Kind, Harness: a.Harness, Session: a.Session, Tool: a.Tool, Cwd: a.Cwd, Workspace: record.Workspace, Command: a.Command,
		Result: r.Result, Outside: a.Kind == action.KindCommand && !r.Boxed, Effects: slices.Clone(r.Widens),
	}
	if (a.Kind == action.KindMCP || a.Kind == action.KindTool || a.Kind == action.KindFetch || approval.ChangesGuarded(a, r.Decision)) && len(a.Args) > 0 {
		args, _ := json.Marshal(a.Args) // they were parsed from JSON
		ask.Command = string(args)
	}
	for _, part := range r.Parts {
		for _, e := range part.Effects {
			if len(ask.Effects) < len(r.Widens)+maxAskEffects && !slices.ContainsFunc(ask.Effects, sameAs(e)) {
				ask.Effects = append(ask.Effects, e)
			}
		}
	}
	return ask
}

// A holder readies a caller to be kept waiting, and returns a context that ends if it leaves.
type holder func(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc)

type holderKey struct{}

// mayWait marks a context as that of a caller who can wait for a person.
func mayWait(ctx context.Context, h holder) context.Context {
	return context.WithValue(ctx, holderKey{}, h)
}

// await calls decide, and while an approver watches, holds an ask that has no
// dialog. After an approval it decides again, so the grant meets the policy and
// the caps of that moment, and nothing is reserved meanwhile.
func (d *daemon) await(ctx context.Context, decide func(waited string) ruling) ruling {
	r := decide("")
	if r.Verdict != action.Ask {
		return r
	}
	hold, _ := ctx.Value(holderKey{}).(holder)
	until := time.Now().Add(r.policy.Settings().Approvals.Wait)
	for ; r.Verdict == action.Ask; r = decide(r.record) {
		if r.fresh {
			d.desk.Changed()
			if !r.inDialog {
				d.notifier.Asked(r.ask.Masked(r.claim.Act))
			}
		}
		outcome := approval.Queued
		if r.ask.ID != "" && !r.inDialog && hold != nil && time.Now().Before(until) && d.desk.Attended() {
			held, release := hold(ctx, time.Until(until))
			outcome = d.desk.Wait(held, r.ask.ID, until)
			release()
		}
		if outcome != approval.Answered {
			r.tell(outcome)
			break
		}
	}
	return r
}

// tell words an ask that has not passed.
func (r *ruling) tell(outcome approval.Outcome) {
	id := r.ask.ID
	switch {
	case outcome == approval.Rejected:
		r.reject(id)
	case outcome == approval.Expired:
		r.Verdict, r.Reason, r.Instead = action.Deny, r.Reason+" Nobody answered in time, and ask "+id+" expired.", adviceExpired
	case id == "" && !r.inDialog:
		r.Instead = adviceTooLong
	case id != "":
		r.Reason += fmt.Sprintf(" It is queued as ask %s, which the user can answer with `policyd approve %s`.", id, id)
		if !r.inDialog {
			r.Instead = strings.TrimSpace(adviceQueued + " " + r.Instead)
		}
	}
}

// approved records that a person approved an ask in the harness's dialog, unless
// it had been answered in the queue first.
func (d *daemon) approved(r ruling) action.Decision {
	a := r.question.Action
	defer d.desk.Changed()
	err := d.commit(func(tx *audit.Tx) error {
		first, err := d.desk.Withdraw(tx, r.claim, r.ask.ID)
		switch {
		case err != nil:
			return err
		case first != nil && first.Rejected && a.Kind == action.KindCommand: // any other call has run by now
			r.reject(first.ID)
			return budget.Refund(tx, a)
		case first == nil || first.Rejected:
			by := &audit.Approval{By: d.machine.User, Via: a.Harness + " dialog"}
			err = tx.Append(&audit.Record{Kind: audit.KindApproval, Ref: r.record, Approval: by})
		}
		r.Verdict = action.Allow
		return errors.Join(err, budget.Refund(tx, a), d.goAhead(tx, r))
	})
	if err != nil {
		return d.unrecorded(err)
	}
	if a.Kind != action.KindCommand {
		d.boxes.Accept(a.Session, r.Widens)
	}
	return r.Decision
}

// goAhead stores what follows from an approval.
func (d *daemon) goAhead(tx *audit.Tx, r ruling) error {
	a := r.question.Action
	sawThreshold := slices.ContainsFunc(r.asks(), func(m action.Match) bool { return m.Layer == action.LayerBudget })
	return errors.Join(d.adopt(tx, a.Session, r.Widens), budget.Charge(tx, r.policy.Limits(), a, sawThreshold))
}
