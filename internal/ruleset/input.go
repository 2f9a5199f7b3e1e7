package ruleset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/action"
)

// Scene is what all the parts of one action have in common.
type Scene struct {
	Action                action.Action
	User, Home, Workspace string
	Boxed, Outside        bool
	CostUSD               float64
	Calls                 int
	ToolCalls             map[string]int
}

// Inputs builds the Rego input of each part of one action, as
// schemas/input.schema.json describes it. It makes OPA's values directly, since
// a trip through JSON would cost more than the evaluation.
type Inputs struct{ shared []pair }

type pair = [2]*ast.Term

var noWords, noFields = ast.ArrayTerm(), ast.ObjectTerm()

// OPA shares the terms of interned strings, which saves making each key again for each part.
func init() {
	ast.InternStringTerm(
		"kind", "harness", "tool", "args", "model", "user", "home", "workspace", "cwd", "line", "boxed", "outside", "has",
		"session", "id", "agent", "cost_usd", "calls", "tool_calls", "effects", "command", "program", "subcommand", "words",
		"flags", "wrappers", "traits", "options", "env", "type", "tags", "unknown", "path", "link", "zone", "op", "recursive",
		"contents", "filtered", "read", "write", "temp",
	)
}

// NewInputs converts what the parts share, once.
func NewInputs(s Scene) (Inputs, error) {
	a := s.Action
	args, err := ast.InterfaceToValue(a.Args)
	if err != nil {
		return Inputs{}, err
	}
	return Inputs{[]pair{
		text("kind", string(a.Kind)), text("harness", a.Harness), text("tool", a.Tool), Item("args", ast.NewTerm(args)),
		text("model", a.Model), text("user", s.User), text("home", s.Home), text("workspace", s.Workspace),
		text("cwd", a.Cwd), text("line", a.Command), flag("boxed", s.Boxed), flag("outside", s.Outside),
		Item("session", ast.ObjectTerm(
			text("id", a.Session), text("agent", a.Agent),
			Item("cost_usd", ast.FloatNumberTerm(s.CostUSD)), Item("calls", number(s.Calls)),
			Item("tool_calls", object(s.ToolCalls, number)),
		)),
	}}, nil
}

// Of returns the input for one part, with any further fields.
func (in Inputs) Of(p action.Part, more ...pair) ast.Object {
	effects := make([]*ast.Term, len(p.Effects))
	for i, e := range p.Effects {
		effects[i] = effectTerm(e)
	}
	pairs := append(slices.Concat(in.shared, more), Item("effects", ast.ArrayTerm(effects...)), Item("has", List(summary(p))))
	if c := p.Command; c != nil {
		pairs = append(pairs, Item("command", ast.ObjectTerm(
			text("program", c.Program), text("subcommand", c.Subcommand), text("cwd", c.Cwd),
			Item("args", List(c.Args)), Item("words", List(c.Words)), Item("flags", List(c.Flags)),
			Item("wrappers", List(c.Wrappers)), Item("traits", List(c.Traits)),
			Item("options", object(c.Options, List)), Item("env", object(c.Env, ast.StringTerm)),
		)))
	}
	return ast.NewObject(pairs...)
}

// summary is input.has. OPA can index `"delete" in input.has` and cannot index a
// loop over the effects, so a rule that starts with it costs most parts nothing.
func summary(p action.Part) []string {
	has := make([]string, 0, 4)
	add := func(word string, applies bool) {
		if applies && word != "" && !slices.Contains(has, word) {
			has = append(has, word)
		}
	}
	add("wrapper", p.Command != nil && len(p.Command.Wrappers) > 0)
	for _, e := range p.Effects {
		add(string(e.Type), true)
		add(string(e.Zone), true)
		add("unknown", e.Unknown)
		add("tag", len(e.Tags) > 0)
		for _, tag := range e.Tags {
			add(tag, true)
		}
	}
	return has
}

func effectTerm(e action.Effect) *ast.Term {
	kind, tags, unknown := text("type", string(e.Type)), Item("tags", List(e.Tags)), flag("unknown", e.Unknown)
	if e.Type == action.Push {
		return ast.ObjectTerm(kind, tags, unknown, text("host", e.Host), Item("port", number(e.Port)), text("url_path", e.URLPath),
			text("op", e.Op), text("ref", e.Ref), text("old", e.Old), text("new", e.New))
	}
	if e.Type == action.Net {
		return ast.ObjectTerm(kind, tags, unknown,
			text("host", e.Host), Item("port", number(e.Port)), text("method", e.Method), text("url_path", e.URLPath))
	}
	return ast.ObjectTerm(kind, tags, unknown,
		text("path", e.Path), text("link", e.Link), text("zone", string(e.Zone)), text("op", e.Op),
		flag("recursive", e.Recursive), flag("contents", e.Contents), flag("filtered", e.Filtered))
}

// Item is one field of an input.
func Item(key string, value *ast.Term) pair { return pair{ast.InternedTerm(key), value} }

func text(key, value string) pair      { return Item(key, ast.InternedTerm(value)) }
func flag(key string, value bool) pair { return Item(key, ast.InternedTerm(value)) }
func number(n int) *ast.Term           { return ast.InternedTerm(n) }

// List is an array of strings.
func List(words []string) *ast.Term {
	if len(words) == 0 {
		return noWords
	}
	terms := make([]*ast.Term, len(words))
	for i, word := range words {
		terms[i] = ast.InternedTerm(word)
	}
	return ast.ArrayTerm(terms...)
}

func object[V any](m map[string]V, term func(V) *ast.Term) *ast.Term {
	if len(m) == 0 {
		return noFields
	}
	pairs := make([]pair, 0, len(m))
	for key, value := range m {
		pairs = append(pairs, Item(key, term(value)))
	}
	return ast.ObjectTerm(pairs...)
}
