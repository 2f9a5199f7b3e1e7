package engine

import (
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/pattern"
	"github.com/policyd/policyd/internal/ruleset"
)

// Of the matches that stand, the one whose verdict and then layer comes first decides.
var (
	verdictOrder = []action.Verdict{action.Deny, action.Ask, action.Allow}
	layerOrder   = []action.Layer{action.LayerHardline, action.LayerManaged, action.LayerUser, action.LayerBudget, action.LayerDefault}
)

func rank(r action.Result) int {
	return slices.Index(verdictOrder, r.Verdict)*len(layerOrder) + slices.Index(layerOrder, r.Layer)
}

// Settle returns d decided again with further matches, such as a budget's.
func Settle(d action.Decision, more ...action.Match) action.Decision {
	d.Matches = slices.Concat(d.Matches, more)
	d.Result = action.Result{Verdict: action.Allow, Layer: action.LayerDefault}
	for _, m := range d.Matches {
		if m.Verdict == action.Allow && d.Verdict == action.Allow && d.Reason == "" {
			d.Reason = "Allowed by rule " + m.Rule + "."
		} else if m.Verdict != action.Allow && m.Stands() && rank(m.Result) < rank(d.Result) {
			d.Result = m.Result
		}
		// Observing must not skip a prompt that the harness would have shown.
		d.Vouched = d.Vouched && !m.Observed
	}
	return d
}

// conclude applies allow rules, approvals and modes to the findings.
func (p Policy) conclude(q Question, scene ruleset.Scene, parts []action.Part, found []finding) action.Decision {
	d := action.Decision{Parts: parts, Boxed: scene.Boxed}
	// The ask to leave the box says least about the command, so it gives way to any other.
	slices.SortStableFunc(found, func(a, b finding) int { return btoi(a.unboxing) - btoi(b.unboxing) })
	allows := map[int][]finding{}
	leaver := ""
	for _, f := range found {
		if f.Verdict == action.Allow {
			allows[f.Part] = append(allows[f.Part], f)
			if f.outside {
				leaver = f.Rule
			}
		}
	}
	for _, f := range found {
		conditional := false
		if f.Layer == action.LayerDefault && f.Rule != RulePolicyError {
			if i := slices.IndexFunc(allows[f.Part], func(allow finding) bool { return lifts(allow, f) }); i >= 0 {
				allow := allows[f.Part][i]
				f.Lifted = allow.Rule
				conditional = allow.yaml != nil && (!allow.yaml.When.Unconditional() || len(allow.yaml.Except) > 0)
			} else if f.filter {
				f.Lifted = leaver
			}
			if f.unboxing && !isWhatItSeems(parts[f.Part]) {
				f.Lifted = ""
			}
		}
		if f.Verdict == action.Ask && f.Lifted == "" && slices.ContainsFunc(q.Approved, f.sameAsk) {
			f.Lifted = "approval"
		}
		// The ways out of the box are the box's, and a broken policy has no verdicts to observe.
		always := f.unboxing || f.Rule == RulePolicyError || f.Layer == action.LayerDefault && q.Action.Kind == action.KindRequest && !f.aboutPush()
		f.Observed = f.Verdict != action.Allow && f.Lifted == "" && !always && p.observes(f.Layer)

		if opens := f.Verdict == action.Ask && f.Stands() || conditional; opens && f.Effect != nil && !f.Effect.Unknown {
			if !slices.ContainsFunc(d.Widens, func(e action.Effect) bool { return e.String() == f.Effect.String() }) {
				d.Widens = append(d.Widens, *f.Effect)
			}
		}
		d.Matches = append(d.Matches, f.Match)
	}
	d.Vouched = vouches(q.Action, scene, parts, allows, leaver != "")
	return Settle(d)
}

// lifts reports whether an allow covers a default on the same part.
func lifts(allow, f finding) bool {
	switch {
	case f.unboxing:
		return allow.outside
	case f.effect >= 0 || allow.effect >= 0:
		return allow.effect == f.effect
	case f.wrapper != "":
		return allow.yaml != nil && allow.yaml.When.NamesWrapper(f.wrapper)
	}
	// Allowing a tool or a wrapper is not allowing every command that it can run.
	return allow.yaml == nil || allow.named
}

// isWhatItSeems reports whether a part runs the program that its name suggests.
// A path, or a variable such as PATH or LD_PRELOAD, could make it the agent's own.
func isWhatItSeems(part action.Part) bool {
	return part.Command != nil && part.Command.Path == "" && len(part.Command.Env) == 0
}

// sameAsk reports whether an approved ask was by the same rule about the same host.
func (f finding) sameAsk(approved action.Match) bool {
	a, b := f.Effect, approved.Effect
	if f.aboutPush() { // a command does not show its refs
		return f.Layer == approved.Layer && f.Rule == approved.Rule
	}
	if f.Layer != approved.Layer || f.Rule != approved.Rule || a == nil || b == nil || a.Type != action.Net {
		return false
	}
	return pattern.Canonical(a.Host) == pattern.Canonical(b.Host) && (a.Port == b.Port || a.Address() == b.Address())
}

func (f finding) aboutPush() bool { return f.Effect != nil && f.Effect.Type == action.Push }

// vouches reports whether policyd contains an action, or was told to allow it,
// and so may have the harness skip its own prompt.
func vouches(a action.Action, scene ruleset.Scene, parts []action.Part, allows map[int][]finding, leaves bool) bool {
	if a.Kind == action.KindCommand && (scene.Boxed || scene.Outside && leaves) {
		return true
	}
	fileTool := a.Kind == action.KindRead || a.Kind == action.KindWrite
	for i, part := range parts {
		allowed := func(effect int) bool {
			return slices.ContainsFunc(allows[i], func(f finding) bool { return f.effect == effect })
		}
		if allowed(-1) {
			continue
		}
		if a.Kind == action.KindCommand || len(part.Effects) == 0 {
			return false
		}
		for j, e := range part.Effects {
			if !allowed(j) && (!fileTool || e.Zone != action.ZoneWorkspace) {
				return false
			}
		}
	}
	return true
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
