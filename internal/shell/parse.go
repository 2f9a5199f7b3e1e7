package shell

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// source is text that was parsed.
type source struct {
	text string
	// holes and returns say which stand-ins text holds.
	holes, returns bool
}

// between is the text between two offsets, as it was written.
func (s *source) between(start, end uint) string {
	end = min(end, uint(len(s.text)))
	return word.Show(s.literal(s.text[min(start, end):end]))
}

// hole stands for the value of a node.
func (s *source) hole(n syntax.Node) string { return s.holeFrom(n, 0) }

func (s *source) holeFrom(n syntax.Node, o word.Origin) string {
	const enough = 1024
	start := n.Pos().Offset()
	return o.Hole(s.between(start, min(n.End().Offset(), start+enough)))
}

// script interprets shell text. If it has a fault, the statements before the
// fault still count, because a shell runs them.
func (a *analyzer) script(text string, holes bool, s *state) flow {
	a.budget.Spend(len(text))
	a.src = newSource(text, holes)
	a.src.text = a.endComments(a.src.text)
	stmts, err := parseAs(syntax.LangBash, a.src.text)
	if err != nil {
		if other, otherErr := parseAs(syntax.LangZsh, a.src.text); otherErr == nil || len(other) > len(stmts) {
			stmts, err = other, otherErr
		}
	}
	f := a.list(stmts, states{s})
	if err != nil {
		a.emitUnparsed(a.src.between(0, uint(len(a.src.text))))
		return either(a.join(f.all(a), states{s}))
	}
	return f
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// parseAs returns the statements that are whole, and the first fault.
func parseAs(lang syntax.LangVariant, text string) (stmts []*syntax.Stmt, fault error) {
	fault = guardParser(func() (first error) {
		parser := parsers.Get().(*syntax.Parser)
		syntax.Variant(lang)(parser)
		// The sequence yields its last error even after a break, so it is read to the end.
		for stmt, err := range parser.StmtsSeq(newGuardedReader(text)) {
			if first = cmp.Or(first, err); first == nil {
				stmts = append(stmts, stmt)
			}
		}
		parsers.Put(parser)
		return first
	})
	return stmts, fault
}

// guardParser makes a panic in the parser a fault of the text.
func guardParser(parse func() error) (fault error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *LimitError:
			panic(r)
		default:
			fault = fmt.Errorf("the parser failed: %v", r)
		}
	}()
	return parse()
}

// maxTreeDepth allows for long sums and tests, which the parser nests.
const maxTreeDepth = 2048

// walk is syntax.Walk with a bound on its recursion.
func walk(root syntax.Node, visit func(syntax.Node) bool) {
	depth := 0
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if !visit(node) {
			return false
		}
		if depth++; depth > maxTreeDepth {
			panic(errNesting)
		}
		return true
	})
}

// maxFrames is several times the stack that action.MaxNesting levels need.
const maxFrames = 8192

// guardedReader stops the parser, which recurses without limit, before a stack
// overflow can end the process. The parser reads a kilobyte at a time from
// wherever it is in its recursion, so Read can see how deep that is.
type guardedReader struct {
	text string
	read int
}

func newGuardedReader(text string) *guardedReader { return &guardedReader{text: text} }

func (r *guardedReader) Read(p []byte) (int, error) {
	if r.read == len(r.text) {
		return 0, io.EOF
	}
	var frame [1]uintptr
	if r.read > 0 && runtime.Callers(maxFrames, frame[:]) > 0 {
		panic(errNesting)
	}
	n := copy(p, r.text[r.read:])
	r.read += n
	return n, nil
}
