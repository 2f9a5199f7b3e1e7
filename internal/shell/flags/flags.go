// Package flags tells a command's flags from its other words, and gives each
// flag one spelling.
package flags

import (
	"slices"
	"strings"
	"sync"

	"github.com/policyd/policyd/internal/shell/word"
)

// Style says how a program reads its flags.
type Style uint8

// The styles, which combine.
const (
	// Abbreviated long flags are accepted when unique. A flag that is missing
	// from such a table could be taken for the start of another.
	Abbreviated Style = 1 << iota
	// Leading flags only: the first other word ends them.
	Leading
	// Negatable flags are taken back by a later --no-NAME.
	Negatable
)

// Role says what a flag's value is.
type Role byte

// The roles.
const (
	Input  Role = 'r' // a file that is read
	Output Role = 'w' // a file that is written
)

type definition struct {
	names    []string // what it normalises to; the last takes the value
	values   int
	optional bool // the value counts only when attached
	role     Role
}

// Spec is one program's flags. The zero Spec knows none.
type Spec struct {
	style Style
	defs  map[string]*definition
	// load gives defs. Reading every table at start-up would slow each policyd run.
	load func() map[string]*definition
}

// New reads a table of flags, separated by white space:
//
//	r,R,recursive   spellings, of which the last is the usual one
//	t,target=       takes a value; "=r" and "=w" give it a Role
//	backup=?        takes a value only when attached
//	arg==           takes two values
//	D>delete+force  stands for other flags
//	-name           a long flag with one dash
//	#,n,lines=      "#" is a bare number, as in -20
func New(style Style, table string) Spec {
	return Spec{style: style, load: sync.OnceValue(func() map[string]*definition { return define(table) })}
}

func define(table string) map[string]*definition {
	defs := map[string]*definition{}
	for entry := range strings.FieldsSeq(table) {
		entry, value, takes := strings.Cut(entry, "=")
		def := &definition{optional: value == "?"}
		switch {
		case value == "=":
			def.values = 2
		case takes:
			def.values = 1
		}
		if value == "r" || value == "w" {
			def.role = Role(value[0])
		}
		spellings, meaning, ok := strings.Cut(entry, ">")
		if !ok {
			meaning = spellings[strings.LastIndexByte(spellings, ',')+1:]
		}
		for name := range strings.SplitSeq(meaning, "+") {
			def.names = append(def.names, dashed(name))
		}
		for name := range strings.SplitSeq(spellings, ",") {
			defs[dashed(name)] = def
		}
	}
	return defs
}

func dashed(name string) string {
	switch {
	case name[0] == '-':
		return name
	case len(name) == 1:
		return "-" + name
	}
	return "--" + name
}

// Flag is one use of a flag.
type Flag struct {
	Name     string
	Value    word.Word
	HasValue bool
	Role     Role
}

// Parsed is a command's words, sorted out.
type Parsed struct {
	Flags []Flag
	Words []word.Word
	// Unsure indexes the Words that follow a flag of unknown arity.
	Unsure []int
}

// Has reports whether any of the named flags was given.
func (p *Parsed) Has(names ...string) bool {
	for i := range p.Flags {
		if slices.Contains(names, p.Flags[i].Name) {
			return true
		}
	}
	return false
}

// Values are those given to any of the named flags, in order.
func (p *Parsed) Values(names ...string) []word.Word {
	var values []word.Word
	for _, f := range p.Flags {
		if f.HasValue && slices.Contains(names, f.Name) {
			values = append(values, f.Value)
		}
	}
	return values
}

// Value is the last of Values.
func (p *Parsed) Value(names ...string) (word.Word, bool) {
	for _, f := range slices.Backward(p.Flags) {
		if f.HasValue && slices.Contains(names, f.Name) {
			return f.Value, true
		}
	}
	return word.Word{}, false
}

// Add records a flag without a value.
func (p *Parsed) Add(name string) { p.Flags = append(p.Flags, Flag{Name: name}) }

// Set records a flag with a value.
func (p *Parsed) Set(name string, value word.Word) {
	p.Flags = append(p.Flags, Flag{Name: name, Value: value, HasValue: true})
}

// Parse adds args to p.
func (s Spec) Parse(p *Parsed, args []word.Word) {
	if s.load != nil {
		s.defs = s.load()
	}
	first, unsure := len(p.Flags), false
	p.Words = slices.Grow(p.Words, len(args))
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg.Text == "--":
			p.Add("--")
			p.Words, args = append(p.Words, args...), nil
		case len(arg.Text) < 2 || arg.Text[0] != '-':
			if unsure {
				p.Unsure, unsure = append(p.Unsure, len(p.Words)), false
			}
			p.Words = append(p.Words, arg)
			if s.style&Leading != 0 {
				p.Words, args = append(p.Words, args...), nil
			}
		case arg.Text[1] == '-' || s.whole(arg.Text):
			args, unsure = s.long(p, arg.Text, args)
		default:
			args, unsure = s.bundle(p, arg.Text, args)
		}
	}
	if s.style&Negatable != 0 {
		p.negate(first)
	}
}

