package program

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that run shell text. A script file is read and not opened: the box covers it.
var shells = table{
	"sh bash zsh dash ash ksh mksh": {parse: parseShell, does: runShell},
	// The simple commands of these read as bash's do.
	"fish csh tcsh": {flags: leading("c,command= C,init-command="), does: func(c *call) {
		for _, text := range c.Values("--command", "--init-command") {
			c.script(Run{Script: text.Text})
		}
	}},
	// The parser takes this loop of zsh's for a command.
	"foreach":  {does: func(c *call) { c.trait(action.TraitUnparsed) }},
	"eval":     {parse: noFlags, does: eval},
	"source .": {parse: noFlags, does: func(c *call) { c.scriptFile(c.operands, true) }},
}

// script runs shell text. A hole in it could hold any code, so then the
// command is a part too, beside those that can be read.
func (c *call) script(run Run) {
	run.IsScript = true
	known := word.Known(run.Script)
	if text := strings.TrimSpace(run.Script); known || text[0] != 0 || strings.Count(text, word.Mark) != 2 || text[len(text)-1] != 0 {
		c.wrap(run)
	}
	if !known {
		c.Wrapper = false
		if !slices.Contains(c.Command.Traits, action.TraitUnknownCode) {
			c.trait(action.TraitUnknownCode)
		}
	}
	c.runsCodeOf(c.Origin(run.Script))
}

var stdinPaths = []string{"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"}

func (c *call) scriptFromStdin(argv []word.Word) {
	if text := c.stdin.Text; c.stdin.Piped {
		c.stdin = word.Stream{}
		c.script(Run{Script: text, Argv: argv})
	}
}

// scriptFile runs the file argv[0], which may be a name for a pipe.
func (c *call) scriptFile(argv []word.Word, inShell bool) {
	switch {
	case len(argv) == 0:
	case argv[0].Text == PipePath:
		c.script(Run{Script: cmp.Or(c.Substituted.Text, word.Opaque.Text), Argv: argv, InShell: inShell})
	case slices.Contains(stdinPaths, argv[0].Text):
		c.scriptFromStdin(argv)
		for i := range c.Runs {
			c.Runs[i].InShell = inShell
		}
	default:
		c.touch(reads, argv[0])
		c.runsCodeOf(c.fileOrigin(argv[0].Text))
	}
}

// parseShell reads a shell's flags, which may begin with "+", and where the
// value of -o is the next word even in the middle of a bundle.
func parseShell(c *call) {
	args := c.args
	for len(args) > 0 && len(args[0].Text) > 0 && strings.ContainsRune("-+", rune(args[0].Text[0])) {
		text := args[0].Text
		args = args[1:]
		if text == "-" || text == "--" {
			c.Add("--")
			break
		}
		// Only zsh lets the value of -o be attached.
		if c.Command.Program == "zsh" && len(text) > 2 && text[1] == 'o' {
			c.Set(text[:2], word.Of(text[2:]))
			continue
		}
		names := []string{word.Show(text)}
		if text[len(text)-1] != 0 && !strings.HasPrefix(text, "--") {
			names = nil
			for _, letter := range word.Lead(text[1:]) {
				c.Budget.Spend(64)
				names = append(names, text[:1]+string(letter))
			}
		}
		for _, name := range names {
			if len(args) > 0 && slices.Contains([]string{"-o", "+o", "-O", "+O", "--rcfile", "--init-file"}, name) {
				c.Set(name, args[0])
				args = args[1:]
			} else {
				c.Add(name)
			}
		}
	}
	c.Words = args
}

func runShell(c *call) {
	switch {
	// -n only checks the syntax, unless a later flag takes it back.
	case len(c.Flags) == 1 && c.Has("-n"):
	case c.Has("-c") && len(c.operands) > 0:
		c.script(Run{Script: c.operands[0].Text, Argv: c.operands[1:]})
	case c.Has("-s") || len(c.operands) == 0:
		c.scriptFromStdin(append([]word.Word{word.Of(c.Command.Program)}, c.operands...))
	default:
		c.scriptFile(c.operands, false)
	}
}

func eval(c *call) {
	words := c.operands
	if len(words) > 0 && words[0].Text == "--" {
		words = words[1:]
	}
	c.script(Run{Script: word.Join(words, " "), InShell: true})
}
