package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/ruleset"
	"github.com/policyd/policyd/internal/shell"
	"github.com/policyd/policyd/internal/zone"
)

// deadline bounds the evaluation of one action, all its parts and layers together.
const deadline = 3 * time.Second

// Rules that policyd reports for its own faults.
const (
	RuleLimit       = "input-limit"
	RulePolicyError = "policy-error"
	RuleInternal    = "internal-error"
)

// Question is an action and all that its answer depends on, besides policy.
type Question struct {
	Action  action.Action
	Zones   *zone.Map
	User    string
	Session budget.Session
	// Registry reports whether a net effect only downloads from a package registry.
	Registry func(action.Effect) (tool string, ok bool)
	// Approved are the asks that a person approved for the command that made this request.
	Approved []action.Match
}

// Decide answers a question. Whatever goes wrong on the way is a denial that says so.
func (p Policy) Decide(ctx context.Context, q Question) (d action.Decision) {
	defer func() {
		if fault := recover(); fault != nil {
			d = Refusal(action.LayerHardline, RuleInternal, fmt.Sprintf("policyd failed while judging this: %v", fault))
		}
		d.Revision = p.Revision()
	}()
	parts, err := q.Parts()
	if limit := new(shell.LimitError); errors.As(err, &limit) {
		d = Refusal(action.LayerHardline, RuleLimit, limit.Error())
		d.Instead = "Put long text in a file, and split the command into simpler ones."
		return d
	} else if err != nil {
		return Refusal(action.LayerHardline, RuleInternal, err.Error())
	}

	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	scene := p.Scene(q)
	found := p.evaluate(ctx, q, scene, parts)
	// What cannot work in the box takes the whole line out of it, and rules must see that.
	if scene.Boxed && q.Action.Kind == action.KindCommand && p.leavesBox(q.Zones, found) {
		scene.Boxed, scene.Outside = false, true
		found = p.evaluate(ctx, q, scene, parts)
	}
	return p.conclude(q, scene, parts, found)
}

// leavesBox reports whether a finding cannot work in the box.
func (p Policy) leavesBox(zones *zone.Map, found []finding) bool {
	return slices.ContainsFunc(found, func(f finding) bool {
		if f.outside || f.Verdict != action.Ask || f.Effect == nil || p.observes(f.Layer) || !noMountOpens(zones, *f.Effect) {
			return f.outside
		}
		return f.Layer != action.LayerDefault || !slices.ContainsFunc(found, func(allow finding) bool {
			return allow.Verdict == action.Allow && allow.Part == f.Part && lifts(allow, f)
		})
	})
}

// noMountOpens reports whether an effect changes an unknown path that may be read-only
// in the box. A delete that could reach anything stays in: its variable may be empty.
func noMountOpens(zones *zone.Map, e action.Effect) bool {
	under := func(dir string) bool { return zone.Within(e.Path, dir) }
	if !e.Unknown || slices.ContainsFunc(zones.Workspace.Trees, under) || !under(zones.Home) && slices.ContainsFunc(zones.Temp, under) {
		return false
	}
	return e.Type == action.Write || e.Type == action.Delete && len(e.Path) > 1 && e.Path != zones.Home
}

// Scene is what the input of each part of a question starts from.
func (p Policy) Scene(q Question) ruleset.Scene {
	boxable := q.Action.Kind == action.KindCommand && p.Settings().Box.Mode != config.BoxOff
	return ruleset.Scene{
		Action: q.Action, User: q.User, Home: q.Zones.Home, Workspace: q.Zones.Workspace.Root,
		Boxed:   boxable && !q.Action.Outside || q.Action.Kind == action.KindRequest,
		Outside: boxable && q.Action.Outside,
		CostUSD: q.Session.CostUSD, Calls: q.Session.Calls, ToolCalls: q.Session.Tools,
	}
}

// Refusal is a denial for a fault, which no rule gave.
func Refusal(layer action.Layer, rule, reason string) action.Decision {
	result := action.Result{
		Verdict: action.Deny, Layer: layer, Rule: rule, Reason: reason,
		Instead: "Tell the user; `policyd status` shows them more.",
	}
	return action.Decision{Result: result, Matches: []action.Match{{Result: result}}}
}
