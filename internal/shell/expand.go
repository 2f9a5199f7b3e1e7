package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/program"
	"github.com/policyd/policyd/internal/shell/word"
)

// An expander expands words in one state, which an expansion may change.
type expander struct {
	*analyzer
	state *state
	// substituted is what the last process substitution printed.
	substituted word.Stream
	// consumers are the process substitutions that the command may write to.
	consumers []*syntax.ProcSubst
	// braced counts the ${...} around the place at hand.
	braced int
	// aborted is set once a ${NAME:?} has found nothing, which ends the shell.
	aborted bool
	// alone says that the command is reached in no other state.
	alone bool
}

// quoting is the kind of place that a piece of a word is in.
type quoting uint8

const (
	unquoted quoting = iota // split and matched against file names
	bare                    // without quotes, but neither split nor matched
	assigned                // bare, and "~" counts after ":" too
	doubleQuoted
	document
)

// words appends the words that w expands to.
func (x *expander) words(words []word.Word, w *syntax.Word) []word.Word {
	if lit, ok := w.Parts[0].(*syntax.Lit); ok && len(w.Parts) == 1 && !strings.ContainsAny(lit.Value, `\~{*?[`) {
		x.budget.Spend(32 + len(lit.Value))
		return append(words, word.Of(x.src.literal(lit.Value)))
	}
	b := word.Builder{Budget: &x.budget, Words: words}
	for _, parts := range x.braces(w) {
		x.pieces(&b, parts, unquoted)
		b.End()
	}
	return b.Words
}

// single expands w, which may be nil, to exactly one word.
func (x *expander) single(w *syntax.Word, q quoting) word.Word {
	if w == nil {
		return word.Word{}
	}
	b := word.Builder{Budget: &x.budget}
	b.Quoted("")
	x.pieces(&b, w.Parts, q)
	b.End()
	if len(b.Words) > 1 {
		return word.Of(word.Join(b.Words, " "))
	}
	return b.Words[0]
}

func (x *expander) pieces(b *word.Builder, parts []syntax.WordPart, q quoting) {
	for i, part := range parts {
		x.budget.Spend(8)
		switch part := part.(type) {
		case *syntax.Lit:
			text := x.src.literal(part.Value)
			if q < doubleQuoted {
				text = x.tildes(b, text, q, i == 0, i == len(parts)-1)
			}
			unescape(b, text, q)
		case *syntax.SglQuoted:
			if part.Dollar {
				b.Quoted(x.src.literal(program.Unescape(part.Value)))
			} else {
				b.Quoted(x.src.literal(part.Value))
			}
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				b.Quoted("")
			}
			x.pieces(b, part.Parts, doubleQuoted)
		case *syntax.ParamExp:
			x.insert(b, x.parameter(part), q)
		case *syntax.CmdSubst:
			x.insert(b, x.output(part), q)
		case *syntax.ProcSubst:
			x.process(part)
			b.Quoted(program.PipePath)
		case *syntax.ExtGlob:
			x.extendedGlob(b, part)
		default:
			x.scan(part)
			b.Quoted(x.src.hole(part))
		}
	}
}

// escapable lists the characters that a backslash escapes within quotes.
var escapable = [...]string{doubleQuoted: "$`\\\"", document: "$`\\"}

