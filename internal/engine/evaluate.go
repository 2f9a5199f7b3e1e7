package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/hardline"
	"github.com/policyd/policyd/internal/pattern"
	"github.com/policyd/policyd/internal/ruleset"
)

// finding is a match, with what precedence needs to know of it.
type finding struct {
	action.Match
	// effect is the index in its part of the effect that it is about, or -1.
	effect int
	// wrapper is the wrapper that a default is about.
	wrapper string
	// yaml is the rule behind it, if that is a YAML rule.
	yaml *pattern.Rule
	// named says that a YAML rule names the part's command, and not just a wrapper or the tool.
	named bool
	// outside says that the part cannot, or need not, run in the box.
	outside bool
	// unboxing marks the ask to run outside, and filter a part that only reshapes text.
	unboxing, filter bool
}

// evaluation gathers the findings on one action.
type evaluation struct {
	ctx   context.Context
	q     Question
	scene ruleset.Scene
	found []finding

	index int // of part
	part  action.Part
	input ast.Object
}

// evaluate puts each part to each layer.
func (p Policy) evaluate(ctx context.Context, q Question, scene ruleset.Scene, parts []action.Part) []finding {
	ev := &evaluation{ctx: ctx, q: q, scene: scene}
	inputs, err := ruleset.NewInputs(scene)
	hard, hardErr := hardline.Rules()
	defaults, defaultsErr := defaultRules()
	if err := errors.Join(err, hardErr, defaultsErr); err != nil {
		ev.fail(action.LayerHardline, err)
		return ev.found
	}
	for _, s := range p.Sources() {
		if s.Revision == nil {
			ev.fail(s.Layer, s.Err)
		}
	}
	boxOff := !scene.Boxed && !scene.Outside
	for i, part := range parts {
		if ctx.Err() != nil {
			ev.fail(action.LayerHardline, errors.New("evaluation ran past its deadline"))
			break
		}
		ev.index, ev.part, ev.input = i, part, inputs.Of(part)
		for _, f := range ev.eval(hard, action.LayerHardline, ev.input) {
			if part.Guessed {
				f.Verdict, f.Reason = action.Ask, "An unknown program is given the words of a forbidden command. "+f.Reason
			}
			ev.add(action.LayerHardline, f)
		}
		if part.Guessed {
			continue
		}
		for _, s := range p.Sources() {
			if s.Revision != nil {
				ev.source(s, inputs, p.mayAllow(s))
			}
		}
		for _, f := range ev.eval(defaults, action.LayerDefault, ev.input) {
			if !boxOff || !f.Flag("box_only") {
				added := ev.add(action.LayerDefault, f)
				added.wrapper, added.outside = f.Text("wrapper"), f.Flag("outside")
				added.unboxing, added.filter = f.Flag("unboxing"), f.Flag("filter")
			}
		}
	}
	return ev.found
}

func (ev *evaluation) source(s *Source, inputs ruleset.Inputs, mayAllow bool) {
	ev.yaml(s, inputs, mayAllow)
	if s.Revision.Rego == nil {
		return
	}
	for _, f := range ev.eval(s.Revision.Rego, s.Layer, ev.input) {
		if f.Verdict == action.Allow {
			f.Effect = -1 // only a YAML rule can open the box
		}
		if f.Verdict != action.Allow || mayAllow {
			ev.add(s.Layer, f)
		}
	}
}

func (ev *evaluation) yaml(s *Source, inputs ruleset.Inputs, mayAllow bool) {
	if len(s.Revision.Rules) == 0 {
		return
	}
	trees := roots(ev.q.Zones)
	rules := s.Revision.Index.Candidates(pattern.NewSubject(ev.q.Action.Tool, ev.part, ev.scene.Boxed), trees)
	if len(rules) == 0 {
		return
	}
	set, err := yamlRules()
	if err != nil {
		ev.fail(s.Layer, err)
		return
	}
	hits := ev.eval(set, s.Layer, pattern.Input(inputs, ev.part, rules, trees))
	slices.SortStableFunc(hits, func(a, b ruleset.Finding) int { return cmp.Compare(a.Index("rule"), b.Index("rule")) })
	for _, hit := range hits {
		rule := rules[hit.Index("rule")]
		if hit.Verdict == action.Allow && !mayAllow || hit.Flag("search") && !holdsMatch(ev.part.Effects[hit.Effect], rule, trees) {
			continue
		}
		f := ruleset.Finding{Rule: rule.Rule, Effect: hit.Effect, Reason: cmp.Or(rule.Reason, "The rule is `"+rule.Summary+"`."), Instead: rule.Instead}
		if f.Verdict = hit.Verdict; hit.Flag("above") {
			f.Reason = fmt.Sprintf("This reaches all of %s, and a rule protects some of it. %s", ev.part.Effects[hit.Effect].Path, f.Reason)
			f.Instead = "Name the particular files or directories that you need."
		}
		added := ev.add(s.Layer, f)
		added.yaml, added.outside, added.named = rule, rule.Outside, hit.Flag("named")
	}
}

func (ev *evaluation) eval(set *ruleset.Set, layer action.Layer, input ast.Value) []ruleset.Finding {
	findings, err := set.Eval(ev.ctx, input)
	if err != nil {
		ev.fail(layer, err)
	}
	return findings
}

func (ev *evaluation) add(layer action.Layer, f ruleset.Finding) *finding {
	added := finding{effect: -1, Match: action.Match{
		Result: action.Result{Verdict: f.Verdict, Layer: layer, Rule: f.Name(), Reason: f.Reason, Instead: f.Instead},
		Part:   ev.index, Source: f.Source(),
	}}
	if f.Effect >= 0 && f.Effect < len(ev.part.Effects) {
		added.effect, added.Effect = f.Effect, &ev.part.Effects[f.Effect]
	}
	ev.found = append(ev.found, added)
	return &ev.found[len(ev.found)-1]
}

func (ev *evaluation) fail(layer action.Layer, err error) {
	match := Refusal(layer, RulePolicyError, "The policy has an error, so nothing may run: "+err.Error()).Matches[0]
	match.Part = ev.index
	ev.found = append(ev.found, finding{Match: match, effect: -1})
}

// maxSearch bounds the entries that holdsMatch looks at; past it, the answer is yes.
const maxSearch = 20000

// holdsMatch reports whether any file below an effect's path matches one of a rule's wildcards.
func holdsMatch(e action.Effect, rule *pattern.Rule, trees []string) bool {
	var globs []string
	for _, path := range rule.When.Paths {
		if slices.Contains(path.Types, e.Type) {
			globs = append(globs, path.Globs(trees)...)
		}
	}
	seen := 0
	return filepath.WalkDir(e.Path, func(path string, _ fs.DirEntry, _ error) error {
		if seen++; seen > maxSearch || slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) }) {
			return fs.ErrExist
		}
		return nil
	}) != nil
}
