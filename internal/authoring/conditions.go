package authoring

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/ruleset"
	"github.com/policyd/policyd/internal/shell"
	"github.com/policyd/policyd/schemas"
)

// field is a place in the input's schema.
type field struct {
	Properties map[string]*field
	Items      *field
	Enum       []string
}

var inputField = sync.OnceValue(func() *field {
	root := new(field)
	if err := json.Unmarshal(schemas.Input, root); err != nil {
		panic(err)
	}
	return root
})

// inspection looks at one Rego rule for conditions that no input can meet.
type inspection struct {
	// bound holds what each variable stands for, or nil where that is in doubt.
	bound map[ast.Var]*field
	// program and subcommand are those that the rule insists on, if it does.
	program, subcommand string
	problems            []*config.Error
}

func deadConditions(modules map[string]*ast.Module) []*config.Error {
	var problems []*config.Error
	for name, module := range modules {
		if ruleset.IsTest(name) {
			continue
		}
		ast.WalkRules(module, func(rule *ast.Rule) bool {
			in := inspection{bound: map[ast.Var]*field{"input": inputField()}}
			for _, imported := range module.Imports {
				in.bind(ast.NewTerm(imported.Name()), in.resolve(imported.Path))
			}
			for _, arg := range rule.Head.Args {
				in.bind(arg, nil)
			}
			ast.WalkExprs(rule.Body, in.declare)
			in.demands(rule.Body)
			ast.WalkExprs(rule.Body, in.compare)
			for _, node := range []any{rule.Head, rule.Body} {
				ast.WalkTerms(node, in.reference)
			}
			problems = append(problems, in.problems...)
			return false
		})
	}
	return problems
}

func (in *inspection) report(at *ast.Term, format string, args ...any) {
	if at.Location != nil {
		in.problems = append(in.problems, problem(at.Location.File, at.Location.Row, format, args...))
	}
}

// bind gives up on a name that stands for different things in different scopes of a rule.
func (in *inspection) bind(target *ast.Term, f *field) {
	if _, plain := target.Value.(ast.Var); !plain {
		f = nil
	}
	for v := range target.Vars() {
		if old, seen := in.bound[v]; seen && old != f {
			in.bound[v] = nil
		} else {
			in.bound[v] = f
		}
	}
}

func (f *field) item() *field {
	if f == nil {
		return nil
	}
	return f.Items
}

func (in *inspection) declare(e *ast.Expr) bool {
	switch terms := e.Terms.(type) {
	case *ast.SomeDecl:
		for _, symbol := range terms.Symbols {
			if call, ok := symbol.Value.(ast.Call); ok { // some [key,] value in collection
				in.bind(call[len(call)-2], in.resolve(call[len(call)-1]).item())
			}
		}
	case *ast.Every:
		in.bind(terms.Value, in.resolve(terms.Domain).item())
	default:
		if e.IsAssignment() {
			in.bind(e.Operand(0), in.resolve(e.Operand(1)))
		}
	}
	return false
}

// resolve returns the place in the input that a term names, or nil.
func (in *inspection) resolve(t *ast.Term) *field {
	switch v := t.Value.(type) {
	case ast.Var:
		return in.bound[v]
	case ast.Ref:
		f := in.resolve(v[0])
		for _, step := range v[1:] {
			if name, ok := step.Value.(ast.String); ok && f != nil {
				f = f.Properties[string(name)]
			} else {
				f = f.item()
			}
		}
		return f
	}
	return nil
}

func commandField(name string) *field { return inputField().Properties["command"].Properties[name] }

func effectPath() *field { return inputField().Properties["effects"].Items.Properties["path"] }

// isWrapper reports whether a program does nothing but run its arguments.
func isWrapper(program string) bool {
	parts, _ := shell.Analyze(shell.Quote([]string{program, "a-program"}), shell.Env{})
	return len(parts) == 1 && parts[0].Command != nil && slices.Contains(parts[0].Command.Wrappers, program)
}

// reference checks each name in a reference against the fields that exist there.
func (in *inspection) reference(t *ast.Term) bool {
	ref, _ := t.Value.(ast.Ref)
	for i := 1; i < len(ref); i++ {
		name, ok := ref[i].Value.(ast.String)
		switch f := in.resolve(ast.NewTerm(ref[:i])); {
		case !ok || f == nil:
		case f == commandField("options"):
			in.flag(t, string(name), nil)
		case f.Properties != nil && f.Properties[string(name)] == nil:
			in.report(t, "the input has no field %v here; it has %s", name, strings.Join(slices.Sorted(maps.Keys(f.Properties)), ", "))
		}
	}
	return false
}

