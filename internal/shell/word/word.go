// Package word holds the values of the shell analysis: text of which some
// stretches may be unknown, and the budget that bounds how much of it is made.
//
// An unknown stretch is a hole: its source text in hex between two NUL bytes.
// No real word holds a NUL, and hex holds nothing that a shell or a program
// splits on, so text with holes can be joined and cut like any other string.
package word

import (
	"encoding/hex"
	"strings"
)

// Mark is the byte that opens and closes a hole.
const Mark = "\x00"

const maxWritten = 200

// Reach says how many paths a word stands for.
type Reach uint8

// The reaches. The text of a Tree or SomeOfTree word is a directory, "/" and a hole.
const (
	One        Reach = iota
	Tree             // a directory and everything below it
	Below            // everything below a directory
	SomeOfTree       // whatever below a directory passes a test
)

// Word is one word of a command after expansion.
type Word struct {
	Text string
	// Pattern is set when the shell would match the word against file names.
	// Its literal characters are escaped by "\".
	Pattern string
	Reach   Reach
}

// Of is the word with the given text.
func Of(text string) Word { return Word{Text: text} }

// Found stands for the paths that a search from root gives.
func Found(root Word, reach Reach) Word {
	return Word{Text: root.Text + "/" + Hole("{}"), Pattern: root.Pattern, Reach: reach}
}

// Root is where the search behind a Found word began.
func (w Word) Root() Word {
	return Word{Text: w.Text[:max(0, strings.LastIndexByte(w.Text, '/'))], Pattern: w.Pattern}
}

// Vague is the word's text with a hole from where a pattern begins to match.
func (w Word) Vague() string {
	if w.Pattern == "" {
		return w.Text
	}
	i := strings.IndexAny(w.Text, "*?[("+Mark)
	if i < 0 {
		return w.Text
	}
	rest := Hole(Show(w.Text[i:]))
	if strings.Contains(w.Text[i:], "..") {
		rest += "/.."
	}
	if i == 0 && w.Text[0] != 0 {
		return "./" + rest
	}
	return w.Text[:i] + rest
}

// Hole is an unknown stretch that was written as given.
func Hole(written string) string {
	if len(written) > maxWritten {
		written = strings.ToValidUTF8(written[:maxWritten], "") + "…"
	}
	return Mark + hex.EncodeToString([]byte(written)) + Mark
}

// Known reports whether text has no hole.
func Known(text string) bool { return strings.IndexByte(text, 0) < 0 }

// Lead is the text before the first hole.
func Lead(text string) string {
	lead, _, _ := strings.Cut(text, Mark)
	return lead
}

// Show is text with each hole as it was written.
func Show(text string) string {
	if Known(text) {
		return text
	}
	var shown []byte
	for text != "" {
		lead, rest, _ := strings.Cut(text, Mark)
		var hole string
		hole, text, _ = strings.Cut(rest, Mark)
		// A hole that a program cut in two shows as far as it decodes.
		shown, _ = hex.AppendDecode(append(shown, lead...), []byte(strings.TrimLeft(hole, originLetters)))
	}
	return string(shown)
}

// Shown is Show for each word, and nil for none.
func Shown(words []Word) []string {
	if len(words) == 0 {
		return nil
	}
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = Show(w.Text)
	}
	return texts
}

// Join is the words' texts with sep between them.
func Join(words []Word, sep string) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.Text
	}
	return strings.Join(texts, sep)
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// Escape is the pattern that matches only text.
func Escape(text string) string { return escaper.Replace(text) }

// Stream is what flows through a pipe. The zero Stream is a terminal or a file.
type Stream struct {
	Piped bool
	Text  string
	// Paths, if set, stand for the file names that make up the stream.
	Paths []Word
}

// Literal is the stream that carries text.
func Literal(text string) Stream { return Stream{Piped: true, Text: text} }

// Opaque is a stream of which nothing is known.
var Opaque = Literal(Hole("(input)"))

// Listing is a stream of file names.
func Listing(paths []Word) Stream { return Stream{Piped: true, Text: Opaque.Text, Paths: paths} }
