package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// builtin applies what a command does to the shell itself.
func (a *analyzer) builtin(at site, argv []word.Word, s *state) flow {
	args := argv[1:]
	switch name := argv[0].Text; name {
	case "cd", "chdir", "pushd", "popd":
		return a.changeDir(name, args, s)
	case "exit", "return", "break", "continue":
		return a.leave(name, s)
	case "trap":
		if words := parseFlags(plainFlags, args).Words; len(words) > 1 && words[0].Text != "-" {
			a.scope.traps = append(a.scope.traps, trap{site: at, code: words[0], state: s})
		}
	case "test", "[":
		return test(name, args, s)
	case "unset":
		s = a.unset(parseFlags(plainFlags, args), s)
	case "set", "shift":
		s = a.arguments(name, args, s)
	case "read":
		s = a.read(parseFlags(readFlags, args), s)
	case "mapfile", "readarray", "getopts", "let":
		s = a.forget(s, args...)
	case "printf":
		s = a.forget(s, parseFlags(printfFlags, args).Values("-v")...)
	default:
		if declares(name) {
			s = a.declare(argv, nil, s)
		}
	}
	return either(states{s})
}

var (
	plainFlags  = flags.New(flags.Leading, "")
	readFlags   = flags.New(flags.Leading, "a= d= i= n= N= p= t= u=")
	printfFlags = flags.New(flags.Leading, "v=")
)

func parseFlags(spec flags.Spec, args []word.Word) *flags.Parsed {
	var p flags.Parsed
	spec.Parse(&p, args)
	return &p
}

// leave ends this way through the code, and notes where it goes on.
func (a *analyzer) leave(how string, s *state) flow {
	var next *states
	switch {
	case how == "exit":
		next = &a.scope.exited
	case how == "return" && a.frame != nil:
		next = &a.frame.returned
	case how != "return" && a.jumped != nil:
		next = a.jumped
	default: // out of place, it only prints an error
		return either(states{s})
	}
	*next = a.join(*next, states{s})
	return flow{}
}

func (a *analyzer) moved(s *state, dir string) *state {
	a.budget.Spend(len(dir))
	moved := a.restore(s, &state{}, "PWD", "OLDPWD")
	moved.dir, moved.oldDir = dir, s.dir
	return moved
}

const dirStack = "DIRSTACK"

func (a *analyzer) changeDir(name string, args []word.Word, s *state) flow {
	p := parseFlags(plainFlags, args)
	stack, _ := s.own(dirStack)
	var target string
	switch {
	case name == "popd" && len(args) == 0 && len(stack.values) > 0:
		target, stack.values = stack.values[0].Text, stack.values[1:]
	case name == "popd", name == "pushd" && (len(args) != 1 || len(p.Words) != 1 || strings.HasPrefix(args[0].Text, "+")):
		target, stack = word.Hole("$"+dirStack), unknownVariable(dirStack)
	case len(p.Words) == 0:
		target = a.text(s, "HOME")
	case p.Words[0].Text == "-":
		target = a.text(s, "OLDPWD")
	default:
		target = p.Words[0].Vague()
	}
	place := a.place(s)
	place.Temp = a.env.Temp
	dir := place.Abs(target)
	// Unless told otherwise, cd folds ".." before it follows symlinks.
	if word.Known(dir) && !p.Has("-P") {
		dir = path.Clean(dir)
	}
	moved := a.moved(s, dir)
	if name == "pushd" {
		a.budget.Spend(16 * len(stack.values))
		stack.values = append([]word.Word{word.Of(s.dir)}, stack.values...)
	}
	if name == "pushd" || name == "popd" {
		moved = a.set(moved, stack)
	}
	exists := place.Holds(dir) || dir == s.oldDir || dir == a.env.Cwd || name == "popd"
	if exists && word.Known(dir) && len(p.Words) <= 1 {
		return flow{ok: states{moved}}
	}
	if target == "" || target[0] == 0 {
		// An empty name is no error: the shell stays where it is.
		return flow{ok: a.join(states{moved}, states{s}), failed: states{s}}
	}
	return flow{ok: states{moved}, failed: states{s}}
}

