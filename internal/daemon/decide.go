package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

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
	asking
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
		r.question.Zones.Guarded = sync.OnceValue(func() []string { return d.guardedScripts(workspace.Root, origin) })
	}
	err = d.view(func(tx *audit.Tx) (err error) {
		r.question.Session, err = budget.Load(tx, a.Session)
		return err
	})
	return r, err
}

// decide judges an action that no dialog can ask about.
func (d *daemon) decide(ctx context.Context, a action.Action, origin string) ruling {
	return d.decideEvent(ctx, harness.Event{Action: a, Origin: origin})
}

// decideEvent judges an action, waiting for a person's answer if the caller can.
func (d *daemon) decideEvent(ctx context.Context, ev harness.Event) ruling {
	return d.await(ctx, func(waited string) ruling { return d.decideNow(ctx, ev, false, waited) })
}

// decideNow judges an action, and commits its record and its use of the caps
// together. An ask that goes to a dialog holds its unit until it is settled.
func (d *daemon) decideNow(ctx context.Context, ev harness.Event, alone bool, waited string) ruling {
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
		if r.Verdict == action.Ask {
			if err := d.takeAnswer(tx, &r, record, alone); err != nil {
				return err
			}
		}
		r.inDialog = r.Verdict == action.Ask && ev.CanAsk && r.policy.Settings().Ask == config.AskDialog
		if r.granted() {
			err = d.goAhead(tx, r)
		} else if r.Verdict == action.Allow || r.inDialog {
			err = budget.Charge(tx, limits, a, false)
		}
		return errors.Join(err, d.enter(tx, &r, record, waited))
	})
	if err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	r.record = record.ID
	return r
}

// granted reports whether an answer from the queue let the action pass.
func (r ruling) granted() bool { return r.reply != nil && !r.reply.Rejected }

func (d *daemon) recordOf(r ruling) *audit.Record {
	record := audit.Decided(r.question.Action, r.Decision)
	record.User, record.Workspace = d.machine.User, r.question.Zones.Workspace.Root
	return record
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
