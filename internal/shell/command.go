package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/program"
	"github.com/policyd/policyd/internal/shell/word"
)

// A site is a simple command's place in the line, with the effects of its
// redirects and wrappers, which go to the part of whatever finally runs.
type site struct {
	text    string
	effects []action.Effect
}

// written is the text from first to last with its redirects, less here-documents.
func (a *analyzer) written(first, last syntax.Node, redirects []*syntax.Redirect) string {
	if r, ok := last.(*syntax.Redirect); ok {
		last = r.Word
	}
	start, end := first.Pos().Offset(), last.End().Offset()
	for _, r := range redirects {
		start, end = min(start, r.Pos().Offset()), max(end, r.Word.End().Offset())
	}
	return a.src.between(start, end)
}

func (x *expander) simple(stmt *syntax.Stmt, call *syntax.CallExpr) flow {
	a, outer := x.analyzer, x.context
	defer func() { a.context = outer }()
	argv := make([]word.Word, 0, len(call.Args))
	for _, w := range call.Args {
		argv = x.words(argv, w)
	}
	if x.aborted && !x.alone {
		return a.leave("exit", x.state)
	}
	named := x.substituted
	at := site{text: a.written(call, call, stmt.Redirs), effects: x.redirect(stmt.Redirs)}
	a.piped = named
	before := x.state
	var temporary []string
	for _, assign := range call.Assigns {
		v := x.assignment(assign)
		v.exported = len(argv) > 0
		x.state, temporary = a.set(x.state, v), append(temporary, v.name)
	}
	if len(argv) == 0 {
		a.emit(action.Part{Text: at.text, Effects: at.effects})
		return either(states{x.state})
	}
	f := a.dispatch(at, argv, x.state)
	if len(at.effects) > 0 && a.stdout != outer.stdout {
		a.trail.Saved(at.effects, a.stdout.origin|a.place(x.state).Origin(a.stdout.stream.Text))
	}
	x.feed(a.printed)
	if len(temporary) == 0 {
		return f
	}
	return a.mapFlow(f, func(s *state) *state { return a.restore(s, before, temporary...) })
}

// dispatch runs a function if there is one of the name, and else a program.
func (a *analyzer) dispatch(at site, argv []word.Word, s *state) flow {
	var v variable
	if len(a.functions) > 0 {
		v, _ = s.own(argv[0].Text + "()")
	}
	if v.function == nil {
		return a.invoke(at, argv, s, true)
	}
	var f flow
	// After states were merged, the function may or may not be defined.
	if len(v.values) > 0 {
		f = a.invoke(at, argv, s, true)
	} else {
		a.emit(action.Part{Text: at.text, Effects: at.effects})
	}
	if a.recurs(at, v.function, argv) {
		return either(states{s})
	}
	return a.joinFlows(a.call(v.function, argv[1:], s), f)
}

// invoke runs a program or, if inShell, a builtin.
func (a *analyzer) invoke(at site, argv []word.Word, s *state, inShell bool) flow {
	a.budget.Spend(256 + 16*len(argv) + 16*len(a.wrappers))
	result := program.Describe(argv, a.place(s), a.stdin)
	if strings.Contains(argv[0].Text, "/") {
		result.Command.Path = word.Show(argv[0].Text)
	}
	if len(at.effects) > 0 {
		a.budget.Spend(64 * len(at.effects))
		result.Effects = append(result.Effects, at.effects...)
	}
	at.effects = result.Effects
	if !result.Wrapper {
		a.emitCommand(at, &result.Command, s)
		a.stdout.write(result.Stdout)
		at.effects, a.printed = nil, result.Stdout
	}
	a.guess(at, result, s)
	if len(result.Runs) == 0 {
		if inShell {
			return a.builtin(at, argv, s)
		}
		return either(states{s})
	}
	commands := a.commands
	var f flow
	for _, run := range result.Runs {
		f = a.joinFlows(f, a.run(at, result.As, run, s, inShell && run.InShell))
	}
	switch {
	case result.Wrapper && a.commands == commands:
		a.emitCommand(at, &result.Command, s)
	case result.Runs[0].IsScript:
		a.emit(action.Part{Text: at.text, Effects: at.effects})
	}
	return f
}

// guess adds the parts that an unknown program might run, and leaves no other trace.
func (a *analyzer) guess(at site, result *program.Result, s *state) {
	if len(result.Guesses) == 0 || a.guessing {
		return
	}
	outer, trail := a.context, a.trail
	a.guessing, a.stdout, a.trail = true, &sink{}, program.Trail{}
	for _, run := range result.Guesses {
		a.run(site{text: at.text}, cmp.Or(result.As, "?"), run, s, false)
	}
	a.context, a.trail = outer, trail
}

