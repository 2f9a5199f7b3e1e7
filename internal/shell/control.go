package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// maxUnrolled bounds the turns of for loops that are followed one by one in a
// line. After that a loop's variable is unknown.
const maxUnrolled = 256

// list runs statements in turn. "set -e" is not trusted to end it: bash
// ignores that inside a condition, and harnesses run lines inside one.
func (a *analyzer) list(stmts []*syntax.Stmt, in states) flow {
	f := flow{ok: in}
	for _, stmt := range stmts {
		in = f.all(a).or(in)
		f = a.stmt(stmt, in)
	}
	return f
}

func (a *analyzer) stmt(stmt *syntax.Stmt, in states) flow {
	a.budget.Spend(64)
	var f flow
	if stmt.Background || stmt.Coprocess || stmt.Disown {
		a.forks++
		a.subshell(func() flow { return a.foreground(stmt, in) })
		a.forks--
		f = flow{ok: in}
	} else {
		f = a.foreground(stmt, in)
	}
	if stmt.Negated {
		a.stdout.spoil()
		f.ok, f.failed = f.failed, f.ok
	}
	return f
}

func (a *analyzer) foreground(stmt *syntax.Stmt, in states) (f flow) {
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	decl, declares := stmt.Cmd.(*syntax.DeclClause)
	if !simple && !declares && len(stmt.Redirs) == 0 {
		return a.compound(stmt.Cmd, in)
	}
	for _, s := range in {
		x := &expander{analyzer: a, state: s, alone: len(in) == 1}
		switch {
		case simple:
			f = a.joinFlows(f, x.simple(stmt, call))
		case declares:
			f = a.joinFlows(f, x.declaration(stmt, decl))
		default:
			outer := a.context
			effects := x.redirect(stmt.Redirs)
			a.emit(action.Part{Text: a.written(stmt.Redirs[0], stmt.Redirs[0], stmt.Redirs), Effects: effects})
			f = a.joinFlows(f, a.compound(stmt.Cmd, states{x.state}))
			a.trail.Saved(effects, a.stdout.origin)
			a.context = outer
		}
	}
	return f
}

func (a *analyzer) compound(cmd syntax.Command, in states) flow {
	if binary, ok := cmd.(*syntax.BinaryCmd); ok {
		return a.chain(binary, in)
	}
	outer := a.nest()
	defer func() { a.context = outer }()
	switch cmd := cmd.(type) {
	case *syntax.Block:
		return a.list(cmd.Stmts, in)
	case *syntax.Subshell:
		a.subshell(func() flow { return a.list(cmd.Stmts, in) })
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			a.wrappers = append(slices.Clip(a.wrappers), "time")
			return a.stmt(cmd.Stmt, in)
		}
	case *syntax.CoprocClause:
		a.forks++
		a.subshell(func() flow { return a.stmt(cmd.Stmt, in) })
	case *syntax.FuncDecl:
		return a.define(cmd, in)
	case *syntax.TestClause:
		return a.testClause(cmd, in)
	default:
		a.stdout.spoil()
		return either(a.branching(cmd, in))
	}
	return either(in)
}

// branching runs the commands whose course depends on what cannot be known.
func (a *analyzer) branching(cmd syntax.Command, in states) states {
	switch cmd := cmd.(type) {
	case nil:
		return in
	case *syntax.IfClause:
		return a.ifClause(cmd, in)
	case *syntax.CaseClause:
		return a.caseClause(cmd, in)
	case *syntax.WhileClause:
		return a.whileClause(cmd, in)
	case *syntax.ForClause:
		return a.forClause(cmd, in)
	}
	return a.scanIn(cmd, in)
}

// scanIn finds the commands inside a node whose own value does not matter.
func (a *analyzer) scanIn(node syntax.Node, in states) (out states) {
	for _, s := range in {
		x := &expander{analyzer: a, state: s}
		x.scan(node)
		out = a.join(out, states{x.state})
	}
	return out
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// chain runs a pipeline or a run of && and ||. The parser nests these to the
// left; they are unwound here so that their length costs no depth.
func (a *analyzer) chain(cmd *syntax.BinaryCmd, in states) flow {
	links := []*syntax.BinaryCmd{cmd}
	for {
		left := links[len(links)-1].X
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(next) != isPipe(cmd) || left.Negated || len(left.Redirs) > 0 {
			break
		}
		links = append(links, next)
	}
	slices.Reverse(links)
	if isPipe(cmd) {
		for i := range in {
			a.pipeline(links, in[i:i+1])
		}
		return either(in)
	}
	f := a.stmt(links[0].X, in)
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			f = a.joinFlows(a.stmt(link.Y, f.ok.or(f.failed).or(in)), flow{failed: f.failed})
			continue
		}
		a.stdout.spoil()
		next := a.stmt(link.Y, f.failed.or(f.ok).or(in))
		if len(f.failed) > 0 {
			f = a.joinFlows(flow{ok: f.ok}, next)
		}
	}
	return f
}

