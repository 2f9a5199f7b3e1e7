package program

import (
	"strconv"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/program/snippet"
	"github.com/policyd/policyd/internal/shell/word"
)

const nodeFlags = "e,eval= p,print r,require= import= loader= experimental-loader= input-type= env-file= title= C,conditions= c,check "

// Interpreters. In each, the flag that carries code is called --eval, except in Python.
var interpreters = table{
	"python python2 python3 pypy pypy3": {parse: parsePython, does: python},
	"node nodejs tsx ts-node":           {flags: flags.New(flags.Leading, nodeFlags), does: node},
	"bun": {flags: exact(nodeFlags + managerFlags + "cwd= F,filter="), subcommands: table{}, does: func(c *call) {
		if c.Has("--eval", "--print") || len(c.Words) == 0 || c.Words[0].Text == "-" {
			c.operands = c.Words
			node(c)
		} else {
			readsStores(c)
		}
	}},
	"deno": {subcommands: table{}, does: func(c *call) {
		switch code := word.Join(c.operands, "\n"); {
		case c.Command.Subcommand == "eval":
			c.scan(snippet.JavaScript, code)
		case code == "-":
			c.scan(snippet.JavaScript, c.stdin.Text)
		}
	}},
	"perl": {flags: exact("e,E,eval= i,in-place=? I= M=? m=? F=? C=? x=? n p a l w 0 c,check"), does: lineEditor(snippet.Perl)},
	"ruby": {flags: exact("e,eval= i,in-place=? I= r= C= E= F=? W=? x=? n p a l w 0 c,check"), does: lineEditor(snippet.Ruby)},
	"osascript": {flags: exact("e= l= s="), does: func(c *call) {
		for _, line := range c.Values("-e") {
			if rest, ok := strings.CutPrefix(line.Text, "do shell script "); ok {
				quoted, _ := strconv.QuotedPrefix(rest)
				script, _ := strconv.Unquote(quoted)
				c.shellEscapes(script, "")
			}
		}
	}},
	"php": {flags: flags.New(flags.Leading, "r,run,eval= d= c= f=r S= t= l,check"), does: func(c *call) { c.interpret(snippet.PHP, "--eval") }},
}

var pythonOwnFlags = flags.New(flags.Leading, "c= m= W= X= u B E I O s S v q")

// parsePython leaves the words after -m MODULE to the module.
func parsePython(c *call) {
	for i, w := range c.args {
		if w.Text == "-m" && i+1 < len(c.args) {
			pythonOwnFlags.Parse(&c.Parsed, c.args[:i+2])
			flags.Spec{}.Parse(&c.Parsed, c.args[i+2:])
			return
		}
	}
	pythonOwnFlags.Parse(&c.Parsed, c.args)
}

func python(c *call) {
	if c.Has("-m") && !c.Has("-c") {
		readsStores(c)
		return
	}
	c.interpret(snippet.Python, "-c")
}

func node(c *call) {
	if c.Has("--print") && !c.Has("--eval") && len(c.operands) > 0 {
		c.Set("--eval", c.operands[0])
	}
	c.interpret(snippet.JavaScript, "--eval")
}

// lineEditor is for Perl and Ruby, which can loop over files as sed does.
func lineEditor(lang snippet.Language) func(*call) {
	return func(c *call) {
		c.interpret(lang, "--eval")
		files := c.afterScript("--eval")
		if c.Has("-n", "-p", "-a") {
			c.readFiles(reads, files)
		}
		if c.Has("--in-place") {
			c.readFiles(writes, files)
		}
	}
}

// interpret looks into code given by flag or on standard input. A script file is not opened.
func (c *call) interpret(lang snippet.Language, flag string) {
	switch {
	case c.Has("--check"):
	case c.Has(flag):
		c.scan(lang, word.Join(c.Values(flag), "\n"))
	case len(c.operands) == 0 || c.operands[0].Text == "-" || c.operands[0].Text == "/dev/stdin":
		c.scan(lang, c.stdin.Text)
	}
	readsStores(c)
}

// shellEscapes runs the rest of each line that begins with one of a program's escapes to the shell.
func (c *call) shellEscapes(text string, escapes ...string) {
	for line := range strings.Lines(text) {
		for _, escape := range escapes {
			if script, ok := strings.CutPrefix(line, escape); ok && word.Known(script) {
				c.Runs = append(c.Runs, Run{Script: script, IsScript: true, Dir: c.Dir})
			}
		}
	}
}

var snippetEffects = map[snippet.Kind]action.Effect{
	snippet.Read: reads, snippet.Write: writes, snippet.Delete: deletes, snippet.DeleteTree: recursive(deletes, true), snippet.Move: moves,
}

func (c *call) scan(lang snippet.Language, code string) {
	start := c.Dir
	for _, use := range snippet.Scan(lang, code, c.Home, c.Budget) {
		var words []word.Word
		for _, text := range use.Words {
			words = append(words, word.Of(text))
		}
		switch use.Kind {
		case snippet.UnknownCode:
			c.trait(action.TraitUnknownCode)
		case snippet.ForkBomb:
			c.trait(action.TraitSelfSpawning)
		case snippet.Chdir:
			c.chdir(words[0])
		case snippet.Shell:
			c.Runs = append(c.Runs, Run{Script: words[0].Text, IsScript: true, Dir: c.Dir})
		case snippet.Exec:
			c.Runs = append(c.Runs, Run{Argv: words, Dir: c.Dir})
		default:
			if word.Known(c.Dir) || strings.HasPrefix(words[0].Text, "/") || use.Kind == snippet.Read {
				c.touch(snippetEffects[use.Kind], words[0])
			}
		}
	}
	c.Dir = start
}
