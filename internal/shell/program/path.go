package program

import (
	"path"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// PipePath is the name that a process substitution expands to.
const PipePath = "/dev/fd/63"

// The usual effects, before they have a path.
var (
	reads   = action.Effect{Type: action.Read}
	writes  = action.Effect{Type: action.Write}
	creates = action.Effect{Type: action.Write, Op: action.OpCreate}
	formats = action.Effect{Type: action.Write, Op: action.OpFormat}
	deletes = action.Effect{Type: action.Delete, NoFollow: true}
)

func recursive(e action.Effect, on bool) action.Effect {
	e.Recursive = on
	return e
}

// Abs is name as seen from the working directory. A name that begins with a
// hole may be absolute already, so it stays as it is.
func (p Place) Abs(name string) string {
	if strings.HasPrefix(name, "/") || strings.HasPrefix(name, word.Mark) {
		return name
	}
	p.Budget.Spend(len(p.Dir))
	for strings.HasPrefix(name, "./") {
		name = strings.TrimLeft(name[2:], "/")
		if name == "" {
			return strings.TrimSuffix(p.Dir, "/") + "/"
		}
	}
	if name == "." {
		return p.Dir
	}
	return strings.TrimSuffix(p.Dir, "/") + "/" + name
}

// Touch appends to effects the effect e on the path w, if w names one.
func (p Place) Touch(effects []action.Effect, e action.Effect, w word.Word) []action.Effect {
	if w.Reach != word.One {
		e.Recursive = true
		e.Contents = w.Reach == word.Below
		e.Filtered = e.Filtered || w.Reach == word.SomeOfTree
		w = w.Root()
	}
	if w.Text == "" || w.Text == PipePath {
		return effects
	}
	p.Budget.Spend(64 + len(w.Text))
	e.Path = p.Abs(w.Text)
	switch {
	case !word.Known(e.Path):
		e.Unknown, e.Path = true, leadingDir(p.Abs(w.Vague()))
	case w.Pattern != "":
		p.Dir = word.Escape(p.Dir)
		e.Glob, e.Path = true, p.Abs(w.Pattern)
	}
	return append(effects, e)
}

// leadingDir is the directory that a path with holes is known to begin with.
func leadingDir(name string) string {
	lead := word.Lead(name)
	slash := strings.LastIndexByte(lead, '/')
	if slash < 0 || strings.Contains(name[slash:], "/..") {
		return ""
	}
	return lead[:max(slash, 1)]
}

func (c *call) touch(e action.Effect, paths ...word.Word) {
	for _, w := range paths {
		c.Effects = c.Touch(c.Effects, e, w)
	}
}

// readFiles is for programs to which "-" means standard input.
func (c *call) readFiles(e action.Effect, paths []word.Word) {
	for _, w := range paths {
		if w.Text != "-" {
			c.touch(e, w)
		}
	}
}

// each is what a program does when it has effect e on every operand.
func each(e action.Effect) func(*call) {
	return func(c *call) { c.touch(e, c.operands...) }
}

// chdir moves a command to dir. Unlike the shell's cd it does not fold "..".
func (c *call) chdir(dir word.Word) {
	if dir.Text != "" {
		c.Dir = c.Abs(dir.Vague())
	}
}

// inside is the path that source gets when it is copied into dir.
func inside(dir, source word.Word) word.Word {
	if source.Reach != word.One {
		return word.Found(dir, word.SomeOfTree)
	}
	base := path.Base(source.Text)
	if base == "." || base == ".." || base == "/" || dir.Reach != word.One {
		return dir
	}
	w := word.Of(strings.TrimSuffix(dir.Text, "/") + "/" + base)
	if dir.Pattern != "" || source.Pattern != "" {
		w.Pattern = strings.TrimSuffix(patternOf(dir), "/") + "/" + path.Base(patternOf(source))
	}
	return w
}

func patternOf(w word.Word) string {
	if w.Pattern != "" {
		return w.Pattern
	}
	return word.Escape(w.Text)
}

// surelyDir reports whether a name can be seen to be a directory.
func (c *call) surelyDir(name string) bool {
	base := path.Base(name)
	return strings.HasSuffix(name, "/") || base == "." || base == ".." || c.Holds(name)
}

// Holds reports whether dir is, or is above, the working directory, home or
// temp, and so is a directory that exists.
func (p Place) Holds(dir string) bool {
	for _, known := range [...]string{p.Dir, p.Home, p.Temp} {
		if rest, ok := strings.CutPrefix(known, dir); ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/") {
			return true
		}
	}
	return false
}

// deliver gives effect e to the destinations of cp and its like, and returns the sources.
func (c *call) deliver(e action.Effect) []word.Word {
	sources := c.operands
	dest, isDir := c.Value("--target-directory")
	if !isDir {
		if len(sources) < 2 {
			return sources
		}
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
		isDir = len(sources) > 1 || c.surelyDir(dest.Text)
	}
	if c.Has("--no-target-directory") {
		c.touch(e, dest)
		return sources
	}
	if !isDir {
		c.touch(e, dest)
		// Only the file system could say whether a name is a directory. One that
		// lacks the extension of what is put there is taken both ways.
		own := extension(dest.Text)
		if strings.HasPrefix(c.Abs(dest.Text), "/dev/") || own != "" && own != ".d" {
			return sources
		}
	}
	for _, source := range sources {
		if w := inside(dest, source); isDir || w != dest {
			c.touch(e, w)
		}
	}
	return sources
}

func extension(name string) string { return path.Ext(strings.TrimPrefix(path.Base(name), ".")) }

// from is the words after the first n.
func from(words []word.Word, n int) []word.Word { return words[min(n, len(words)):] }

var here = []word.Word{word.Of(".")}

func orHere(paths []word.Word) []word.Word {
	if len(paths) == 0 {
		return here
	}
	return paths
}
