package pattern

import (
	"fmt"
	"regexp"
	"strings"
)

// glob is a pattern translated for Rego, whose own glob.match has no "a/**/b"
// that matches "a/b".
type glob struct {
	// expr is an unanchored regular expression.
	expr string
	// needle is the longest text, in lower case, that every match contains.
	needle string
}

// translate reads *, ?, [set], {a,b} and backslash. With segments, only ** crosses a slash.
func translate(text string, segments bool) (glob, error) {
	var expr, run strings.Builder
	var g glob
	one, depth := ".", 0
	if segments {
		one = "[^/]"
	}
	special := func(s string) {
		if run.Len() > len(g.needle) {
			g.needle = strings.ToLower(run.String())
		}
		run.Reset()
		expr.WriteString(s)
	}
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch c := text[i]; {
		case segments && rest == "/**":
			special("(/.*)?")
			i += 2
		case segments && strings.HasPrefix(rest, "**/") && (i == 0 || text[i-1] == '/'):
			special("(.*/)?")
			i += 2
		case strings.HasPrefix(rest, "**"):
			special(".*")
			i++
		case c == '*':
			special(one + "*")
		case c == '?':
			special(one)
		case c == '[':
			end := strings.IndexByte(rest, ']')
			if end < 2 {
				return g, fmt.Errorf(`%q has a "[" that opens no set; write \[ for the character`, text)
			}
			special(strings.Replace(rest[:end+1], "[!", "[^", 1))
			i += end
		case c == '{':
			special("(")
			depth++
		case c == ',' && depth > 0:
			special("|")
		case c == '}' && depth > 0:
			special(")")
			depth--
		default:
			if c == '\\' && len(rest) > 1 {
				i++
			}
			expr.WriteString(regexp.QuoteMeta(text[i : i+1]))
			if depth == 0 {
				run.WriteByte(text[i])
			}
		}
	}
	special("")
	g.expr = expr.String()
	if _, err := regexp.Compile(g.expr); err != nil {
		return g, fmt.Errorf("%q is not a well-formed pattern: check its brackets and braces", text)
	}
	return g, nil
}

// whole anchors the expression, with regexp flags besides "s".
func (g glob) whole(flags string) string { return "(?s" + flags + ")^(" + g.expr + ")$" }

const metacharacters = `*?[]{}\`

// Escape makes a path match only itself.
func Escape(path string) string {
	var b strings.Builder
	for i := range len(path) {
		if strings.IndexByte(metacharacters, path[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(path[i])
	}
	return b.String()
}
