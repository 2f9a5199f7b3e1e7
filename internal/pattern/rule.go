// Package pattern compiles the rules of a config.yaml into the data that
// policies/rules evaluates, and picks out the few that could apply to a part.
package pattern

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/ruleset"
)

// Rule is a compiled YAML rule.
type Rule struct {
	ruleset.Rule    `json:"-"`
	Reason, Instead string `json:"-"`
	// Summary is the rule as it was written, less its exceptions.
	Summary string `json:"-"`
	Outside bool   `json:"-"`

	Kind   action.Verdict `json:"verdict"`
	When   Condition      `json:"when"`
	Except []Condition    `json:"except"`

	// Term is the rule as policies/rules reads it.
	Term *ast.Term `json:"-"`
}

// Condition is a compiled config.Condition.
type Condition struct {
	Commands []Command `json:"commands"`
	Tools    []string  `json:"tools"`
	Paths    []Path    `json:"paths"`
	Hosts    []Host    `json:"hosts"`
	Pushes   []Push    `json:"pushes,omitempty"`
	// Loose conditions match when in doubt. They are those that tighten: a deny,
	// an ask, and an allow's exception.
	Loose bool `json:"loose"`

	toolNeedles []string
}

// Compile compiles a rule of the named file. Its error is a *config.Error.
func Compile(file string, r config.Rule, home string) (*Rule, error) {
	verdict, when := r.Verdict()
	out := &Rule{
		Rule:   ruleset.Rule{Verdict: verdict, ID: r.ID, File: file, Line: r.Line},
		Reason: r.Reason, Instead: r.Instead, Summary: summarise(verdict, *when), Outside: when.Outside, Kind: verdict,
	}
	conditions := make([]Condition, 1+len(r.Except))
	for i, c := range append([]config.Condition{*when}, r.Except...) {
		var err error
		if conditions[i], err = compileCondition(c, home); err != nil {
			return nil, &config.Error{File: file, Line: r.Line, Message: err.Error()}
		}
		conditions[i].Loose = (i == 0) != (verdict == action.Allow)
	}
	out.When, out.Except = conditions[0], conditions[1:]
	value, err := ast.InterfaceToValue(out)
	out.Term = ast.NewTerm(value)
	return out, err
}

func compileCondition(c config.Condition, home string) (out Condition, err error) {
	out.Commands = parseAll(c.Command, &err, parseCommand)
	out.Hosts = parseAll(c.Net, &err, parseHost)
	out.Pushes = parseAll(c.Push, &err, parsePush)
	out.Paths = append(
		parseAll(c.Read, &err, func(s string) (Path, error) { return parsePath(s, home, action.Read) }),
		parseAll(c.Write, &err, func(s string) (Path, error) { return parsePath(s, home, action.Write, action.Delete) })...)
	out.Tools = parseAll(c.Tool, &err, func(s string) (string, error) {
		g, err := translate(s, false)
		out.toolNeedles = append(out.toolNeedles, g.needle)
		return g.whole("i"), err
	})
	return out, err
}

// parseAll parses each text, keeping the first error in *failed.
func parseAll[T any](texts []string, failed *error, parse func(string) (T, error)) []T {
	parsed := make([]T, len(texts))
	for i, text := range texts {
		var err error
		if parsed[i], err = parse(text); *failed == nil {
			*failed = err
		}
	}
	return parsed
}

func summarise(verdict action.Verdict, c config.Condition) string {
	var keys []string
	for i, values := range []config.List[string]{c.Command, c.Tool, c.Read, c.Write, c.Net, c.Push} {
		if len(values) > 0 {
			keys = append(keys, []string{"command", "tool", "read", "write", "net", "push"}[i]+": "+strings.Join(values, " or "))
		}
	}
	if c.Outside {
		keys = append(keys, "outside: true")
	}
	return fmt.Sprintf("%s: {%s}", verdict, strings.Join(keys, ", "))
}

// Unconditional reports whether the condition is about paths and hosts alone,
// whichever command or tool touches them.
func (c Condition) Unconditional() bool { return len(c.Commands)+len(c.Tools) == 0 }

// NamesWrapper reports whether the condition spells a wrapper out, as "sudo make" does sudo.
func (c Condition) NamesWrapper(wrapper string) bool {
	return slices.ContainsFunc(c.Commands, func(p Command) bool { return p.name == wrapper || slices.Contains(p.Wrappers, wrapper) })
}

// Input is what policies/rules needs to judge a part by some rules.
func Input(inputs ruleset.Inputs, part action.Part, rules []*Rule, trees []string) ast.Object {
	terms := make([]*ast.Term, len(rules))
	for i, rule := range rules {
		terms[i] = rule.Term
	}
	var sure []string
	if part.Command != nil {
		sure = part.Command.SureWords
	}
	return inputs.Of(part,
		ruleset.Item("rules", ast.ArrayTerm(terms...)), ruleset.Item("trees", ruleset.List(trees)), ruleset.Item("sure_words", ruleset.List(sure)))
}