func operator(e *ast.Expr) string {
	if !e.IsCall() || len(e.Operands()) != 2 || len(e.With) > 0 {
		return ""
	}
	return e.Operator().String()
}

// demands reads the equalities that must all hold for the rule to fire.
func (in *inspection) demands(body ast.Body) {
	demanded := map[string]ast.String{}
	for _, e := range body {
		if t, ok := e.Terms.(*ast.Term); ok && !e.Negated && t.Value == ast.Boolean(false) {
			in.report(t, "this rule can never fire: one of its conditions is false")
		}
		if op := operator(e); e.Negated || op != ast.Equal.Name && op != ast.Equality.Name {
			continue
		}
		for i, subject := range e.Operands() {
			value, ok := e.Operand(1 - i).Value.(ast.String)
			f := in.resolve(subject)
			if ref, isRef := subject.Value.(ast.Ref); !ok || f == nil || isRef && !ref.IsGround() {
				continue
			}
			if other, seen := demanded[subject.String()]; seen && other != value {
				in.report(subject, "%v cannot be both %v and %v; for either, write `in {%[2]v, %[3]v}`", subject, other, value)
			}
			demanded[subject.String()] = value
			if f == commandField("program") {
				in.program = string(value)
			} else if f == commandField("subcommand") || subject.String() == "input.command.words[0]" {
				in.subcommand = string(value)
			}
		}
	}
}

func (in *inspection) compare(e *ast.Expr) bool {
	switch operator(e) {
	case ast.Equal.Name, ast.Equality.Name, ast.NotEqual.Name:
		in.values(in.resolve(e.Operand(0)), e.Operand(1))
		in.values(in.resolve(e.Operand(1)), e.Operand(0))
	case ast.StartsWith.Name:
		if f := in.resolve(e.Operand(0)); f == effectPath() {
			in.values(f, e.Operand(1))
		}
	case ast.Member.Name:
		in.values(in.resolve(e.Operand(1)).item(), e.Operand(0))
		if list, ok := e.Operand(1).Value.(interface{ Foreach(func(*ast.Term)) }); ok {
			var items []*ast.Term
			list.Foreach(func(t *ast.Term) { items = append(items, t) })
			in.values(in.resolve(e.Operand(0)), items...)
		}
	}
	return false
}

// values checks the constants with which a place in the input is compared.
func (in *inspection) values(f *field, terms ...*ast.Term) {
	for _, t := range terms {
		value, ok := t.Value.(ast.String)
		switch text := string(value); {
		case !ok || f == nil:
		case f.Enum != nil && !slices.Contains(f.Enum, text):
			in.report(t, "this field is never %v; it is one of %q", value, f.Enum)
		case f == commandField("program") && strings.ContainsAny(text, " /"):
			in.report(t, "program is never %v: it is one base name, and what follows it is in subcommand and words", value)
		case f == commandField("program") && len(terms) == 1 && isWrapper(text):
			in.report(t, "%v is taken off the command that it runs; write `%[1]v in input.command.wrappers`", value)
		case f == effectPath() && text != "" && text[0] != '/':
			in.report(t, "a path is absolute, so it never starts like %v; build it from input.home or input.workspace", value)
		case f == commandField("flags").Items:
			in.flag(t, text, terms)
		}
	}
}

// flag asks the real analysis how a flag is spelt. One that is listed beside its usual spelling does no harm.
func (in *inspection) flag(at *ast.Term, flag string, beside []*ast.Term) {
	if !strings.HasPrefix(flag, "-") {
		return
	}
	argv := []string{cmp.Or(in.program, "a-program")}
	if in.subcommand != "" {
		argv = append(argv, in.subcommand)
	}
	c, err := shell.Pattern(shell.Quote(append(argv, flag, "x")))
	bare, _ := shell.Pattern(shell.Quote(append(argv, "x")))
	// Without the program and its subcommand, all that is known is that a flag is listed without its value.
	unsure := in.program == "" || in.subcommand == "" && bare.Subcommand != ""
	if err != nil || len(c.Flags) == 0 || slices.Contains(c.Flags, flag) || unsure && !strings.Contains(flag, "=") {
		return
	}
	if !slices.ContainsFunc(beside, func(t *ast.Term) bool { return t.Value.Compare(ast.String(c.Flags[0])) == 0 }) {
		in.report(at, "the flag is never spelt %q: policyd gives it as %q, with any value in options", flag, c.Flags)
	}
}