func (a *analyzer) unset(p *flags.Parsed, s *state) *state {
	for _, w := range p.Words {
		_, isVariable := s.own(w.Text)
		if _, ok := s.own(w.Text + "()"); ok && (p.Has("-f") || !isVariable) {
			s = a.restore(s, &state{}, w.Text+"()")
		}
		switch {
		case p.Has("-f"):
		case syntax.ValidName(w.Text):
			s = a.set(s, variable{name: w.Text})
		default:
			s = a.forget(s, w)
		}
	}
	return s
}

// forget makes unknown the variable that each word begins with.
func (a *analyzer) forget(s *state, names ...word.Word) *state {
	for _, w := range names {
		name := w.Text
		if end := strings.IndexAny(name, "[=+-"); end >= 0 {
			name = name[:end]
		}
		if syntax.ValidName(name) {
			s = a.set(s, unknownVariable(name))
		}
	}
	return s
}

func (a *analyzer) read(p *flags.Parsed, s *state) *state {
	if paths := a.stdin.Paths; len(paths) == 1 && len(p.Words) == 1 && !p.Has("-u", "-a") {
		return a.set(s, variable{name: p.Words[0].Text, values: paths})
	}
	names := slices.Concat(p.Words, p.Values("-a"), []word.Word{word.Of("REPLY")})
	s = a.forget(s, names...)
	if o := a.place(s).Origin(a.stdin.Text); o != 0 {
		for _, name := range names {
			if syntax.ValidName(name.Text) {
				s = a.set(s, unknownFrom(name.Text, o))
			}
		}
	}
	return s
}

// arguments applies set and shift to $1, $2 and so on.
func (a *analyzer) arguments(name string, args []word.Word, s *state) *state {
	if name == "set" {
		if p := parseFlags(setFlags, args); p.Has("--") || len(p.Words) > 0 && !strings.HasPrefix(p.Words[0].Text, "+") {
			return a.set(s, variable{name: "@", values: p.Words})
		}
		return s
	}
	n, err := 1, error(nil)
	if len(args) > 0 {
		n, err = strconv.Atoi(args[0].Text)
	}
	old, known := a.lookup(s, "@")
	switch {
	case !known || err != nil || n < 0 || !countable(old[:min(n, len(old))]):
		return a.set(s, unknownVariable("@"))
	case n > len(old):
		return s
	}
	return a.set(s, variable{name: "@", values: old[n:]})
}

var setFlags = flags.New(flags.Leading, "o=")

// countable reports whether each of the words is sure to be just one.
func countable(words []word.Word) bool {
	return !slices.ContainsFunc(words, func(w word.Word) bool { return w.Pattern != "" || !word.Known(w.Text) })
}

// declare applies export, local and their like. Where the parser saw the
// assignments, exact holds their variables, since words cannot show arrays.
func (a *analyzer) declare(argv []word.Word, exact []variable, s *state) *state {
	name, p := argv[0].Text, parseFlags(plainFlags, argv[1:])
	if p.Has("-f", "-F", "-p") {
		return s
	}
	local := a.frame != nil && name != "export" && name != "readonly" && !p.Has("-g")
	exports := name == "export" && !p.Has("-n") || p.Has("-x")
	// These attributes change what an assignment stores.
	transforms := name == "nameref" || name != "export" && p.Has("-n", "-i", "-l", "-u", "-A")
	for _, w := range p.Words {
		key, value, assigns := strings.Cut(w.Text, "=")
		v := variable{name: key}
		switch values, known := a.lookup(s, key); {
		case !syntax.ValidName(key):
			s = a.forget(s, w)
			continue
		case transforms, !assigns && !local && !known:
			v = unknownVariable(key)
		case assigns && len(exact) > 0 && exact[0].name == key:
			v, exact = exact[0], exact[1:]
		case assigns:
			v.values = []word.Word{word.Of(value)}
		case !local:
			v.values = values
		}
		if local {
			a.frame.locals = append(a.frame.locals, key)
		}
		v.exported = exports
		s = a.set(s, v)
	}
	return s
}