// run runs the command that a wrapper was given.
func (a *analyzer) run(at site, wrapper string, run program.Run, s *state, inShell bool) flow {
	outer := a.nest()
	defer func() { a.context = outer }()
	a.wrappers, a.stdin = append(slices.Clip(a.wrappers), wrapper), run.Stdin
	inner := s
	if run.Dir != s.dir {
		inner = a.moved(s, run.Dir)
	}
	for _, pair := range run.Env {
		name, value, _ := strings.Cut(pair, "=")
		inner = a.set(inner, variable{name: name, values: []word.Word{word.Of(value)}, exported: true})
	}
	switch {
	case inShell && run.IsScript:
		return a.script(run.Script, !word.Known(run.Script), inner)
	case inShell:
		return a.invoke(at, run.Argv, inner, true)
	case run.IsScript:
		inner = a.set(a.child(inner), variable{name: "@", values: run.Argv[min(1, len(run.Argv)):]})
		if len(run.Argv) > 0 {
			inner = a.set(inner, variable{name: "0", values: run.Argv[:1]})
		}
		a.subshell(func() flow { return a.script(run.Script, !word.Known(run.Script), inner) })
	default:
		a.invoke(at, run.Argv, inner, false)
	}
	return either(states{s})
}

func (a *analyzer) emitCommand(at site, described *action.Command, s *state) {
	cmd := *described
	cmd.Wrappers = a.wrappers
	for _, v := range s.vars {
		a.budget.Spend(1)
		// Assigning to a variable that the shell inherited, such as PATH, exports it too.
		inheritable := v.name != "" && v.name[0] >= 'A' && v.name == strings.ToUpper(v.name) && v.name != "PWD" && v.name != "OLDPWD"
		if !v.exported && !inheritable || len(v.values) == 0 {
			continue
		}
		if cmd.Env == nil {
			cmd.Env = map[string]string{}
		}
		a.budget.Spend(64 + len(v.values[0].Text))
		cmd.Env[v.name] = word.Show(v.values[0].Text)
	}
	a.emit(action.Part{Text: at.text, Command: &cmd, Effects: at.effects})
}

// assignment is the variable as an assignment leaves it.
func (x *expander) assignment(assign *syntax.Assign) variable {
	v := variable{name: assign.Name.Value}
	switch {
	case assign.Index != nil || assign.Array != nil && slices.ContainsFunc(assign.Array.Elems, indexed):
		x.scan(assign)
		return unknownVariable(v.name)
	case assign.Array != nil:
		for _, elem := range assign.Array.Elems {
			v.values = x.words(v.values, elem.Value)
		}
	default:
		v.values = []word.Word{x.single(assign.Value, assigned)}
	}
	if !assign.Append {
		return v
	}
	old, known := x.lookup(x.state, v.name)
	if !known {
		old = unknownVariable(v.name).values
	}
	if assign.Array == nil && len(old) > 0 {
		x.budget.Spend(len(old[0].Text))
		v.values = append([]word.Word{word.Of(old[0].Vague() + v.values[0].Vague())}, old[1:]...)
	} else {
		v.values = slices.Concat(old, v.values)
	}
	x.budget.Spend(16 * len(v.values))
	return v
}

func indexed(elem *syntax.ArrayElem) bool { return elem.Index != nil || elem.Value == nil }

// declaration runs export, local and their like, whose values are not split.
func (x *expander) declaration(stmt *syntax.Stmt, decl *syntax.DeclClause) flow {
	a, outer := x.analyzer, x.context
	defer func() { a.context = outer }()
	argv := []word.Word{word.Of(decl.Variant.Value)}
	var exact []variable
	for _, assign := range decl.Args {
		switch {
		case assign.Name == nil:
			argv = x.words(argv, assign.Value)
		case assign.Naked:
			x.scan(assign)
			argv = append(argv, word.Of(assign.Name.Value))
		default:
			v := x.assignment(assign)
			argv, exact = append(argv, word.Of(v.name+"="+word.Join(v.values, " "))), append(exact, v)
		}
	}
	at := site{text: a.written(decl, decl, stmt.Redirs), effects: x.redirect(stmt.Redirs)}
	a.invoke(at, argv, x.state, false)
	return either(states{a.declare(argv, exact, x.state)})
}
