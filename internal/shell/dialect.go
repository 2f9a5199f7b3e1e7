package shell

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// This file makes up for the places where the parser reads text otherwise than
// bash does. Each of them could hide a command.

// Stand-ins, from the code points that Unicode reserves for private use, for
// bytes that the parser would not keep. It drops a NUL, and takes a carriage
// return for white space, after which "#" would begin a comment.
const (
	markStandIn   = "\uFDD0"
	returnStandIn = "\uFDD1"
)

// newSource prepares text for the parser. Unless holes is set, a NUL is
// dropped, as bash drops it.
func newSource(text string, holes bool) *source {
	s := &source{holes: holes, returns: strings.Contains(text, "\r")}
	mark := ""
	if holes {
		mark = markStandIn
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, word.Mark, mark), "\r", returnStandIn)
	s.text = strings.ToValidUTF8(text, "\uFFFD")
	return s
}

// literal is text from the syntax tree with its stand-ins replaced.
func (s *source) literal(text string) string {
	if s.holes {
		text = strings.ReplaceAll(text, markStandIn, word.Mark)
	}
	if s.returns {
		text = strings.ReplaceAll(text, returnStandIn, "\r")
	}
	return text
}

var continuedComment = regexp.MustCompile(`#.*\\\n`)

// endComments blanks the backslash at the end of each comment. The parser
// would join the next line to the command before the comment; bash runs it.
func (a *analyzer) endComments(text string) string {
	if !strings.Contains(text, "\\\n") || !continuedComment.MatchString(text) {
		return text
	}
	for {
		a.budget.Spend(8 * len(text))
		mended := []byte(text)
		for _, start := range continuedComments(text) {
			if length := strings.IndexByte(text[start:], '\n'); length > 0 && text[start+length-1] == '\\' {
				mended[start+length-1] = ' '
			}
		}
		if string(mended) == text {
			return text
		}
		text = string(mended)
	}
}

// continuedComments gives the offsets of the comments that end in a backslash.
func continuedComments(text string) (offsets []int) {
	for _, lang := range []syntax.LangVariant{syntax.LangBash, syntax.LangZsh} {
		err := guardParser(func() error {
			file, err := syntax.NewParser(syntax.Variant(lang), syntax.KeepComments(true)).Parse(newGuardedReader(text), "")
			walk(file, func(node syntax.Node) bool {
				if c, ok := node.(*syntax.Comment); ok && strings.HasSuffix(c.Text, "\\\n") {
					offsets = append(offsets, min(int(c.Hash.Offset()), len(text)))
				}
				return true
			})
			return err
		})
		if err == nil {
			return offsets
		}
	}
	// A tree with a fault may lack comments, so whatever looks like one counts.
	for _, match := range continuedComment.FindAllStringIndex(text, -1) {
		offsets = append(offsets, match[0])
	}
	return offsets
}
