package snippet

import (
	"strconv"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

type class uint8

const (
	mark    class = iota // one byte of punctuation, or a line's end
	name                 // an identifier or a number
	literal              // a string
	command              // a string that the language gives to a shell
)

type token struct {
	class class
	text  string
	// fills is set for a string that may have expressions in it.
	fills bool
}

func (t token) is(punctuation string) bool { return t.class == mark && t.text == punctuation }

type lexer struct {
	lang   Language
	rest   string
	tokens []token
}

// tokenize drops comments and regular expressions.
func tokenize(lang Language, text string) []token {
	l := lexer{lang: lang, rest: text, tokens: make([]token, 0, len(text)/6)}
	for l.rest != "" {
		switch c := l.rest[0]; {
		case c == ' ' || c == '\t' || c == '\r':
			l.rest = l.rest[1:]
		case c == '#' && lang != JavaScript, lang&(JavaScript|PHP) != 0 && strings.HasPrefix(l.rest, "//"):
			_, l.rest, _ = strings.Cut(l.rest, "\n")
			l.add(mark, "\n")
		case lang&(JavaScript|PHP) != 0 && strings.HasPrefix(l.rest, "/*"):
			_, l.rest, _ = strings.Cut(l.rest[2:], "*/")
		case c == '/' && lang&(Python|PHP) == 0 && l.wantsOperand():
			l.quoted("/", true)
			l.add(mark, "?")
		case c == '"' || c == '\'' || c == '`':
			l.text("")
		case inName(c):
			l.name()
		default:
			l.add(mark, l.rest[:1])
			l.rest = l.rest[1:]
		}
	}
	return l.tokens
}

func (l *lexer) add(c class, text string) { l.tokens = append(l.tokens, token{class: c, text: text}) }

func inName(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c == 0 || c >= 0x80
}

func (l *lexer) wantsOperand() bool {
	last := at(l.tokens, len(l.tokens)-1)
	if last.class == name {
		return last.text == "if" || last.text == "unless" || last.text == "return" || last.text == "split"
	}
	return last.class == mark && strings.Contains("(,=:[!&|?{;~\n", last.text)
}

func (l *lexer) name() {
	n := 1
	for n < len(l.rest) && inName(l.rest[n]) {
		n++
	}
	text := l.rest[:n]
	l.rest = l.rest[n:]
	next := l.rest[:min(1, len(l.rest))]
	percent := l.lang == Ruby && at(l.tokens, len(l.tokens)-1).is("%")
	switch {
	case l.lang == Python && n <= 2 && (next == `"` || next == "'") && strings.Trim(text, "rbfuRBFU") == "":
		l.text(strings.ToLower(text))
	case next == "" || !strings.Contains("/|!({[", next):
		l.add(name, text)
	case l.lang == Perl && text == "qx", percent && text == "x":
		l.add(command, l.quoted(closer(next), false))
	case l.lang == Perl && (text == "q" || text == "qq"), percent && (text == "q" || text == "Q"):
		l.add(literal, l.quoted(closer(next), false))
	case l.lang == Perl && (text == "m" || text == "s" || text == "tr" || text == "y"):
		before := l.rest
		body := l.quoted(closer(next), false)
		if text != "m" && l.rest != "" {
			if closer(next) == next {
				l.rest = before[1+len(body):]
			}
			l.quoted(closer(next), false)
		}
		l.add(mark, "?")
	default:
		l.add(name, text)
	}
}

func closer(opener string) string {
	if i := strings.Index("({[", opener); i >= 0 {
		return ")}]"[i : i+1]
	}
	return opener
}

// quoted takes an opening delimiter as long as end, the body that it returns, and end.
func (l *lexer) quoted(end string, oneLine bool) string {
	body := l.rest[len(end):]
	for i := 0; i < len(body); i++ {
		switch {
		case body[i] == '\\':
			i++
		case body[i] == end[0] && strings.HasPrefix(body[i:], end):
			l.rest = body[i+len(end):]
			return body[:i]
		case oneLine && body[i] == '\n':
			l.rest = body[i:]
			return body[:i]
		}
	}
	l.rest = ""
	return body
}

// text reads a string, which in Python may follow letters such as "rf".
func (l *lexer) text(prefix string) {
	quote := l.rest[:1]
	if l.lang == Python && len(l.rest) >= 3 && l.rest[1] == quote[0] && l.rest[2] == quote[0] {
		quote = l.rest[:3]
	}
	t := token{class: literal, text: l.quoted(quote, l.lang&(Python|JavaScript|Awk) != 0 && len(quote) == 1 && quote != "`")}
	switch {
	case l.lang&(Perl|Ruby|PHP) != 0:
		t.fills = quote != "'"
		if quote == "`" {
			t.class = command
		}
	case l.lang == JavaScript && quote == "`":
		t.fills = true
		if last := len(l.tokens) - 1; at(l.tokens, last) == (token{class: name, text: "$"}) {
			t.class = command
		}
	default:
		t.fills = strings.Contains(prefix, "f")
	}
	if !strings.Contains(prefix, "r") {
		t.text = unescape(t.text)
	}
	l.tokens = append(l.tokens, t)
}

// unescape reads the escapes that all the languages took from C.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var plain strings.Builder
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 || i == len(text)-1 {
			return plain.String() + text
		}
		plain.WriteString(text[:i])
		r, _, rest, err := strconv.UnquoteChar(text[i:], text[i+1])
		switch {
		case err != nil:
			plain.WriteByte('\\')
			rest = text[i+1:]
		case r == 0:
			plain.WriteString(word.Hole(`\0`))
		default:
			plain.WriteRune(r)
		}
		text = rest
	}
}

// at is tokens[i], or an empty mark beyond either end.
func at(tokens []token, i int) token {
	if i < 0 || i >= len(tokens) {
		return token{}
	}
	return tokens[i]
}
