package shell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// maxSequence bounds the numbers that {1..N} is spelt out to. A longer one is a hole.
const maxSequence = 256

// braces gives the pieces of each word that w's braces make.
func (x *expander) braces(w *syntax.Word) [][]syntax.WordPart {
	opened := 0
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
		}
	}
	if opened == 0 {
		return [][]syntax.WordPart{w.Parts}
	}
	if opened > MaxBraces {
		panic(&LimitError{What: "braces in one word", Max: MaxBraces})
	}
	// SplitBraces copies a word's pieces once for each brace left open.
	x.budget.Spend(opened * int(w.End().Offset()-w.Pos().Offset()))
	split := *w
	syntax.SplitBraces(&split)
	made := x.product(split.Parts)
	for i, parts := range made {
		made[i] = joinLiterals(parts)
	}
	return made
}

func (x *expander) product(parts []syntax.WordPart) [][]syntax.WordPart {
	made := [][]syntax.WordPart{nil}
	for _, part := range parts {
		brace, ok := part.(*syntax.BraceExp)
		if !ok {
			for i := range made {
				x.budget.Spend(16)
				made[i] = append(made[i], part)
			}
			continue
		}
		var choices, longer [][]syntax.WordPart
		if brace.Sequence {
			for _, text := range sequence(brace.Elems) {
				choices = append(choices, []syntax.WordPart{&syntax.Lit{Value: text}})
			}
		} else {
			for _, elem := range brace.Elems {
				choices = append(choices, x.product(elem.Parts)...)
			}
		}
		for _, start := range made {
			for _, choice := range choices {
				x.budget.Spend(64 + 16*(len(start)+len(choice)))
				longer = append(longer, slices.Concat(start, choice))
			}
		}
		made = longer
	}
	return made
}

// joinLiterals makes the first run of literal pieces one, so that a "~" sees
// the name that follows it.
func joinLiterals(parts []syntax.WordPart) []syntax.WordPart {
	var text []string
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			break
		}
		text = append(text, lit.Value)
	}
	if len(text) < 2 || !slices.ContainsFunc(text[:2], func(s string) bool { return strings.HasPrefix(s, "~") }) {
		return parts
	}
	return append([]syntax.WordPart{&syntax.Lit{Value: strings.Join(text, "")}}, parts[len(text):]...)
}

// sequence spells out {FROM..TO..STEP}, which the parser has found well formed.
func sequence(elems []*syntax.Word) []string {
	first, last := elems[0].Lit(), elems[1].Lit()
	from, fromErr := strconv.ParseInt(first, 10, 32)
	to, toErr := strconv.ParseInt(last, 10, 32)
	letters := len(first) == 1 && first[0] > '9'
	if letters {
		from, to = int64(first[0]), int64(last[0])
	}
	step := int64(1)
	if len(elems) > 2 {
		step, _ = strconv.ParseInt(elems[2].Lit(), 10, 32)
		step = max(step, -step, 1)
	}
	if to < from {
		step = -step
	}
	const widest = 20
	if !letters && (fromErr != nil || toErr != nil || (to-from)/step >= maxSequence || len(first)+len(last) > 2*widest) {
		return []string{word.Hole("{" + first + ".." + last + "}")}
	}
	width := 0
	for _, end := range []string{first, last} {
		if digits := strings.TrimPrefix(end, "-"); len(digits) > 1 && digits[0] == '0' {
			width = max(len(first), len(last))
		}
	}
	var texts []string
	for i := range (to-from)/step + 1 {
		if n := from + i*step; letters {
			texts = append(texts, string(rune(n)))
		} else {
			texts = append(texts, fmt.Sprintf("%0*d", width, n))
		}
	}
	return texts
}
