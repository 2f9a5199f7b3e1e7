package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/harness"
)

// ruling is a decision, with what it was made from.
type ruling struct {
	action.Decision
	question engine.Question
	policy   engine.Policy
	// record is the id of its record, once that is committed.
	record string
	// inDialog is set for an ask that the harness puts to a person.
	inDialog bool
}

// frame gathers what an action's answer depends on.
func (d *daemon) frame(a action.Action, origin string) (ruling, error) {
	workspace, err := d.workspace(a.Session, origin)
	if err != nil {
		return ruling{}, err
	}
	r := ruling{policy: d.engine.Policy(workspace.Root)}
	r.question = d.machine.Question(r.policy, workspace)
	r.question.Action = a
	if a.Kind != action.KindRequest {
		r.question.Zones.Guarded = d.guardedScripts(workspace.Root, origin)
	}
	err = d.view(func(tx *audit.Tx) (err error) {
		r.question.Session, err = budget.Load(tx, a.Session)
		return err
	})
	return r, err
}

// decide judges an action about which nobody can be asked.
func (d *daemon) decide(ctx context.Context, a action.Action, origin string) ruling {
	return d.decideEvent(ctx, harness.Event{Action: a, Origin: origin})
}

// decideEvent judges an action, and commits its record and its use of the caps
// together. An ask that goes to a dialog holds its unit until it is settled.
func (d *daemon) decideEvent(ctx context.Context, ev harness.Event) ruling {
	a, objection := ev.Action, ev.Objection
	r, err := d.frame(a, cmp.Or(ev.Origin, a.Cwd))
	if err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	r.Decision = r.policy.Decide(ctx, r.question)
	if objection != nil && r.Verdict != action.Deny {
		r.Decision = engine.Settle(r.Decision, action.Match{Result: *objection})
	}
	record, limits := d.recordOf(r), r.policy.Limits()
	err = d.commit(func(tx *audit.Tx) error {
		reached, err := budget.Check(tx, limits, a)
		if err != nil {
			return err
		}
		if len(reached) > 0 {
			r.Decision = engine.Settle(r.Decision, reached...)
			record.Result, record.Matches = r.Result, r.Matches
		}
		r.inDialog = r.Verdict == action.Ask && ev.CanAsk && r.policy.Settings().Ask == config.AskDialog
		if r.Verdict == action.Allow || r.inDialog {
			if err := budget.Charge(tx, limits, a, false); err != nil {
				return err
			}
		}
		return tx.Append(record)
	})
	if err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	r.record = record.ID
	return r
}

func (d *daemon) recordOf(r ruling) *audit.Record {
	record := audit.Decided(r.question.Action, r.Decision)
	record.User, record.Workspace = d.machine.User, r.question.Zones.Workspace.Root
	return record
}

// approved records that a person approved an ask in the harness's dialog.
func (d *daemon) approved(r ruling) action.Decision {
	a := r.question.Action
	sawThreshold := slices.ContainsFunc(r.asks(), func(m action.Match) bool { return m.Layer == action.LayerBudget })
	err := d.commit(func(tx *audit.Tx) error {
		approval := &audit.Approval{By: d.machine.User, Via: a.Harness + " dialog"}
		return errors.Join(
			tx.Append(&audit.Record{Kind: audit.KindApproval, Ref: r.record, Approval: approval}),
			d.adopt(tx, a.Session, r.Widens),
			budget.Refund(tx, a), budget.Charge(tx, r.policy.Limits(), a, sawThreshold),
		)
	})
	if err != nil {
		return d.unrecorded(err)
	}
	if a.Kind != action.KindCommand {
		d.boxes.Accept(a.Session, r.Widens)
	}
	r.Verdict = action.Allow
	return r.Decision
}

// refund gives back the units of calls that did not go ahead.
func (d *daemon) refund(unused ...*ticket) {
	if len(unused) == 0 {
		return
	}
	err := d.commit(func(tx *audit.Tx) (err error) {
		for _, k := range unused {
			err = errors.Join(err, budget.Refund(tx, k.question.Action))
		}
		return err
	})
	if err != nil {
		d.Log.Error().Err(err).Msg("cannot give a cap's unit back")
	}
}

// asks lists the asks that an approval of the ruling answers.
func (r ruling) asks() []action.Match {
	return slices.DeleteFunc(slices.Clone(r.Matches), func(m action.Match) bool { return m.Verdict != action.Ask || !m.Stands() })
}
