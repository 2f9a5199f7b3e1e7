// Package ruleset compiles one layer of Rego and evaluates it. Each layer is a
// Set of its own, so that none can see or shadow another.
package ruleset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/policies"
	"github.com/policyd/policyd/schemas"
)

// Set is compiled Rego, ready to evaluate from any goroutine.
type Set struct {
	query rego.PreparedEvalQuery
	// Rules lists the deny, ask and allow rules in source order.
	Rules []Rule
}

// Rule is where one deny, ask or allow rule stands.
type Rule struct {
	Verdict action.Verdict
	ID      string // empty unless the rule's head spells it out
	File    string
	Line    int
}

// found collects every verdict with the number of the rule that gave it. Asking
// for this one set costs one index lookup, and tells a match's file and line.
const found = "policyd_found"

// Builtin compiles one of the directories of package policies.
func Builtin(dir string) (*Set, error) {
	files := map[string]string{}
	names, _ := fs.Glob(policies.FS, dir+"/*.rego")
	for _, name := range slices.DeleteFunc(names, IsTest) {
		data, err := policies.FS.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files["policies/"+name] = string(data)
	}
	// The package's tests check these against the schema, which spares every start the cost.
	return compile(files, "policyd."+dir, ast.NewCompiler())
}

// Compile compiles a person's files, by name. Its error is a *config.Error.
func Compile(files map[string]string) (*Set, error) {
	return compile(files, "policyd", NewCompiler())
}

// IsTest reports whether a Rego file holds tests, which are no part of policy.
func IsTest(name string) bool { return strings.HasSuffix(strings.ToLower(name), "_test.rego") }

// NewCompiler returns a compiler that knows the input's schema and has no
// builtin that reaches outside the evaluation.
func NewCompiler() *ast.Compiler {
	return ast.NewCompiler().WithCapabilities(capabilities()).WithSchemas(inputSchema())
}

var capabilities = sync.OnceValue(func() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Builtins = slices.DeleteFunc(slices.Clone(c.Builtins), func(b *ast.Builtin) bool {
		return b.Nondeterministic && b.Name != ast.NowNanos.Name
	})
	return c
})

var inputSchema = sync.OnceValue(func() *ast.SchemaSet {
	var schema any
	if err := json.Unmarshal(schemas.Input, &schema); err != nil {
		panic(err)
	}
	set := ast.NewSchemaSet()
	set.Put(ast.SchemaRootRef, schema)
	return set
})

func compile(files map[string]string, pkg string, compiler *ast.Compiler) (*Set, error) {
	set := new(Set)
	modules := map[string]*ast.Module{}
	names := make([]string, 0, len(files))
	for name := range files {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		module, err := ast.ParseModuleWithOpts(name, files[name], ast.ParserOptions{RegoVersion: ast.RegoV1})
		if err != nil {
			return nil, Located(name, err)
		}
		if err := set.collect(module, pkg); err != nil {
			return nil, err
		}
		modules[name] = module
	}
	if compiler.Compile(modules); compiler.Failed() {
		return nil, Located("", compiler.Errors)
	}
	var err error
	set.query, err = rego.New(
		rego.Compiler(compiler),
		rego.Query("data."+pkg+"."+found),
		rego.StrictBuiltinErrors(true),
	).PrepareForEval(context.Background())
	if err != nil {
		return nil, Located("", err)
	}
	return set, nil
}

