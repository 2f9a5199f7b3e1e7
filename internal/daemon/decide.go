package daemon

import (
	"context"
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/engine"
)

// ruling is a decision, with what it was made from.
type ruling struct {
	action.Decision
	question engine.Question
	policy   engine.Policy
	// record is the id of its record, once that is committed.
	record string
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
	err = d.view(func(tx *audit.Tx) (err error) {
		r.question.Session, err = budget.Load(tx, a.Session)
		return err
	})
	return r, err
}

// decide judges an action, and commits its record and its use of the caps together.
// An objection is the harness adapter's own reason to refuse it.
func (d *daemon) decide(ctx context.Context, a action.Action, origin string, objection *action.Result) ruling {
	r, err := d.frame(a, origin)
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
		if r.Verdict == action.Allow {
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

// approved records that a person approved an ask in the harness's dialog, and
// charges for the call. One that has yet to run is held to the limits again,
// since other calls may have used them up meanwhile.
func (d *daemon) approved(r ruling, hasRun bool) ruling {
	a, limits := r.question.Action, r.policy.Limits()
	result := r
	result.Verdict = action.Allow
	err := d.commit(func(tx *audit.Tx) error {
		approval := &audit.Approval{By: d.machine.User, Via: a.Harness + " dialog"}
		if err := tx.Append(&audit.Record{Kind: audit.KindApproval, Ref: r.record, Approval: approval}); err != nil {
			return err
		}
		reached, err := budget.Check(tx, limits, a)
		if err != nil {
			return err
		}
		if again := engine.Settle(r.Decision, reached...); again.Verdict == action.Deny && !hasRun {
			result.Decision = again
			return tx.Append(d.recordOf(result))
		}
		if err := d.adopt(tx, a.Session, r.Widens); err != nil {
			return err
		}
		sawThreshold := slices.ContainsFunc(r.asks(), func(m action.Match) bool { return m.Layer == action.LayerBudget })
		return budget.Charge(tx, limits, a, sawThreshold)
	})
	if err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	return result
}

// asks lists the asks that an approval of the ruling answers.
func (r ruling) asks() []action.Match {
	return slices.DeleteFunc(slices.Clone(r.Matches), func(m action.Match) bool { return m.Verdict != action.Ask || !m.Stands() })
}