func (a *analyzer) pipeline(links []*syntax.BinaryCmd, in states) {
	outer := a.context
	a.forks++
	stage := links[0].X
	for _, link := range links {
		a.stdin = a.capture(func() flow { return a.stmt(stage, in) })
		stage = link.Y
	}
	a.subshell(func() flow { return a.stmt(stage, in) })
	a.context = outer
}

func (a *analyzer) ifClause(clause *syntax.IfClause, in states) (out states) {
	for ; clause != nil; clause = clause.Else {
		if len(clause.Cond) == 0 {
			return a.join(out, a.list(clause.Then, in).all(a))
		}
		cond := a.list(clause.Cond, in)
		out = a.join(out, a.list(clause.Then, cond.ok.or(in)).all(a))
		in = cond.failed.or(cond.ok).or(in)
	}
	return a.join(out, in)
}

func (a *analyzer) caseClause(clause *syntax.CaseClause, in states) (out states) {
	in = a.scanIn(clause.Word, in)
	exhaustive := false
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			in = a.scanIn(pattern, in)
			exhaustive = exhaustive || pattern.Lit() == "*"
		}
		after := a.list(item.Stmts, in).all(a)
		if out = a.join(out, after); item.Op != syntax.Break {
			in = a.join(in, after)
		}
	}
	if exhaustive {
		return out
	}
	return a.join(out, in)
}

// turn runs a loop's body once.
func (a *analyzer) turn(body []*syntax.Stmt, in states) states {
	var jumped states
	a.jumped = &jumped
	after := a.list(body, in).all(a)
	return a.join(after, jumped)
}

// repeat runs a loop until it has seen every state that the loop can reach.
// The first turn is exact. In later ones, whatever keeps changing is unknown.
func (a *analyzer) repeat(in states, turn func(states) states) states {
	after := turn(in)
	out := a.join(after, in)
	if len(out) == len(in) && !slices.ContainsFunc(after, func(s *state) bool { return !a.holds(in, s) }) {
		return in
	}
	again := turn(after)
	if !slices.ContainsFunc(again, func(s *state) bool { return !a.holds(out, s) }) {
		return out
	}
	for wide := a.merge(slices.Concat(after, again)); ; {
		wider := a.merge(append(states{wide}, turn(states{wide})...))
		if a.same(wide, wider) {
			return a.join(out, states{wide})
		}
		wide = wider
	}
}

func (a *analyzer) whileClause(clause *syntax.WhileClause, in states) states {
	// "ls | while read d; do walk $d; done" recurses without multiplying.
	if a.frame != nil && a.stdin.Piped {
		a.forks = a.frame.forks
	}
	var left states
	out := a.repeat(in, func(in states) states {
		cond := a.list(clause.Cond, in)
		if clause.Until {
			cond.ok, cond.failed = cond.failed, cond.ok
		}
		left = a.join(left, cond.failed)
		return a.turn(clause.Do, cond.ok.or(in))
	})
	return a.join(left, out)
}

func (a *analyzer) forClause(clause *syntax.ForClause, in states) (out states) {
	loop, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		return a.repeat(a.scanIn(clause.Loop, in), func(in states) states { return a.turn(clause.Do, in) })
	}
	for _, s := range in {
		x := &expander{analyzer: a, state: s}
		var items []word.Word
		for _, w := range loop.Items {
			items = x.words(items, w)
		}
		if !loop.InPos.IsValid() {
			items, _ = a.lookup(s, "@")
		}
		if len(items) == 0 || a.unrolled+len(items) > maxUnrolled {
			items = unknownVariable(loop.Name.Value).values
		}
		a.unrolled += len(items)
		now := states{x.state}
		for i, item := range items {
			turn := func(in states) states {
				v := variable{name: loop.Name.Value, values: items[i : i+1]}
				return a.turn(clause.Do, a.mapFlow(flow{ok: in}, func(s *state) *state { return a.set(s, v) }).ok)
			}
			if item.Pattern == "" && word.Known(item.Text) {
				now = turn(now).or(now)
			} else {
				now = a.repeat(now, turn)
			}
		}
		out = a.join(out, now)
	}
	return out
}
