package codex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Codex's rules are Starlark and its requirements TOML. Their strings, lists and
// comments are alike, so one reader takes TOML and the literal part of Starlark.
var token = regexp.MustCompile(`^(?:\s|\x{feff}|#.*)*((?s:"""(?:\\.|[^\\])*?"""|'''.*?''')|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[\w:+-]+|\S|$)`)

type table = map[string]any

// reader's first fault sticks, and ends its tokens.
type reader struct {
	text     string
	next     string
	from, to int // next's place in text
	last     int // where the token before it ended
	starlark bool
	names    table // Starlark's variables
	err      error
}

func newReader(text []byte, starlark bool) *reader {
	r := &reader{text: string(text), starlark: starlark, names: table{}}
	r.take()
	return r
}

func (r *reader) take() string {
	taken := r.next
	if r.err == nil {
		m := token.FindStringSubmatchIndex(r.text[r.to:])
		r.last, r.from, r.to = r.to, r.to+m[2], r.to+m[3]
		r.next = r.text[r.from:r.to]
	}
	return taken
}

func (r *reader) fail(want string) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: expected %s", 1+strings.Count(r.text[:r.from], "\n"), want)
	}
	r.next = ""
}

func (r *reader) skip(text string) bool { return r.next == text && r.take() == text }

func (r *reader) want(text string) {
	if !r.skip(text) {
		r.fail(strconv.Quote(text))
	}
}

// each reads the items, separated by commas, up to a closing bracket.
func (r *reader) each(end string, item func()) {
	for r.err == nil && !r.skip(end) {
		if item(); r.next != end {
			r.want(",")
		}
	}
}

var wordStart = regexp.MustCompile(`^(?:[\w+-]|["'].)`)

// word reads a string or a bare word.
func (r *reader) word() string {
	if !wordStart.MatchString(r.next) {
		r.fail("a name or a value")
	}
	text := r.take()
	switch {
	case strings.HasPrefix(text, `"""`), strings.HasPrefix(text, "'''"):
		return text[3 : len(text)-3]
	case strings.HasPrefix(text, "'") && !r.starlark:
		return text[1 : len(text)-1]
	case strings.HasPrefix(text, "'"):
		text = `"` + strings.ReplaceAll(text[1:len(text)-1], `"`, `\"`) + `"`
	case !strings.HasPrefix(text, `"`):
		return text
	}
	text, err := strconv.Unquote(text)
	if err != nil {
		r.fail("a string with known escapes")
	}
	return text
}

// dotted reads a TOML key, or a number with a point.
func (r *reader) dotted() string {
	text := r.word()
	for r.skip(".") {
		text += "." + r.word()
	}
	return text
}

func (r *reader) value(depth int) any {
	switch {
	case depth > 32:
		r.fail("less nesting")
		return nil
	case r.skip("["):
		list := []any{}
		r.each("]", func() { list = append(list, r.value(depth+1)) })
		return list
	case r.skip("{"):
		return r.fields("}", depth+1)
	case !r.starlark:
		return r.dotted()
	case strings.HasPrefix(r.next, `"`), strings.HasPrefix(r.next, "'"):
		return r.word()
	case r.names[r.next] == nil:
		r.fail("a string, a list or a variable")
	}
	return r.names[r.take()]
}

func (r *reader) fields(end string, depth int) table {
	fields := table{}
	r.each(end, func() {
		key := r.dotted()
		r.want("=")
		fields[key] = r.value(depth)
	})
	return fields
}

// entry is one statement of a TOML file: a key with its value, or a header, whose value is nil.
type entry struct {
	key      string // in full
	value    any
	from, to int
}

func readTOML(text []byte) (entries []entry, err error) {
	r, section := newReader(text, false), ""
	for r.next != "" {
		e := entry{from: r.from}
		if r.skip("[") {
			double := r.skip("[")
			e.key = r.dotted()
			if r.want("]"); double {
				r.want("]")
			}
			section = e.key + "."
		} else {
			e.key = section + r.dotted()
			r.want("=")
			e.value = r.value(0)
		}
		e.to = r.last
		entries = append(entries, e)
	}
	return entries, r.err
}
