package word

import (
	"strings"
	"unicode/utf8"
)

// Builder makes words from the pieces of a shell word.
type Builder struct {
	Budget *Budget
	Words  []Word

	text, pattern []byte
	// open is set once there is a word, if only an empty one.
	open bool
	// patterned is set once pattern is kept, and matches once it holds a wildcard.
	patterned, matches, bracket bool
	// found is the Found word that the word began with.
	found Word
}

// Empty reports whether the word at hand has no text yet.
func (b *Builder) Empty() bool { return len(b.text) == 0 }

// Quoted adds text that stands for itself.
func (b *Builder) Quoted(text string) {
	b.Budget.Spend(len(text))
	b.open, b.text = true, append(b.text, text...)
	if b.patterned {
		b.pattern = append(b.pattern, Escape(text)...)
	}
}

// Unquoted adds text in which wildcards count.
func (b *Builder) Unquoted(text string) {
	for text != "" {
		i := strings.IndexAny(text, "*?[]")
		if i < 0 {
			b.Quoted(text)
			return
		}
		b.Quoted(text[:i])
		matches := b.matches || text[i] == '*' || text[i] == '?' || text[i] == ']' && b.bracket
		b.Value(Word{Text: text[i : i+1], Pattern: text[i : i+1]})
		b.matches, b.bracket, text = matches, b.bracket || text[i] == '[', text[i+1:]
	}
}

// Value adds a word that has been expanded already.
func (b *Builder) Value(w Word) {
	if w.Reach != One && b.Empty() {
		b.found = w
	}
	if w.Pattern == "" || w.Reach != One {
		b.Quoted(w.Text)
		return
	}
	b.Budget.Spend(len(w.Pattern))
	if !b.patterned {
		b.pattern = append(b.pattern[:0], Escape(string(b.text))...)
	}
	b.text, b.pattern = append(b.text, w.Text...), append(b.pattern, w.Pattern...)
	b.open, b.patterned, b.matches = true, true, true
}

// Split adds the value of an unquoted expansion, which is cut at the
// characters of ifs and in which wildcards count.
func (b *Builder) Split(text, ifs string) {
	for text != "" {
		var plain, hole string
		var holed bool
		plain, text, holed = strings.Cut(text, Mark)
		b.Budget.Spend(len(plain) * (1 + len(ifs)/8))
		b.split(plain, ifs)
		if holed {
			hole, text, _ = strings.Cut(text, Mark)
			b.Quoted(Mark + hole + Mark)
		}
	}
}

func (b *Builder) split(text, ifs string) {
	// White space joins the separator next to it; other separators each end a word.
	afterSpace := false
	start := 0
	for i, r := range text {
		if !strings.ContainsRune(ifs, r) {
			afterSpace = false
			continue
		}
		b.Unquoted(text[start:i])
		_, size := utf8.DecodeRuneInString(text[i:])
		start = i + size
		space := r == ' ' || r == '\t' || r == '\n'
		b.open = b.open || !space && !afterSpace
		afterSpace = space && (b.open || afterSpace)
		b.End()
	}
	b.Unquoted(text[start:])
}

// End finishes the word at hand, if there is one.
func (b *Builder) End() {
	if !b.open {
		return
	}
	b.Budget.Spend(32)
	w := Word{Text: string(b.text)}
	switch {
	case w.Text == b.found.Text:
		w = b.found
	case b.matches:
		w.Pattern = string(b.pattern)
	}
	*b = Builder{Budget: b.Budget, Words: append(b.Words, w), text: b.text[:0], pattern: b.pattern}
}
