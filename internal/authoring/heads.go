package authoring

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/ruleset"
)

// deadHeads finds Rego rules that read as verdicts, and that neither policyd nor another rule asks for.
func deadHeads(modules map[string]*ast.Module) []*config.Error {
	var rules []*ast.Rule
	used := map[string]bool{}
	note := func(t *ast.Term) bool {
		switch v := t.Value.(type) {
		case ast.Var:
			used[string(v)] = true
		case ast.Ref:
			for _, step := range v {
				if name, ok := step.Value.(ast.String); ok {
					used[string(name)] = true
				}
			}
		}
		return false
	}
	for name, module := range modules {
		if ruleset.IsTest(name) {
			continue
		}
		rules = append(rules, module.Rules...)
		for _, imported := range module.Imports {
			ast.WalkTerms(imported.Path, note)
		}
		for _, rule := range module.Rules {
			for ; rule != nil; rule = rule.Else {
				ast.WalkTerms(rule.Body, note)
				for _, t := range append([]*ast.Term{rule.Head.Key, rule.Head.Value}, rule.Head.Ref()[1:]...) {
					if t != nil {
						ast.WalkTerms(t, note)
					}
				}
			}
		}
	}
	var problems []*config.Error
	for _, rule := range rules {
		name, at := rule.Head.Ref()[0].String(), rule.Location
		main, verdict := rule.Module.Package.Path.String() == "data.policyd", slices.Contains(verdicts, action.Verdict(name))
		near := slices.ContainsFunc(verdicts, func(v action.Verdict) bool { return levenshtein.ComputeDistance(strings.ToLower(name), string(v)) <= 1 })
		judges := rule.Head.RuleKind() == ast.MultiValue && rule.Body.Vars(ast.VarVisitorParams{}).Contains("input")
		switch {
		case used[name]:
		case verdict && !main:
			problems = append(problems, problem(at.File, at.Row, "%s can never fire in a lib package; move it to `package policyd`", name))
		case !verdict && main && len(rule.Head.Args) == 0 && (near || judges):
			problems = append(problems, problem(at.File, at.Row, "%s can never fire: no rule uses it, and policyd reads only deny, ask and allow", name))
		}
	}
	return problems
}
