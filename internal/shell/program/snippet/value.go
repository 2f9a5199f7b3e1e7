package snippet

import (
	"encoding/base64"
	"path"
	"regexp"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// reach is how many tokens of one expression are looked at, which keeps the scan linear.
const reach = 96

var unknown = word.Hole("…")

func (t token) opens() bool  { return t.is("(") || t.is("[") || t.is("{") }
func (t token) closes() bool { return t.is(")") || t.is("]") || t.is("}") }

// list splits tokens at their commas, up to an unmatched bracket or, if the list is
// bare, the end of the statement. It also returns how many tokens that was.
func list(tokens []token, bare bool) (items [][]token, n int) {
	tokens = tokens[:min(reach, len(tokens))]
	start, depth := 0, 0
	for ; n < len(tokens); n++ {
		t := tokens[n]
		if depth == 0 && (t.closes() || bare && endsStatement(t)) {
			break
		}
		switch {
		case t.opens():
			depth++
		case t.closes():
			depth--
		case depth == 0 && t.is(","):
			items, start = append(items, tokens[start:n]), n+1
		case n == start && t.is("\n"):
			start++
		}
	}
	if start < n {
		items = append(items, tokens[start:n])
	}
	return items, n
}

func endsStatement(t token) bool {
	return t.is(";") || t.is("\n") || t.class == name && (t.text == "or" || t.text == "if" || t.text == "unless")
}

// value is the string or path that an expression gives, with holes for what is unknown.
func (s *scanner) value(tokens []token) string {
	text, tokens := s.term(tokens)
	for len(tokens) > 0 {
		operator := tokens[0]
		var next string
		switch {
		case operator.is("\n"):
			tokens = tokens[1:]
		case operator.is("+"), operator.is(".") && s.lang&(Perl|PHP) != 0:
			next, tokens = s.term(tokens[1:])
			text += next
		case operator.is("/") && s.lang&(Python|Ruby) != 0:
			next, tokens = s.term(tokens[1:])
			text = s.join([]string{text, next})
		case operator.class == literal, s.lang == Awk && operator.class == name:
			next, tokens = s.term(tokens)
			text += next
		default:
			return unknown
		}
		s.budget.Spend(len(text))
	}
	return text
}

// term reads a string, a name or a bracketed expression, and the calls and subscripts after it.
func (s *scanner) term(tokens []token) (text string, rest []token) {
	text, last := unknown, ""
	switch first := at(tokens, 0); {
	case first.class == literal:
		text, tokens = s.filled(first), tokens[1:]
	case first.class == name && first.text == "new":
		return s.term(tokens[1:])
	case first.class == name:
		last, tokens = first.text, tokens[1:]
		if known, ok := s.variables[last]; ok {
			text = known
		}
	case !first.is("("):
		return unknown, nil
	}
	for {
		switch next := at(tokens, 0); {
		case next.is(".") && s.lang&(Perl|PHP) == 0 && at(tokens, 1).class == name:
			last, tokens = tokens[1].text, tokens[2:]
			if !at(tokens, 0).is("(") {
				text = s.apply(last, text, nil)
			}
		case next.opens():
			items, n := list(tokens[1:], false)
			tokens = tokens[min(n+2, len(tokens)):]
			if len(items) == 1 && len(items[0]) == 1 && items[0][0].text == "HOME" && environments[last] {
				text = s.home
			} else {
				text = s.apply(last, text, items)
			}
			last = "()"
		default:
			return text, tokens
		}
	}
}

var environments = map[string]bool{"environ": true, "getenv": true, "get": true, "env": true, "ENV": true, "$ENV": true, "fetch": true, "$_SERVER": true, "ENVIRON": true}

// apply gives the result of the functions and properties that make paths.
func (s *scanner) apply(function, receiver string, args [][]token) string {
	subject := func() string {
		if len(args) == 0 {
			return receiver
		}
		return s.value(args[0])
	}
	switch function {
	case "home", "homedir", "HOME":
		return s.home
	case "cwd", "getcwd", "pwd":
		return "."
	case "expanduser", "expand_path", "glob":
		text := subject()
		if text == "~" || strings.HasPrefix(text, "~/") {
			return s.home + text[1:]
		}
		return text
	case "expandvars":
		return strings.NewReplacer("$HOME", s.home, "${HOME}", s.home).Replace(subject())
	case "", "str", "String", "abspath", "realpath", "normpath", "absolute", "fspath", "split", "from":
		if function == "from" && len(args) == 2 && s.value(args[1]) == "base64" {
			return decoded(subject())
		}
		return subject()
	case "b64decode", "urlsafe_b64decode", "decode64", "atob", "base64_decode", "decode_base64":
		return decoded(subject())
	case "decode", "toString", "to_s", "strip":
		return receiver
	case "parent", "dirname":
		if text := subject(); word.Known(text) && path.IsAbs(text) {
			return path.Dir(text)
		}
	case "Path", "PosixPath", "Pathname", "join", "resolve", "joinpath":
		var names []string
		if function == "joinpath" || len(args) == 0 {
			names = append(names, receiver)
		} else if receiver != unknown {
			return unknown // a string's join
		}
		for _, arg := range args {
			names = append(names, s.value(arg))
		}
		return s.join(names)
	}
	return unknown
}

func decoded(text string) string {
	plain, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
	if err != nil || !word.Known(string(plain)) {
		return unknown
	}
	return string(plain)
}

func (s *scanner) join(names []string) string {
	for i := len(names) - 1; i > 0 && s.lang == Python; i-- {
		if path.IsAbs(names[i]) {
			return strings.Join(names[i:], "/")
		}
	}
	return strings.Join(names, "/")
}

var (
	sigilled = regexp.MustCompile(`\$\w+(\{\w+\})?`)
	fields   = map[Language]*regexp.Regexp{
		Python: regexp.MustCompile(`\{[^{}]*\}`), JavaScript: regexp.MustCompile(`\$\{[^{}]*\}`),
		Ruby: regexp.MustCompile(`#\{[^{}]*\}`), Perl: sigilled, PHP: sigilled,
	}
)

// filled is a string with the expressions in it worked out.
func (s *scanner) filled(t token) string {
	s.budget.Spend(len(t.text))
	if !t.fills {
		return t.text
	}
	return fields[s.lang].ReplaceAllStringFunc(t.text, func(field string) string {
		if s.lang&(Perl|PHP) == 0 {
			field = field[strings.IndexByte(field, '{')+1 : len(field)-1]
		}
		tokens := tokenize(s.lang, field)
		text := s.value(tokens[:min(reach, len(tokens))])
		s.budget.Spend(len(text))
		return text
	})
}
