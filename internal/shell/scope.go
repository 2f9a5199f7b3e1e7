package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// A scope is one shell process, with the code that it has put aside for later.
type scope struct {
	exited    states
	traps     []trap
	functions []*function
}

type trap struct {
	site  site
	code  word.Word
	state *state
}

type function struct {
	name     string
	body     *syntax.Stmt
	src      *source
	declared *state
	called   bool
}

// A frame is one call of a function.
type frame struct {
	function *function
	caller   *frame
	forks    int
	locals   []string
	returned states
}

// subshell runs body in a shell of its own. Traps, and functions that nothing
// was seen to call, are judged as if they ran when that shell ends.
func (a *analyzer) subshell(body func() flow) {
	outer := a.context
	own := &scope{}
	a.scope, a.jumped = own, nil
	if a.frame != nil {
		inner := *a.frame
		inner.locals = nil
		a.frame = &inner
	}
	f := body()
	for t, fn := 0, 0; t < len(own.traps) || fn < len(own.functions); {
		last := a.join(f.all(a), own.exited)
		if t < len(own.traps) {
			a.stdout.spoil()
			trap := own.traps[t]
			for _, s := range last.or(states{trap.state}) {
				a.invoke(trap.site, []word.Word{word.Of("eval"), trap.code}, s, true)
			}
			t++
			continue
		}
		if function := own.functions[fn]; !function.called {
			a.stdout = &sink{}
			for _, s := range last.or(states{function.declared}) {
				a.call(function, unknownVariable("@").values, s)
			}
		}
		fn++
	}
	a.context = outer
}

// A sink gathers what commands print. That is known only if just one prints.
type sink struct {
	writers int
	stream  word.Stream
	origin  word.Origin
}

func (s *sink) write(stream word.Stream) {
	if stream.Piped {
		s.writers++
		s.stream, s.origin = stream, s.origin|word.OriginOf(stream.Text)
	}
}

func (s *sink) spoil() { s.writers += 2 }

// capture is subshell, and returns what body prints.
func (a *analyzer) capture(body func() flow) word.Stream {
	outer, out := a.stdout, &sink{stream: word.Literal("")}
	a.stdout = out
	a.subshell(body)
	if a.stdout = outer; out.writers > 1 {
		return out.origin.Stream()
	}
	return out.stream
}

func (a *analyzer) define(decl *syntax.FuncDecl, in states) flow {
	names := decl.Names
	if decl.Name != nil {
		names = []*syntax.Lit{decl.Name}
	}
	if len(names) == 0 { // zsh runs a function that has no name at once
		return a.stmt(decl.Body, in)
	}
	fn := a.functions[decl]
	if fn == nil {
		if a.functions == nil {
			a.functions = map[*syntax.FuncDecl]*function{}
		}
		fn = &function{name: names[0].Value, body: decl.Body, src: a.src}
		a.functions[decl] = fn
		a.scope.functions = append(a.scope.functions, fn)
	}
	return a.mapFlow(flow{ok: in}, func(s *state) *state {
		for _, name := range names {
			s = a.set(s, variable{name: name.Value + "()", function: fn})
		}
		fn.declared = s
		return s
	})
}

// recurs reports whether a call of fn is not to be followed because it is
// already running, and emits the call's part if so.
func (a *analyzer) recurs(at site, fn *function, argv []word.Word) bool {
	running, spawns := 0, false
	for f := a.frame; f != nil; f = f.caller {
		if f.function == fn {
			running++
			spawns = spawns || a.forks > f.forks
		}
	}
	// The second call is followed too, since its arguments may differ.
	if running < 2 && !spawns {
		return false
	}
	a.stdout.spoil()
	if spawns {
		args := word.Shown(argv[1:])
		a.emit(action.Part{Text: at.text, Command: &action.Command{
			Program: fn.name, Args: args, Words: args, Wrappers: a.wrappers, Traits: []string{action.TraitSelfSpawning},
		}})
	}
	return true
}

// call runs a function.
func (a *analyzer) call(fn *function, args []word.Word, s *state) flow {
	outer := a.nest()
	fn.called = true
	own := &frame{function: fn, caller: a.frame, forks: a.forks, locals: []string{"@"}}
	a.frame, a.src = own, fn.src
	f := a.stmt(fn.body, states{a.set(s, variable{name: "@", values: args})})
	a.context = outer
	slices.Sort(own.locals)
	locals := slices.Compact(own.locals)
	return a.mapFlow(a.joinFlows(f, either(own.returned)), func(after *state) *state { return a.restore(after, s, locals...) })
}
