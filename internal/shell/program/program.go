// Package program knows what programs do with their words: which files and
// hosts they reach, and which other commands they run. Each program is a row
// in one of the tables named in init.
package program

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// Place is where and as whom a command runs.
type Place struct {
	// Dir is the working directory. It may have holes.
	Dir              string
	Home, User, Temp string
	Budget           *word.Budget
	Trail            *Trail
	// Substituted is what can be read from PipePath.
	Substituted word.Stream
	// Variables is what the line has set.
	Variables
}

// Variables gives a variable's value, or "" if the line has not set it.
type Variables interface{ Getenv(name string) string }

// Run is a command that a program runs: Argv, or else Script.
type Run struct {
	// Argv is the command's words or, for a script, its $0 and arguments.
	Argv     []word.Word
	Script   string
	IsScript bool
	Dir      string
	Env      []string // NAME=value
	Stdin    word.Stream
	// InShell runs share the calling shell's directory and variables.
	InShell bool
}

// Result is what a command does.
type Result struct {
	Command action.Command
	Effects []action.Effect
	Runs    []Run
	// Wrapper says that Runs stand in for the command, which is no part itself.
	Wrapper bool
	// As is the name that Runs have it under among their wrappers: "uv run".
	As string
	// Guesses are commands that an unknown program might run.
	Guesses []Run
	// Stdout is the zero Stream when the command prints nothing.
	Stdout word.Stream
}

// A row describes the programs that go by the names it is listed under.
type row struct {
	flags flags.Spec
	// parse replaces flags for a program with a grammar of its own.
	parse func(*call)
	does  func(*call)
	// subcommands is non-nil if the first word is one. The flags of a program
	// that lists any are Leading: the words that follow are the subcommand's.
	subcommands table
	// usual is the usual name of a subcommand that has several.
	usual string
}

// A table's keys are names separated by spaces.
type table map[string]row

// others is the key of the row for subcommands that have none of their own.
const others = "*"

// byName gives each of a row's names its own entry.
func (t table) byName() table {
	if t == nil {
		return nil
	}
	named := table{}
	for names, r := range t {
		r.subcommands = r.subcommands.byName()
		r.usual, _, _ = strings.Cut(names, " ")
		for name := range strings.FieldsSeq(names) {
			named[name] = r
		}
	}
	return named
}

var programs = table{}

func init() {
	for _, t := range []table{
		archivers, editors, volumes, interpreters, databaseClients, keyTools,
		readers, writers, printers, finders, disks, system, network, git, cloud, tools, wrappers, managers, shells} {
		for name, r := range t.byName() {
			if _, taken := programs[name]; taken {
				panic("program: two rows for " + name)
			}
			programs[name] = r
		}
	}
}

func lookup(name string) (string, row) {
	if r, ok := programs[name]; ok {
		return name, r
	}
	// The usual file system on macOS finds rm for RM.
	lower := strings.TrimSuffix(strings.ToLower(name), ".exe")
	if r, ok := programs[lower]; ok {
		return lower, r
	}
	if family, _, ok := strings.Cut(name, "."); ok && family == "mkfs" {
		return name, programs[family]
	}
	if family, _, ok := strings.Cut(name, "_"); ok && family == "newfs" {
		return name, programs[family]
	}
	if strings.TrimRight(name, "0123456789.") == "python" {
		return name, programs["python"]
	}
	return name, row{does: readsStores}
}

// A call is one command on its way to a Result.
type call struct {
	Place
	flags.Parsed
	Result
	args  []word.Word
	stdin word.Stream
	// operands are the Words after any subcommand.
	operands []word.Word
}

// Describe says what argv, which is not empty, does.
func Describe(argv []word.Word, place Place, stdin word.Stream) *Result {
	c := &call{Place: place, args: argv[1:], stdin: stdin}
	c.Stdout = word.Opaque
	r := c.read(argv[0])
	if r.does != nil {
		r.does(c)
	}
	for _, f := range c.Flags {
		switch {
		case !f.HasValue || f.Value.Text == "-":
		case f.Role == flags.Input:
			c.touch(reads, f.Value)
		case f.Role == flags.Output:
			c.touch(writes, f.Value)
		}
	}
	c.lookBeyond(argv, place.Dir)
	c.fill()
	return &c.Result
}

