// Package shell works out what a command line would do, without running
// anything or looking at the file system.
//
// It interprets the syntax tree over a set of states, each one way that the
// line may have gone so far: a directory and variables, parts of which may be
// unknown (package word). Any command may succeed or fail, so every branch is
// followed. Each simple command, in each state, gives a part; what its words
// mean is for package program to say. Whether it may run is not decided here.
package shell

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/program"
	"github.com/policyd/policyd/internal/shell/word"
)

// Limits on one line, besides action.MaxCommandBytes and action.MaxNesting.
const (
	MaxParts     = 10_000
	MaxExpansion = word.MaxExpansion
	// MaxBraces bounds the unquoted "{" in one word.
	MaxBraces = 256
)

// Env is what is known of the shell before the line runs. An empty field is unknown.
type Env struct{ Cwd, Home, User, Temp string }

// LimitError says that a line is past one of the stated limits.
type LimitError = word.LimitError

var errNesting = &LimitError{What: "levels of nesting", Max: action.MaxNesting}

type analyzer struct {
	context
	env    Env
	budget word.Budget
	parts  []action.Part
	trail  program.Trail
	// printed is the output of the latest command.
	printed word.Stream
	// commands counts the commands met, repeats included.
	commands int
	// unrolled counts the turns of for loops that were followed one by one.
	unrolled  int
	functions map[*syntax.FuncDecl]*function
}

// context is what a statement inherits from those around it.
type context struct {
	src      *source
	depth    int
	wrappers []string
	stdin    word.Stream
	stdout   *sink
	scope    *scope
	frame    *frame
	// jumped collects the states that break or continue in the innermost loop.
	jumped *states
	// forks counts the pipelines and background jobs around the statement.
	forks int
	// piped is what the command can read from its process substitution.
	piped word.Stream
	// guessing is set inside a command that an unknown program only might run.
	guessing bool
}

// Analyze splits a line into its parts. A command that may run in several
// directories, or with several values of a variable, gives a part for each.
// The only error is a *LimitError.
func Analyze(line string, env Env) (parts []action.Part, err error) {
	defer catchLimit(&err)
	a, start := newAnalyzer(line, env)
	a.subshell(func() flow { return a.script(line, false, start) })
	// To bash a carriage return is part of a word. A line saved with CRLF is
	// also judged as it was meant.
	if clean := strings.TrimPrefix(strings.ReplaceAll(line, "\r\n", "\n"), "\uFEFF"); clean != line {
		a.subshell(func() flow { return a.script(clean, false, start) })
	}
	return a.parts, nil
}

// Pattern normalises a rule's command pattern as a part would be, without unwrapping.
func Pattern(text string) (cmd action.Command, err error) {
	defer catchLimit(&err)
	a, start := newAnalyzer(text, Env{})
	a.src = newSource(strings.TrimSpace(text), false)
	text = a.src.text
	stmts, err := parseAs(syntax.LangBash, text)
	if err != nil {
		return cmd, fmt.Errorf("the command pattern is not valid shell: %w", err)
	}
	var argv []word.Word
	if len(stmts) == 1 && len(stmts[0].Redirs) == 0 && !stmts[0].Background && !stmts[0].Negated {
		// Read as bare words, "time" and "export" are names like any other.
		for w, err := range syntax.NewParser().WordsSeq(newGuardedReader(text)) {
			if err != nil {
				argv = nil
				continue
			}
			argv = (&expander{analyzer: a, state: start}).words(argv, w)
		}
	}
	if len(argv) > 0 && len(a.parts) == 0 && !program.IsAssignment(argv[0].Text) {
		if cmd = program.Describe(argv, a.place(start), word.Stream{}).Command; cmd.Program != "" {
			cmd.Cwd, cmd.Traits = "", nil
			return cmd, nil
		}
	}
	return action.Command{}, errors.New(`a command pattern is one program with its words and flags, such as "git push --force"`)
}

func newAnalyzer(line string, env Env) (*analyzer, *state) {
	if len(line) > action.MaxCommandBytes {
		panic(&LimitError{What: "bytes", Max: action.MaxCommandBytes})
	}
	start := &state{dir: env.Cwd}
	if env.Cwd == "" {
		start.dir = word.Hole("$PWD")
	}
	return &analyzer{env: env, context: context{stdout: &sink{}, scope: &scope{}}}, start
}

// catchLimit turns the panic that ends an analysis at a limit into an error.
func catchLimit(err *error) {
	switch r := recover().(type) {
	case nil:
	case *LimitError:
		*err = r
	default:
		panic(r)
	}
}

// nest goes one level deeper, and returns the context to restore afterwards.
func (a *analyzer) nest() context {
	outer := a.context
	if a.depth++; a.depth > action.MaxNesting {
		panic(errNesting)
	}
	return outer
}

func (a *analyzer) place(s *state) program.Place {
	return program.Place{
		Dir: s.dir, Home: a.env.Home, User: a.env.User, Temp: a.text(s, "TMPDIR"),
		Budget: &a.budget, Trail: &a.trail, Substituted: a.piped, Variables: s,
	}
}

// emit adds a part, unless another state or turn of a loop just gave the same.
func (a *analyzer) emit(part action.Part) {
	if part.Command != nil {
		a.commands++
	} else if len(part.Effects) == 0 {
		return
	}
	a.budget.Spend(len(part.Text))
	part.Guessed = a.guessing
	for i := max(0, len(a.parts)-2*maxStates); i < len(a.parts); i++ {
		if a.parts[i].Text == part.Text && reflect.DeepEqual(a.parts[i], part) {
			return
		}
	}
	if len(a.parts) == MaxParts {
		panic(&LimitError{What: "commands", Max: MaxParts})
	}
	a.parts = append(a.parts, part)
}

func (a *analyzer) emitUnparsed(text string) {
	a.stdout.spoil()
	a.emit(action.Part{Text: text, Command: &action.Command{Wrappers: a.wrappers, Traits: []string{action.TraitUnparsed}}})
}
