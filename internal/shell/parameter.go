package shell

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// parameter is the values of $NAME or ${...}: one, or any number for "$@" and its like.
func (x *expander) parameter(p *syntax.ParamExp) []word.Word {
	if !p.Short {
		outer := x.nest()
		x.braced++
		defer func() { x.context, x.braced = outer, x.braced-1 }()
	}
	values, known := x.selected(p)
	if known && len(values) == 1 && countable(values) {
		if result, ok := x.derived(p, values[0].Text); ok {
			return result
		}
	}
	if !known || p.Excl || p.Length || p.Width || p.IsSet || p.Flags != nil || p.Slice != nil || p.Modifiers != nil {
		x.scan(p)
		return x.unknown(p)
	}
	switch {
	case p.Repl != nil:
		return x.replace(p, values)
	case p.Exp != nil:
		return x.operate(p, values)
	case len(values) == 0 && !listsAll(p):
		return []word.Word{{}}
	}
	return values
}

// derived works out ${!NAME}, ${NAME:1:2}, ${NAME,,} and ${NAME^^} for ASCII
// text, on which every locale agrees.
func (x *expander) derived(p *syntax.ParamExp, text string) ([]word.Word, bool) {
	if p.Short || p.Length || p.Index != nil || p.Repl != nil || p.Flags != nil || p.Names != 0 || !syntax.ValidName(p.Param.Value) {
		return nil, false
	}
	x.budget.Spend(len(text))
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
	case p.Excl:
		values, known := x.lookup(x.state, text)
		return values, known && len(values) == 1 && p.Exp == nil && p.Slice == nil
	case p.Slice != nil:
		start, startKnown := count(p.Slice.Offset, 0)
		length, lengthKnown := count(p.Slice.Length, len(text))
		text = text[min(start, len(text)):]
		return []word.Word{word.Of(text[:min(length, len(text))])}, startKnown && lengthKnown
	case p.Exp == nil || p.Exp.Word != nil:
	case p.Exp.Op == syntax.LowerAll:
		return []word.Word{word.Of(strings.ToLower(text))}, true
	case p.Exp.Op == syntax.UpperAll:
		return []word.Word{word.Of(strings.ToUpper(text))}, true
	}
	return nil, false
}

// count is the value of a plain decimal number, or absent if there is no expression.
func count(expr syntax.ArithmExpr, absent int) (int, bool) {
	w, ok := expr.(*syntax.Word)
	if !ok {
		return absent, expr == nil
	}
	n, err := strconv.Atoi(w.Lit())
	return max(n, 0), err == nil && n >= 0 && strconv.Itoa(n) == w.Lit()
}

func (x *expander) unknown(p *syntax.ParamExp) []word.Word {
	var o word.Origin
	if p.Param != nil && !p.Length {
		v, _ := x.state.own(p.Param.Value)
		x.budget.Spend(len(v.values))
		o = originOf(v.values)
	}
	return []word.Word{word.Of(x.src.holeFrom(p, o))}
}

func subscript(p *syntax.ParamExp) string {
	if w, ok := p.Index.(*syntax.Word); ok {
		return w.Lit()
	}
	return ""
}

func listsAll(p *syntax.ParamExp) bool { return p.Param.Value == "@" || subscript(p) == "@" }

// selected is the values that p names before any operator applies: none if unset.
func (x *expander) selected(p *syntax.ParamExp) ([]word.Word, bool) {
	if p.Param == nil || p.Param.Value == "" {
		return nil, false
	}
	name, index := p.Param.Value, subscript(p)
	switch n, err := strconv.Atoi(name); {
	case name == "@" || name == "*":
		name, index = "@", name
	case err == nil && n > 0:
		name, index = "@", strconv.Itoa(n-1)
	case p.Index == nil:
		index = "0"
	}
	values, known := x.lookup(x.state, name)
	if !known || index == "@" {
		return values, known
	}
	if index == "*" {
		x.budget.Spend(16 * len(values))
		if ifs := x.text(x.state, "IFS"); len(values) > 1 {
			return []word.Word{word.Of(word.Join(values, ifs[:min(1, len(ifs))]))}, word.Known(ifs) && countable(values)
		}
		return values, true
	}
	n, err := strconv.Atoi(index)
	if err != nil || n < 0 {
		return nil, false
	}
	x.budget.Spend(min(n, len(values)))
	if !countable(values[:min(n, len(values))]) {
		return nil, false
	}
	return values[min(n, len(values)) : min(n, len(values)-1)+1], true
}

