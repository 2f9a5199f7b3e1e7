package program

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that touch no file, and whose output a later command may use.
var printers = table{
	"echo":                             {parse: parseEcho, does: echo},
	"printf":                           {flags: leading("v="), does: printf},
	"pwd":                              {flags: exact("L P"), does: func(c *call) { c.println(c.Dir) }},
	"whoami":                           {does: whoami},
	"dirname":                          {does: dirname},
	"basename":                         {does: basename},
	"realpath":                         {does: realpath},
	"mktemp":                           {flags: gnu("d,directory u,dry-run q,quiet p= tmpdir=? suffix= t"), does: mktemp},
	"date":                             {parse: noFlags, does: date},
	"which":                            {does: which},
	"test [":                           {parse: noFlags},
	"true : cd set unset export local": {does: func(c *call) { c.Stdout = word.Stream{} }},
	"ls": {
		flags: exact(`a,all A,almost-all d,directory h,human-readable l 1 r,reverse R,recursive t S F
			I,ignore= color=? sort= time-style=`),
		does: ls,
	},
}

func noFlags(c *call) { c.Words = c.args }

func (c *call) println(text string) { c.Stdout = word.Literal(text + "\n") }

func parseEcho(c *call) {
	n := 0
	for ; n < len(c.args); n++ {
		letters, ok := strings.CutPrefix(c.args[n].Text, "-")
		if !ok || letters == "" || strings.Trim(letters, "neE") != "" {
			break
		}
	}
	flags.Spec{}.Parse(&c.Parsed, c.args[:n])
	c.Words = c.args[n:]
}

func echo(c *call) {
	if slices.ContainsFunc(c.operands, func(w word.Word) bool { return w.Pattern != "" }) {
		c.Stdout = word.Listing(c.operands)
		return
	}
	text := word.Join(c.operands, " ")
	if c.Has("-e") {
		text = unescapeAround(text)
	}
	if !c.Has("-n") {
		text += "\n"
	}
	c.Stdout = word.Literal(text)
}

// Unescape reads the backslash escapes of $'...', which ends at a NUL.
func Unescape(text string) string {
	// Without arguments, Format reads no % directives and cannot fail.
	text, _, _ = expand.Format(&expand.Config{}, text, nil)
	return word.Lead(text)
}

// unescapeAround reads escapes outside holes. A NUL separates names, so it
// becomes a newline.
func unescapeAround(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	pieces, config := strings.Split(text, word.Mark), &expand.Config{}
	for i := 0; i < len(pieces); i += 2 {
		plain, _, _ := expand.Format(config, pieces[i], nil)
		pieces[i] = strings.ReplaceAll(plain, word.Mark, "\n")
	}
	return strings.Join(pieces, word.Mark)
}

// printf knows the output of formats that have no directive but %s.
func printf(c *call) {
	if len(c.operands) == 0 || slices.ContainsFunc(c.operands, func(w word.Word) bool { return w.Pattern != "" }) {
		return
	}
	format, args := unescapeAround(c.operands[0].Text), c.operands[1:]
	pieces := strings.Split(format, "%s")
	if strings.Count(format, "%") != len(pieces)-1 {
		return
	}
	var out strings.Builder
	for more := true; more; more = len(args) > 0 && len(pieces) > 1 {
		c.Budget.Spend(len(format))
		for i, piece := range pieces {
			if i > 0 && len(args) > 0 {
				out.WriteString(args[0].Text)
				args = args[1:]
			}
			out.WriteString(piece)
		}
	}
	c.Stdout = word.Literal(out.String())
}

func whoami(c *call) {
	if c.User != "" {
		c.println(c.User)
	}
}

// sole is the text of a command's only word, if that is known.
func (c *call) sole() (string, bool) {
	if len(c.operands) != 1 || len(c.Flags) > 0 && !c.Has("--") {
		return "", false
	}
	text := c.operands[0].Vague()
	return text, text != "" && word.Known(text)
}

func dirname(c *call) {
	name, ok := c.sole()
	if !ok {
		return
	}
	dir, _ := path.Split(strings.TrimRight(name, "/"))
	switch dir = strings.TrimRight(dir, "/"); {
	case dir != "":
		c.println(dir)
	case name[0] == '/':
		c.println("/")
	default:
		c.println(".")
	}
}

func basename(c *call) {
	if name, ok := c.sole(); ok {
		c.println(path.Base(name))
	}
}

func realpath(c *call) {
	if name, ok := c.sole(); ok {
		c.println(c.Abs(name))
	}
}

// mktemp prints its template, which stands in for the name it would pick.
func mktemp(c *call) {
	name, inTemp := "tmp.XXXXXXXXXX", true
	if len(c.operands) > 0 {
		name, inTemp = c.operands[0].Text, c.Has("-t", "-p", "--tmpdir")
	}
	dir, given := c.Value("-p", "--tmpdir")
	switch {
	case given:
		name = dir.Text + "/" + name
	case inTemp && c.Temp == "":
		return
	case inTemp:
		name = c.Temp + "/" + name
	}
	if !c.Has("--dry-run") {
		c.touch(creates, word.Of(name))
	}
	c.println(name)
}

// date prints its format, which stands in for the digits and names that it would give.
func date(c *call) {
	for _, w := range c.args {
		if format, ok := strings.CutPrefix(w.Text, "+"); ok && format != "" && !strings.Contains(format, "%n") && !strings.Contains(format, "%t") {
			c.println(format)
		}
	}
}

// which gives a path that ends in the name, so $(which rm) is still rm.
func which(c *call) {
	if len(c.operands) == 1 && !strings.Contains(c.operands[0].Text, "/") {
		c.println(word.Hole("$PATH") + "/" + c.operands[0].Text)
	}
}

func ls(c *call) {
	switch {
	case c.Has("-l", "--recursive"):
	case c.Has("--directory"), len(c.operands) > 0 && !slices.ContainsFunc(c.operands, func(w word.Word) bool { return w.Pattern == "" }):
		c.Stdout = word.Listing(orHere(c.operands))
	default:
		// The names are bare, so whoever gets them looks in its own directory.
		reach := word.SomeOfTree
		if len(c.operands) == 0 {
			reach = word.Below
		}
		c.Stdout = word.Listing([]word.Word{word.Found(here[0], reach)})
	}
}
