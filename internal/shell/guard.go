package shell

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// This file decides the tests for an empty string, which keep a state whose
// variable is empty away from the command that they guard. They say nothing
// of an unknown value: one that is not empty may still be "/".

// test runs the builtin test or "[".
func test(name string, args []word.Word, s *state) flow {
	if name == "[" {
		if len(args) == 0 || args[len(args)-1].Text != "]" {
			return either(states{s})
		}
		args = args[:len(args)-1]
	}
	switch {
	case !countable(args):
	case len(args) == 1:
		return decided(args[0].Text != "", s)
	case len(args) == 2 && (args[0].Text == "-n" || args[0].Text == "-z"):
		return decided((args[1].Text == "") == (args[0].Text == "-z"), s)
	case len(args) == 2 && args[1].Text == "" && (args[0].Text == "-d" || args[0].Text == "-e"):
		return decided(false, s)
	}
	return either(states{s})
}

func decided(holds bool, s *state) flow {
	if holds {
		return flow{ok: states{s}}
	}
	return flow{failed: states{s}}
}

// testClause runs [[ ... ]].
func (a *analyzer) testClause(clause *syntax.TestClause, in states) (f flow) {
	if unary, ok := clause.X.(*syntax.UnaryTest); ok {
		if operand, ok := unary.X.(*syntax.Word); ok && unary.Op != syntax.TsNot {
			for _, s := range in {
				x := &expander{analyzer: a, state: s}
				args := []word.Word{word.Of(unary.Op.String()), x.single(operand, bare)}
				f = a.joinFlows(f, test("test", args, x.state))
			}
			return f
		}
	}
	return either(a.scanIn(clause, in))
}