// collect adds to a module, for each of its verdict rules, a copy that feeds found.
func (s *Set) collect(module *ast.Module, pkg string) error {
	fault := func(at *ast.Location, format string, args ...any) error {
		return &config.Error{File: at.File, Line: at.Row, Message: fmt.Sprintf(format, args...)}
	}
	switch name := strings.TrimPrefix(module.Package.Path.String(), "data."); {
	case name == "lib" || strings.HasPrefix(name, "lib."):
		return nil
	case name != pkg:
		return fault(module.Package.Location, "package %s would never be evaluated; use `package %s`, or `package lib.NAME` for helpers", name, pkg)
	}
	for _, rule := range module.Rules {
		verdict := action.Verdict(rule.Head.Ref()[0].String())
		if verdict == found {
			return fault(rule.Location, "the name %s is policyd's own", found)
		}
		if verdict != action.Deny && verdict != action.Ask && verdict != action.Allow {
			continue
		}
		if rule.Head.RuleKind() != ast.MultiValue || len(rule.Head.Ref()) != 1 {
			return fault(rule.Location, "%s must be a set: write `%[1]s contains \"the reason\" if { … }`", verdict)
		}
		copied := rule.Copy()
		copied.Module = module
		copied.Head.Name = found
		copied.Head.Reference = ast.Ref{ast.VarTerm(found).SetLocation(rule.Location)}
		copied.Head.Key = ast.ArrayTerm(ast.IntNumberTerm(len(s.Rules)).SetLocation(rule.Location), copied.Head.Key).SetLocation(rule.Location)
		module.Rules = append(module.Rules, copied)
		s.Rules = append(s.Rules, Rule{verdict, field(rule.Head.Key.Value, "id"), rule.Location.File, rule.Location.Row})
	}
	return nil
}

// Located turns OPA's errors into the first one's file, line and message.
func Located(file string, err error) error {
	var all ast.Errors
	first := new(ast.Error)
	if errors.As(err, &all) && len(all) > 0 {
		first = all[0]
	} else if !errors.As(err, &first) {
		return &config.Error{File: file, Message: err.Error()}
	}
	located := &config.Error{File: file, Message: first.Message}
	if first.Location != nil {
		located.File, located.Line = first.Location.File, first.Location.Row
	}
	if ref, ok := first.Details.(*ast.RefErrInvalidDetail); ok && len(ref.OneOf) > 0 {
		located.Message = fmt.Sprintf("the input has no field %v here; it has %v", ref.Ref[ref.Pos], ref.OneOf)
	}
	if sides, ok := first.Details.(*ast.UnificationErrDetail); ok {
		located.Message = fmt.Sprintf("the two sides can never be equal: one is %v and the other %v", sides.Left, sides.Right)
	}
	return located
}

// Eval returns what the set's rules say about one input, in source order.
func (s *Set) Eval(ctx context.Context, input ast.Value) ([]Finding, error) {
	results, err := s.query.Eval(ctx,
		rego.EvalParsedInput(input),
		rego.EvalExternalCancel(cancelled{ctx}),
		rego.EvalMetrics(metrics.NoOp()),
		rego.EvalGenerateJSON(func(t *ast.Term, _ *rego.EvalContext) (any, error) { return t.Value, nil }),
	)
	if ctx.Err() != nil {
		return nil, errors.New("evaluation ran past its deadline")
	}
	if err != nil || len(results) == 0 {
		return nil, err
	}
	var findings []Finding
	for _, pair := range results[0].Expressions[0].Value.(ast.Set).Slice() {
		items := pair.Value.(*ast.Array)
		index, _ := items.Elem(0).Value.(ast.Number).Int()
		finding, err := readFinding(s.Rules[index], items.Elem(1).Value)
		if err != nil {
			return nil, err
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

// cancelled stops an evaluation when its context ends. Left to itself, OPA starts a goroutine for that each time.
type cancelled struct{ ctx context.Context }

func (cancelled) Cancel()           {}
func (c cancelled) Cancelled() bool { return c.ctx.Err() != nil }

// Name is a rule's id, or for one that has none, where it stands.
func (r Rule) Name() string {
	if r.ID != "" {
		return r.ID
	}
	return fmt.Sprintf("%s:%d", path.Base(r.File), r.Line)
}

// Source is the rule's file and line.
func (r Rule) Source() string { return fmt.Sprintf("%s:%d", r.File, r.Line) }
