package program

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that run a command on the paths they find or are given.
var finders = table{
	"find gfind": {parse: parseFind},
	"fd fdfind":  {parse: parseFd},
	"xargs": {flags: leading(`0,null a,arg-file=r d,delimiter= E= e,eof=? I= J= i,replace=? L= l,max-lines=? n,max-args=
		P,max-procs= s,max-chars= R= S= o,open-tty p,interactive r,no-run-if-empty t,verbose x,exit process-slot-var=`), does: xargs},
}

// A primary is a word of find's expression.
type primary struct {
	values  int
	narrows bool // it is a test that picks some files and leaves others
}

var primaries = func() map[string]primary {
	all := map[string]primary{}
	for names, p := range map[string]primary{
		`-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -type -xtype -size -perm -links
		-inum -samefile -newer -anewer -cnewer -newermt -newerat -newerct -mtime -atime -ctime -mmin -amin -cmin -used
		-user -group -uid -gid -fstype`: {1, true},
		"-empty -executable -nouser -nogroup -false":                      {0, true},
		"-maxdepth -mindepth -regextype -printf -fprint -fprint0 -fls -D": {1, false},
		"-files0-from": {1, false},
		"-fprintf":     {2, false},
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = p
		}
	}
	return all
}()

// A finder follows find's expression from left to right.
type finder struct {
	*call
	// narrowed says that a test stands between the search and an action here;
	// outer holds its value at each open parenthesis.
	narrowed, negated bool
	outer             []bool
	// loose is set once an alternative has ended without a test or an action.
	loose, acted     bool
	files, sparesTop bool
	// named is the hidden file or key that this alternative asks for by name.
	named string
}

func parseFind(c *call) {
	args := c.args
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E", "-x", "-s", "-d", "-O1", "-O2", "-O3", "--"}, args[0].Text) {
		c.Add(args[0].Text)
		args = args[1:]
	}
	for len(args) > 0 && !strings.HasPrefix(args[0].Text, "-") && args[0].Text != "(" && args[0].Text != "!" {
		c.Words, args = append(c.Words, args[0]), args[1:]
	}
	f := finder{call: c}
	// These hold for the whole search, wherever they stand.
	for i, w := range args[:max(0, len(args)-1)] {
		f.sparesTop = f.sparesTop || w.Text == "-mindepth" && args[i+1].Text != "0"
	}
	for len(args) > 0 {
		args = f.step(args[0].Text, args[1:])
	}
	if !c.Has("-printf", "-ls", "-exec", "-execdir") {
		c.Stdout = word.Listing(f.targets())
	}
}

func (f *finder) step(name string, rest []word.Word) []word.Word {
	switch name {
	case "!", "-not":
		f.negated = !f.negated
		return rest
	case "(":
		f.outer = append(f.outer, f.narrowed)
	case ")":
		f.outer = f.outer[:max(0, len(f.outer)-1)]
	case "-o", "-or", ",":
		f.loose = f.loose || !f.narrowed && !f.acted && !f.files
		f.named = ""
		f.narrowed = len(f.outer) > 0 && f.outer[len(f.outer)-1]
	case "-delete":
		f.Add(name)
		f.touch(deletes, f.targets()...)
	case "-exec", "-execdir", "-ok", "-okdir":
		f.Add(name)
		rest = f.exec(name, rest)
	case "-prune":
		f.Add(name)
		f.acted = true
	default:
		rest = f.primary(name, rest)
	}
	f.negated = false
	return rest
}

func (f *finder) primary(name string, rest []word.Word) []word.Word {
	p := primaries[name]
	var value word.Word
	switch {
	case p.values > 0 && len(rest) > 0:
		value = rest[0]
		f.Set(name, value)
	case strings.HasPrefix(name, "-"):
		f.Add(word.Show(name))
	}
	switch {
	case name == "-files0-from":
		f.touch(reads, value)
		f.Words = []word.Word{word.Of(word.Opaque.Text)}
	case strings.HasPrefix(name, "-fprint"), name == "-fls":
		f.touch(writes, value)
	case name == "-type" && strings.ContainsAny(value.Text, "fd"):
		// Every file, or every directory, is as good as everything.
		f.files = f.files || value.Text == "f"
	case p.narrows && !f.negated && value.Text != "*" && (value.Text != ".*" || !strings.HasSuffix(name, "regex")):
		f.narrowed = true
		if strings.HasSuffix(name, "name") && telling.MatchString(value.Text) {
			f.named = value.Text
		}
	}
	return from(rest, p.values)
}

// found stands for the paths that reach this point of the expression.
func (f *finder) found() []word.Word {
	reach := word.Tree
	switch {
	case f.narrowed && !f.loose:
		reach = word.SomeOfTree
	case f.files || f.sparesTop:
		reach = word.Below
	}
	var found []word.Word
	for _, root := range orHere(f.Words) {
		f.Budget.Spend(64 + len(root.Text))
		found = append(found, word.Found(root, reach))
	}
	return found
}