// lookBeyond adds what is not a matter of one row: commands run by programs
// that mostly do other things, and what one command leaves for the next.
func (c *call) lookBeyond(argv []word.Word, start string) {
	c.As = c.Command.Program
	c.unwrapRunner()
	own := c.Effects
	if c.Command.Program != "ln" || !c.Has("--no-dereference", "--no-target-directory") {
		c.Effects = c.Followed(own)
	}
	c.runLinked(argv)
	switch name, r := lookup(c.Command.Program); {
	case name == "git":
		c.gitRuns(start)
	case name == "ln" || name == "cp":
		c.noteLinks(own)
	case r.usual == "":
		c.guess(argv[0])
	}
	c.traceName(argv)
	c.traceInterpreter()
	c.trace()
}

// read sorts out the words, and returns the row of the program or its subcommand.
func (c *call) read(first word.Word) row {
	name := first.Vague()
	// In zsh, =rm is the path of rm.
	name = strings.TrimPrefix(name[strings.LastIndexByte(name, '/')+1:], "=")
	if !word.Known(name) {
		name = ""
		c.trait(action.TraitUnknownCode)
	}
	name, r := lookup(name)
	c.Command.Program = name
	if r.parse != nil {
		r.parse(c)
	} else {
		r.flags.Parse(&c.Parsed, c.args)
	}
	c.operands = c.Words
	if r.subcommands == nil || len(c.Words) == 0 {
		return r
	}
	if len(r.subcommands) == 0 {
		c.Command.Subcommand, c.operands = word.Show(c.Words[0].Text), c.Words[1:]
		return r
	}
	if r.does != nil {
		r.does(c)
	}
	sub, listed := r.subcommands[c.Words[0].Text]
	if listed {
		c.Words[0] = word.Of(sub.usual)
	} else {
		sub = r.subcommands[others]
	}
	rest := c.Words[1:]
	c.Words = c.Words[:1:1]
	sub.flags.Parse(&c.Parsed, rest)
	c.Command.Subcommand, c.operands = word.Show(c.Words[0].Text), c.Words[1:]
	return sub
}

func (c *call) fill() {
	cmd := &c.Command
	cmd.Args, cmd.Words = word.Shown(c.args), word.Shown(c.Words)
	if word.Known(c.Dir) {
		cmd.Cwd = c.Dir
	}
	if unsure := c.Unsure; len(unsure) > 0 {
		cmd.SureWords = make([]string, 0, len(cmd.Words))
		for i, w := range cmd.Words {
			if len(unsure) > 0 && unsure[0] == i {
				unsure = unsure[1:]
			} else {
				cmd.SureWords = append(cmd.SureWords, w)
			}
		}
	}
	listed := map[string]bool{}
	cmd.Flags = slices.Grow(cmd.Flags, len(c.Flags))
	for _, f := range c.Flags {
		if !listed[f.Name] {
			listed[f.Name], cmd.Flags = true, append(cmd.Flags, f.Name)
		}
		if f.HasValue {
			if cmd.Options == nil {
				cmd.Options = map[string][]string{}
			}
			cmd.Options[f.Name] = append(cmd.Options[f.Name], word.Show(f.Value.Text))
		}
	}
}

func (c *call) trait(name string) { c.Command.Traits = append(c.Command.Traits, name) }

// gnu is the flags of a program that uses getopt_long.
func gnu(table string) flags.Spec { return flags.New(flags.Abbreviated, "help version "+table) }

// exact is the flags of a program that takes no abbreviations, or of which
// only some flags are listed.
func exact(table string) flags.Spec { return flags.New(0, table) }

// leading is the flags of a program whose first other word begins a command.
func leading(table string) flags.Spec {
	return flags.New(flags.Abbreviated|flags.Leading, "help version "+table)
}