func (x *expander) operate(p *syntax.ParamExp, values []word.Word) []word.Word {
	op := p.Exp.Op
	switch op {
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix, syntax.RemSmallPrefix, syntax.RemLargePrefix:
		return x.trim(p, values)
	}
	// The operand's commands are judged whether or not it is used.
	operand := []word.Word{x.single(p.Exp.Word, bare)}
	missing := len(values) == 0
	if strings.HasPrefix(op.String(), ":") && len(values) == 1 {
		if strings.HasPrefix(values[0].Text, word.Mark) {
			return x.unknown(p)
		}
		missing = values[0].Text == ""
	}
	switch op {
	case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		if missing {
			return []word.Word{{}}
		}
		return operand
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if !missing {
			return values
		}
		if op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
			x.state = x.set(x.state, variable{name: p.Param.Value, values: operand})
		}
		return operand
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		if !missing {
			return values
		}
		// One inside another's operand may never be expanded.
		x.aborted = x.aborted || x.braced == 1
	}
	return x.unknown(p)
}

// matcher is the regular expression for the pattern in an operator, if that is known.
func (x *expander) matcher(w *syntax.Word, mode pattern.Mode) (string, bool) {
	if w == nil {
		return "", true
	}
	b := word.Builder{Budget: &x.budget}
	x.pieces(&b, w.Parts, unquoted)
	b.End()
	if len(b.Words) != 1 || !word.Known(b.Words[0].Text) {
		return "", false
	}
	text := b.Words[0].Pattern
	if text == "" {
		text = word.Escape(b.Words[0].Text)
	}
	x.budget.Spend(1024 + 256*len(text)) // for compiling it
	expr, err := pattern.Regexp(text, mode)
	return expr, err == nil
}

// rewrite applies a regular expression to a value that is wholly known.
func (x *expander) rewrite(p *syntax.ParamExp, values []word.Word, expr string, change func(*regexp.Regexp, string) string) []word.Word {
	if len(values) != 1 || !countable(values) {
		return x.unknown(p)
	}
	x.budget.Spend(len(expr) * len(values[0].Text))
	re, err := regexp.Compile("(?s)" + expr)
	if err != nil {
		return x.unknown(p)
	}
	return []word.Word{word.Of(change(re, values[0].Text))}
}

// trim applies %, %%, # and ##.
func (x *expander) trim(p *syntax.ParamExp, values []word.Word) []word.Word {
	var mode pattern.Mode
	if p.Exp.Op == syntax.RemSmallPrefix {
		mode = pattern.Shortest
	}
	expr, known := x.matcher(p.Exp.Word, mode)
	if !known {
		return x.unknown(p)
	}
	switch p.Exp.Op {
	case syntax.RemSmallSuffix:
		// Cutting an extension from a file's name leaves it in its directory.
		if len(values) == 1 && !countable(values) && p.Exp.Word != nil && strings.HasPrefix(p.Exp.Word.Lit(), ".") {
			if lead := word.Lead(values[0].Vague()); !strings.Contains(values[0].Text, "..") {
				return []word.Word{word.Of(lead[:strings.LastIndexByte(lead, '/')+1] + x.src.hole(p))}
			}
		}
		expr = "^(.*)(?:" + expr + ")$"
	case syntax.RemLargeSuffix:
		expr = "^(.*?)(?:" + expr + ")$"
	default:
		expr = "^(?:" + expr + ")(.*)$"
	}
	return x.rewrite(p, values, expr, func(re *regexp.Regexp, text string) string { return re.ReplaceAllString(text, "${1}") })
}

// replace applies ${NAME/PATTERN/TEXT}.
func (x *expander) replace(p *syntax.ParamExp, values []word.Word) []word.Word {
	expr, known := x.matcher(p.Repl.Orig, 0)
	with := x.single(p.Repl.With, bare).Vague()
	// A leading # or % anchors the pattern, and what & means depends on the shell's version.
	if plain := strings.TrimPrefix(expr, "(?s)"); !known || plain == "" || plain[0] == '#' || plain[0] == '%' || strings.Contains(with, "&") {
		return x.unknown(p)
	}
	return x.rewrite(p, values, expr, func(re *regexp.Regexp, text string) string {
		done := false
		return re.ReplaceAllStringFunc(text, func(match string) string {
			x.budget.Spend(16 + len(with))
			if done {
				return match
			}
			done = !p.Repl.All
			return with
		})
	})
}