// telling matches the names that say more about a file than its directory does.
var telling = regexp.MustCompile(`^(\.\w|id_)[\w.-]*$`)

// targets is found, and the file that is asked for by name as it would be at the top.
func (f *finder) targets() []word.Word {
	found := f.found()
	if f.named != "" && !f.sparesTop {
		for _, root := range orHere(f.Words) {
			found = append(found, inside(root, word.Of(f.named)))
		}
	}
	return found
}

func (f *finder) exec(name string, rest []word.Word) []word.Word {
	end := 0
	for end < len(rest) && rest[end].Text != ";" && (rest[end].Text != "+" || end == 0 || rest[end-1].Text != "{}") {
		end++
	}
	if end == 0 {
		return from(rest, 1)
	}
	for _, w := range f.targets() {
		dir := f.Dir
		if strings.HasSuffix(name, "dir") {
			dir = f.Abs(w.Vague())
			if w.Text = f.Abs(w.Text); w.Pattern != "" && w.Pattern[0] != '/' {
				w.Pattern = word.Escape(f.Dir) + "/" + w.Pattern
			}
		}
		f.Runs = append(f.Runs, Run{Argv: f.substitute(rest[:end], "{}", w), Dir: dir})
	}
	f.acted = true
	return from(rest, end+1)
}

var fdFlags = exact(`e,extension= t,type= E,exclude= d,max-depth= min-depth= S,size= changed-within= changed-before= j,threads=
	c,color= H,hidden I,no-ignore u,unrestricted g,glob a,absolute-path 0,print0`)

// parseFd reads "fd PATTERN ROOT... -x COMMAND".
func parseFd(c *call) {
	end := slices.IndexFunc(c.args, func(w word.Word) bool { return slices.Contains([]string{"-x", "-X", "--exec", "--exec-batch"}, w.Text) })
	if end < 0 {
		end = len(c.args)
	}
	fdFlags.Parse(&c.Parsed, c.args[:end])
	reach := word.SomeOfTree
	if !c.Has("--extension", "--size", "--changed-within", "--changed-before") &&
		(len(c.Words) == 0 || slices.Contains([]string{"", ".", ".*", "*"}, c.Words[0].Text)) {
		reach = word.Below
	}
	command := from(c.args, end+1)
	if len(command) > 0 && !strings.Contains(word.Join(command, " "), "{") {
		command = append(slices.Clip(command), word.Of("{}"))
	}
	var found []word.Word
	for i, root := range orHere(from(c.Words, 1)) {
		if found = append(found, word.Found(root, reach)); len(command) > 0 {
			c.Runs = append(c.Runs, Run{Argv: c.substitute(command, "{}", found[i]), Dir: c.Dir})
		}
	}
	if len(command) == 0 {
		c.Stdout = word.Listing(found)
	}
}

// substitute is argv with value in the place of each marker.
func (c *call) substitute(argv []word.Word, marker string, value word.Word) []word.Word {
	argv = slices.Clone(argv)
	for i, w := range argv {
		c.Budget.Spend(64 + len(w.Text))
		if w.Text == marker {
			argv[i] = value
			continue
		}
		pieces := strings.Split(w.Text, word.Mark)
		for j := 0; j < len(pieces); j += 2 {
			c.Budget.Spend(strings.Count(pieces[j], marker) * len(value.Text))
			pieces[j] = strings.ReplaceAll(pieces[j], marker, value.Vague())
		}
		if text := strings.Join(pieces, word.Mark); text != w.Text {
			argv[i] = word.Of(text)
		}
	}
	return argv
}

func xargs(c *call) {
	if len(c.operands) == 0 {
		return
	}
	c.Wrapper = true
	marker, _ := c.Value("-I", "-J", "--replace")
	if marker.Text == "" && c.Has("--replace") {
		marker.Text = "{}"
	}
	items := xargsItems(c, marker.Text != "")
	if marker.Text == "" || len(items) == 0 {
		c.Runs = []Run{{Argv: slices.Concat(c.operands, items), Dir: c.Dir}}
		return
	}
	for _, item := range items {
		c.Runs = append(c.Runs, Run{Argv: c.substitute(c.operands, marker.Text, item), Dir: c.Dir})
	}
}

func xargsItems(c *call, byLine bool) []word.Word {
	text := c.stdin.Text
	switch {
	case c.Has("--arg-file") || !c.stdin.Piped:
	case c.stdin.Paths != nil:
		return c.stdin.Paths
	case c.Has("--null") && !strings.Contains(strings.TrimSuffix(text, "\n"), "\n"):
		return []word.Word{word.Of(strings.TrimSuffix(text, "\n"))}
	// xargs has quoting rules of its own, which are not followed here.
	case !c.Has("--delimiter") && !strings.ContainsAny(text, `'"\`):
		var items []word.Word
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || !byLine && (r == ' ' || r == '\t') }) {
			c.Budget.Spend(64)
			items = append(items, word.Of(strings.TrimLeft(item, " \t")))
		}
		return items
	}
	return []word.Word{word.Of(c.Origin(text).Stream().Text)}
}