// negate drops each flag, from the given index on, that a later one takes back.
func (p *Parsed) negate(first int) {
	negated := map[string]bool{}
	for i := len(p.Flags) - 1; i >= first; i-- {
		name := p.Flags[i].Name
		if rest, ok := strings.CutPrefix(name, "--no-"); ok {
			negated[rest] = true
		} else if negated[strings.TrimPrefix(name, "--")] {
			p.Flags[i].Name = ""
		}
	}
	p.Flags = slices.DeleteFunc(p.Flags, func(f Flag) bool { return f.Name == "" })
}

// whole reports whether a word with one dash is a single flag, such as
// -auto-approve, and not a bundle.
func (s Spec) whole(text string) bool {
	if len(text) > 2 && s.defs[text] != nil {
		return true
	}
	if digits(text[1:]) {
		return s.defs["-#"] == nil && s.defs[text[:2]] == nil
	}
	return s.defs[text[:2]] == nil && strings.ContainsAny(text[1:], "-=") && s.valued(text) < 0
}

// valued is the index of the first letter of a bundle that takes a value, or -1.
func (s Spec) valued(text string) int {
	for i := 1; i < len(text) && alphanumeric(text[i]); i++ {
		if def := s.defs[short[text[i]]]; def != nil && def.values > 0 {
			return i
		}
	}
	return -1
}

func (s Spec) long(p *Parsed, text string, rest []word.Word) (left []word.Word, unsure bool) {
	name, value, attached := strings.Cut(text, "=")
	def := s.defs[name]
	if def == nil && s.style&Abbreviated != 0 && len(name) > 2 {
		def = s.complete(name)
	}
	if positive, ok := strings.CutPrefix(name, "--no-"); ok && def == nil && s.style&Negatable != 0 {
		if def = s.complete("--" + positive); def != nil {
			p.Add("--no-" + strings.TrimLeft(def.names[0], "-"))
			return rest, false
		}
	}
	switch {
	case def != nil:
		return def.use(p, value, attached, rest), false
	case attached:
		p.Set(word.Show(name), word.Of(value))
	default:
		p.Add(word.Show(name))
	}
	return rest, !attached && !digits(name[1:])
}

// complete finds the one flag that prefix names or begins.
func (s Spec) complete(prefix string) *definition {
	if def := s.defs[prefix]; def != nil {
		return def
	}
	var found *definition
	for name, def := range s.defs {
		if strings.HasPrefix(name, prefix) {
			if found != nil && found != def {
				return nil
			}
			found = def
		}
	}
	return found
}

func (s Spec) bundle(p *Parsed, text string, rest []word.Word) (left []word.Word, unsure bool) {
	if def := s.defs["-#"]; def != nil && digits(text[1:]) {
		return def.use(p, text[1:], true, rest), false
	}
	var seen [256]bool
	for i := 1; i < len(text); i++ {
		def := s.defs[short[text[i]]]
		switch {
		case def != nil && def.values > 0:
			return def.use(p, text[i+1:], i+1 < len(text), rest), false
		case def == nil && !alphanumeric(text[i]) && i == 1:
			p.Add(word.Show(text))
			return rest, true
		case def == nil && !alphanumeric(text[i]):
			p.Set(short[text[i-1]], word.Of(strings.TrimPrefix(text[i:], "=")))
			return rest, false
		case seen[text[i]]:
		case def == nil:
			p.Add(short[text[i]])
		default:
			def.use(p, "", false, nil)
		}
		seen[text[i]], unsure = true, def == nil
	}
	return rest, unsure
}

// use records the flag, and returns the words that it did not take as values.
func (d *definition) use(p *Parsed, value string, attached bool, rest []word.Word) []word.Word {
	last := len(d.names) - 1
	for _, name := range d.names[:last] {
		p.Add(name)
	}
	flag := Flag{Name: d.names[last], Role: d.role}
	if attached || d.optional || d.values == 0 || len(rest) == 0 {
		flag.Value, flag.HasValue = word.Of(value), attached
		p.Flags = append(p.Flags, flag)
		return rest
	}
	n := min(d.values, len(rest))
	for _, w := range rest[:n] {
		flag.Value, flag.HasValue = w, true
		p.Flags = append(p.Flags, flag)
	}
	return rest[n:]
}

// short holds "-x" for each byte x, so that splitting a bundle allocates nothing.
var short = func() (names [256]string) {
	for i := range names {
		names[i] = string([]byte{'-', byte(i)})
	}
	return names
}()

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func alphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
