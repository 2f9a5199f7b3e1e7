package shell

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// standIn takes the place of word.Mark in text to be parsed, since the parser
// drops NUL bytes. Unicode reserves it for such private use.
const standIn = "\uFDD0"

// source is text that was parsed.
type source struct {
	text  string
	holes bool
}

// literal is text from the syntax tree with its holes restored.
func (s *source) literal(text string) string {
	if s.holes {
		return strings.ReplaceAll(text, standIn, word.Mark)
	}
	return text
}

// between is the text between two offsets, as it was written.
func (s *source) between(start, end uint) string {
	end = min(end, uint(len(s.text)))
	return word.Show(s.literal(s.text[min(start, end):end]))
}

// hole stands for the value of a node.
func (s *source) hole(n syntax.Node) string {
	const enough = 1024
	start := n.Pos().Offset()
	return word.Hole(s.between(start, min(n.End().Offset(), start+enough)))
}

// script interprets shell text. If it has a fault, the statements before the
// fault still count, because a shell runs them.
func (a *analyzer) script(text string, holes bool, s *state) flow {
	a.budget.Spend(len(text))
	mark := "" // bash ignores a NUL in its input
	if holes {
		mark = standIn
	}
	a.src = &source{text: strings.ToValidUTF8(strings.ReplaceAll(text, word.Mark, mark), "\uFFFD"), holes: holes}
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
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *LimitError:
			panic(r)
		default:
			stmts, fault = nil, fmt.Errorf("the parser failed: %v", r)
		}
	}()
	parser := parsers.Get().(*syntax.Parser)
	syntax.Variant(lang)(parser)
	// The sequence yields its last error even after a break, so it is read to the end.
	for stmt, err := range parser.StmtsSeq(newGuardedReader(text)) {
		if fault == nil && err == nil {
			stmts = append(stmts, stmt)
		} else if fault == nil {
			fault = err
		}
	}
	parsers.Put(parser)
	return stmts, fault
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