func unescape(b *word.Builder, text string, q quoting) {
	for text != "" {
		plain, rest, escaped := strings.Cut(text, `\`)
		if q == unquoted {
			b.Unquoted(plain)
		} else {
			b.Quoted(plain)
		}
		switch text = rest; {
		case !escaped:
		case strings.HasPrefix(rest, "\n"):
			text = rest[1:]
		case rest == "" || q >= doubleQuoted && !strings.Contains(escapable[q], rest[:1]):
			b.Quoted(`\`)
		default:
			b.Quoted(rest[:1])
			text = rest[1:]
		}
	}
}

// tildes expands each "~" in a literal piece that counts, and returns the text
// after the last. first and last say where the piece is in its word.
func (x *expander) tildes(b *word.Builder, text string, q quoting, first, last bool) string {
	if !strings.Contains(text, "~") {
		return text
	}
	// bash treats an argument such as of=~/x like an assignment.
	if first && q == unquoted && program.IsAssignment(text) {
		end := strings.IndexByte(text, '=') + 1
		b.Quoted(text[:end])
		text = text[end:]
	}
	ends := "/"
	if q == assigned {
		ends = "/:"
	}
	for {
		if first && strings.HasPrefix(text, "~") {
			end := strings.IndexAny(text, ends)
			if end < 0 && last {
				end = len(text)
			}
			if end > 0 && !strings.Contains(text[:end], `\`) {
				b.Quoted(x.home(text[1:end]))
				text = text[end:]
			}
		}
		colon := strings.Index(text, ":~")
		if q != assigned || colon < 0 {
			return text
		}
		unescape(b, text[:colon+1], q)
		text, first = text[colon+1:], true
	}
}

// home is the value of "~" followed by user.
func (x *expander) home(user string) string {
	v, set := x.state.own("HOME")
	switch {
	case user == "" && set && len(v.values) > 0:
		return v.values[0].Vague()
	case user == "+":
		return x.text(x.state, "PWD")
	case user == "-":
		return x.text(x.state, "OLDPWD")
	case (user == "" || user == x.env.User || strings.HasSuffix(x.env.Home, "/"+user)) && x.env.Home != "":
		return x.env.Home
	case user == "root":
		return "/root"
	}
	return word.Hole("~" + word.Show(user))
}

// insert adds the values of an expansion. Each but the first begins a word.
func (x *expander) insert(b *word.Builder, values []word.Word, q quoting) {
	for i, w := range values {
		if i > 0 {
			b.End()
		}
		if q != unquoted || w.Pattern != "" || w.Reach != word.One {
			b.Value(w)
			continue
		}
		switch ifs, _ := x.lookup(x.state, "IFS"); {
		case len(ifs) == 0:
			b.Split(w.Text, defaultIFS)
		case word.Known(ifs[0].Text):
			b.Split(w.Text, ifs[0].Text)
		default:
			b.Quoted(word.Hole(word.Show(w.Text)))
		}
	}
}

func (x *expander) substitute(stmts []*syntax.Stmt) word.Stream {
	outer := x.nest()
	in := states{x.state}
	stream := x.capture(func() flow { return x.list(stmts, in) })
	x.context = outer
	return stream
}

func (x *expander) output(subst *syntax.CmdSubst) []word.Word {
	stream := x.substitute(subst.Stmts)
	switch o := word.OriginOf(stream.Text); {
	case stream.Paths != nil && o == 0:
		return stream.Paths
	case stream.Text == o.Stream().Text:
		return []word.Word{word.Of(x.src.holeFrom(subst, o))}
	}
	return []word.Word{word.Of(strings.TrimRight(stream.Text, "\n"))}
}

func (x *expander) process(subst *syntax.ProcSubst) {
	outer := x.context
	x.forks++
	if subst.Op == syntax.CmdOut {
		x.stdin, x.consumers = word.Opaque, append(x.consumers, subst)
	}
	x.substituted = x.substitute(subst.Stmts)
	x.context = outer
}

// feed runs each >(...) again, now that more is known of what it is given.
func (x *expander) feed(stream word.Stream) {
	if !stream.Piped || stream.Text == word.Opaque.Text {
		return
	}
	for _, subst := range x.consumers {
		x.stdin = stream
		x.substitute(subst.Stmts)
	}
}

func (x *expander) extendedGlob(b *word.Builder, glob *syntax.ExtGlob) {
	x.scan(glob)
	if glob.Op == syntax.GlobExcept { // all but a few is as good as all
		b.Value(word.Word{Text: "!(" + x.src.literal(glob.Pattern.Value) + ")", Pattern: "*"})
		return
	}
	// To zsh, *(N) and *(.D) are "*" with qualifiers that leave out little.
	if glob.Op == syntax.GlobZeroOrMore && strings.Trim(glob.Pattern.Value, "ND./") == "" {
		b.Unquoted("*")
		return
	}
	if b.Empty() {
		b.Quoted("./")
	}
	b.Quoted(x.src.hole(glob))
}

// scan runs the commands, and forgets the variables assigned, inside a node
// whose own value is not worked out.
func (x *expander) scan(root syntax.Node) {
	walk(root, func(node syntax.Node) bool {
		x.budget.Spend(8)
		switch node := node.(type) {
		case *syntax.CmdSubst:
			x.substitute(node.Stmts)
			return false
		case *syntax.ProcSubst:
			x.process(node)
			return false
		case *syntax.ParamExp:
			if node != root {
				x.parameter(node)
				return false
			}
		case *syntax.ExtGlob:
			// The parser leaves the inside of these unread.
			if text := node.Pattern.Value; strings.Contains(text, "$(") || strings.Contains(text, "`") {
				x.emitUnparsed(word.Show(x.src.literal(text)))
			}
		case *syntax.UnaryArithm:
			if node.Op == syntax.Inc || node.Op == syntax.Dec {
				x.forgetOperand(node.X)
			}
		case *syntax.BinaryArithm:
			if op := node.Op.String(); strings.HasSuffix(op, "=") && !slices.Contains([]string{"==", "!=", "<=", ">="}, op) {
				x.forgetOperand(node.X)
			}
		}
		return true
	})
}

func (x *expander) forgetOperand(operand syntax.ArithmExpr) {
	if w, ok := operand.(*syntax.Word); ok {
		x.state = x.forget(x.state, word.Of(w.Lit()))
	}
}
