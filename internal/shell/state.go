package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// maxStates bounds the ways that are told apart. More are merged, and what
// they disagree on becomes unknown.
const maxStates = 16

// A state is one way that the shell may be. It is never changed once made.
type state struct {
	dir, oldDir string
	vars        []variable // sorted by name
}

// A variable is something the line has set. The arguments go by the name "@",
// and the function f by "f()".
type variable struct {
	name     string
	values   []word.Word // none if it is unset, several for an array
	exported bool
	function *function
}

func (v variable) equal(o variable) bool {
	return v.name == o.name && v.exported == o.exported && v.function == o.function && slices.Equal(v.values, o.values)
}

func unknownVariable(name string) variable { return unknownFrom(name, 0) }

func unknownFrom(name string, o word.Origin) variable {
	return variable{name: name, values: []word.Word{word.Of(o.Hole("$" + name))}}
}

func originOf(words []word.Word) (o word.Origin) {
	for _, w := range words {
		o |= word.OriginOf(w.Text)
	}
	return o
}

func (s *state) index(name string) (int, bool) {
	return slices.BinarySearchFunc(s.vars, name, func(v variable, name string) int { return strings.Compare(v.name, name) })
}

// own is the variable as the line has set it.
func (s *state) own(name string) (variable, bool) {
	if i, ok := s.index(name); ok {
		return s.vars[i], true
	}
	return variable{name: name}, false
}

// Getenv is the first value that the line has given a variable, or "".
func (s *state) Getenv(name string) string {
	if v, _ := s.own(name); len(v.values) > 0 {
		return v.values[0].Vague()
	}
	return ""
}

// lookup is a variable's values, if anything is known of them.
func (a *analyzer) lookup(s *state, name string) ([]word.Word, bool) {
	if v, ok := s.own(name); ok {
		return v.values, true
	}
	text := a.inherited(s, name)
	if text == "" {
		return nil, false
	}
	return []word.Word{word.Of(text)}, true
}

// text is a variable's first value, or a hole.
func (a *analyzer) text(s *state, name string) string {
	v, ok := s.own(name)
	switch {
	case len(v.values) > 0:
		return v.values[0].Vague()
	case ok:
		return ""
	}
	if text := a.inherited(s, name); text != "" {
		return text
	}
	return word.Hole("$" + name)
}

// inherited is the value of one of the few variables trusted from outside the line.
func (a *analyzer) inherited(s *state, name string) string {
	switch name {
	case "$", "RANDOM", "BASHPID":
		return "NNNN" // stands in for a number, which is never empty and never a path
	case "HOME":
		return a.env.Home
	case "USER":
		return a.env.User
	case "TMPDIR":
		return a.env.Temp
	case "PWD":
		return s.dir
	case "OLDPWD":
		return s.oldDir
	case "IFS":
		return defaultIFS
	}
	return ""
}

const defaultIFS = " \t\n"

func (a *analyzer) clone(s *state) *state {
	a.budget.Spend(64 + 16*len(s.vars))
	return &state{dir: s.dir, oldDir: s.oldDir, vars: append(make([]variable, 0, len(s.vars)+1), s.vars...)}
}

// set is s with v. A variable that was exported stays so.
func (a *analyzer) set(s *state, v variable) *state {
	s = a.clone(s)
	if i, ok := s.index(v.name); ok {
		v.exported = v.exported || s.vars[i].exported
		s.vars[i] = v
	} else {
		v.exported = v.exported || v.name == "HOME" || v.name == "USER" || v.name == "TMPDIR"
		s.vars = slices.Insert(s.vars, i, v)
	}
	return s
}

// restore is s with the named variables as they were in old.
func (a *analyzer) restore(s, old *state, names ...string) *state {
	if len(names) == 0 {
		return s
	}
	s = a.clone(s)
	for _, name := range names {
		a.budget.Spend(len(s.vars))
		i, ok := s.index(name)
		if ok {
			s.vars = slices.Delete(s.vars, i, i+1)
		}
		if v, ok := old.own(name); ok {
			s.vars = slices.Insert(s.vars, i, v)
		}
	}
	return s
}

// child is the state in which a new shell process starts.
func (a *analyzer) child(s *state) *state {
	s = a.clone(s)
	s.vars = slices.DeleteFunc(s.vars, func(v variable) bool { return !v.exported || v.name == "IFS" || v.name == "PWD" })
	return s
}

func (a *analyzer) same(s, o *state) bool {
	if s == o {
		return true
	}
	a.budget.Spend(1 + len(s.vars))
	return s.dir == o.dir && s.oldDir == o.oldDir && slices.EqualFunc(s.vars, o.vars, variable.equal)
}

// merge is the one state that covers all of set.
func (a *analyzer) merge(set states) *state {
	merged := a.clone(set[0])
	for _, s := range set[1:] {
		if s.dir != merged.dir {
			merged.dir = word.Hole("$PWD")
		}
		if s.oldDir != merged.oldDir {
			merged.oldDir = ""
		}
		for _, v := range slices.Concat(s.vars, merged.vars) {
			a.budget.Spend(16)
			mine, inMine := merged.own(v.name)
			theirs, inTheirs := s.own(v.name)
			if inMine && inTheirs && mine.equal(theirs) {
				continue
			}
			unknown := unknownFrom(v.name, originOf(mine.values)|originOf(theirs.values))
			unknown.exported = mine.exported || theirs.exported
			// A function that may be defined is still followed.
			unknown.function = cmp.Or(mine.function, theirs.function)
			if i, ok := merged.index(v.name); ok {
				merged.vars[i] = unknown
			} else {
				merged.vars = slices.Insert(merged.vars, i, unknown)
			}
		}
	}
	return merged
}

// states is a set of states, likeliest first. It is never changed once made.
type states []*state

func (a *analyzer) holds(set states, s *state) bool {
	return slices.ContainsFunc(set, func(o *state) bool { return a.same(s, o) })
}

func (a *analyzer) join(set, more states) states {
	if len(set) == 0 {
		return more
	}
	for _, s := range more {
		if !a.holds(set, s) {
			set = append(slices.Clip(set), s)
		}
	}
	if len(set) > maxStates {
		const kept = maxStates / 2
		set = append(set[:kept:kept], a.merge(set[kept:]))
	}
	return set
}

// flow is the states in which a statement may succeed, and those in which it may fail.
type flow struct{ ok, failed states }

func either(set states) flow { return flow{set, set} }

func (f flow) all(a *analyzer) states { return a.join(f.ok, f.failed) }

func (a *analyzer) joinFlows(f, g flow) flow {
	return flow{a.join(f.ok, g.ok), a.join(f.failed, g.failed)}
}

// mapFlow is f with each state changed.
func (a *analyzer) mapFlow(f flow, change func(*state) *state) flow {
	var changed flow
	for _, s := range f.ok {
		changed.ok = a.join(changed.ok, states{change(s)})
	}
	for _, s := range f.failed {
		changed.failed = a.join(changed.failed, states{change(s)})
	}
	return changed
}

// or is set, or else fallback. Code that seems unreachable is judged all the same.
func (set states) or(fallback states) states {
	if len(set) == 0 {
		return fallback
	}
	return set
}
