package authoring

import (
	"io/fs"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/ruleset"
	"github.com/policyd/policyd/policies"
)

// builtinRules lists a built-in layer. A rule whose id comes from a helper is
// listed once for each id that it can give.
func builtinRules(layer string) ([]ruleset.Rule, error) {
	set, err := ruleset.Builtin(layer)
	if err != nil {
		return nil, err
	}
	byName, byPlace := map[ast.Var][]*ast.Rule{}, map[string]*ast.Rule{}
	names, _ := fs.Glob(policies.FS, layer+"/*.rego")
	for _, name := range slices.DeleteFunc(names, ruleset.IsTest) {
		text, _ := policies.FS.ReadFile(name) // Builtin has just read and parsed it
		for _, rule := range ast.MustParseModule(string(text)).Rules {
			head := ast.Var(rule.Head.Ref()[0].String())
			byName[head] = append(byName[head], rule)
			byPlace[ruleset.Rule{File: "policies/" + name, Line: rule.Location.Row}.Source()] = rule
		}
	}
	var rules []ruleset.Rule
	for _, rule := range set.Rules {
		ids := []string{rule.ID}
		if rule.ID == "" {
			if found := idsFrom(byPlace[rule.Source()], byName, ast.NewVarSet("deny", "ask", "allow")); len(found) > 0 {
				ids = slices.Compact(slices.Sorted(slices.Values(found)))
			}
		}
		for _, rule.ID = range ids {
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// idsFrom gathers the ids written in a rule and in the rules that it uses, less those seen.
func idsFrom(rule *ast.Rule, byName map[ast.Var][]*ast.Rule, seen ast.VarSet) (ids []string) {
	ast.WalkTerms(rule, func(t *ast.Term) bool {
		if object, ok := t.Value.(ast.Object); ok && object.Get(ast.InternedTerm("id")) != nil {
			ids = append(ids, texts(object.Get(ast.InternedTerm("id")).Value, byName)...)
		}
		if name, ok := t.Value.(ast.Var); ok && !seen.Contains(name) {
			seen.Add(name)
			for _, helper := range byName[name] {
				ids = append(ids, idsFrom(helper, byName, seen)...)
			}
		}
		return false
	})
	return ids
}

// texts gives a string, or each string that table[key] and any further steps can be for a constant table.
func texts(v ast.Value, byName map[ast.Var][]*ast.Rule) (all []string) {
	if text, ok := v.(ast.String); ok {
		return []string{string(text)}
	}
	ref, _ := v.(ast.Ref)
	if len(ref) < 2 {
		return nil
	}
	for _, rule := range byName[ast.Var(ref[0].String())] {
		if rule.Head.Value == nil {
			continue
		}
		if table, ok := rule.Head.Value.Value.(ast.Object); ok {
			table.Foreach(func(_, row *ast.Term) {
				if cell, err := row.Value.Find(ref[2:]); err == nil {
					all = append(all, texts(cell, nil)...)
				}
			})
		}
	}
	return all
}
