package program

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

const (
	copyFlags = `t,target-directory= T,no-target-directory S,suffix= b backup=? f,force i,interactive v,verbose `
	attrFlags = `R,recursive c,changes f,silent,quiet v,verbose reference= preserve-root no-preserve-root
		dereference h,no-dereference H L P `
)

// Programs that write, move or delete files.
var writers = table{
	"rm grm srm": {
		flags: gnu("r,R,recursive f,force i I interactive=? d,dir v,verbose one-file-system no-preserve-root preserve-root=?"),
		does:  func(c *call) { c.touch(recursive(deletes, c.Has("--recursive")), c.operands...) },
	},
	"rmdir": {flags: gnu("p,parents v,verbose ignore-fail-on-non-empty"), does: each(deletes)},
	"rimraf del-cli del premove": {flags: exact("d,dry-run cwd= g,glob f,force"), does: func(c *call) {
		if !c.Has("--dry-run") {
			c.touch(recursive(deletes, true), c.operands...)
		}
	}},
	"trash trash-put": {does: each(moves)},
	"gio":             {subcommands: table{"trash": {does: each(moves)}, "remove": {does: each(deletes)}}},
	"chattr":          {parse: parseChattr, does: attribute(action.OpMode)},
	"unlink":          {does: each(deletes)},
	"cp": {flags: gnu(copyFlags + `r,R,recursive a,archive d H L,dereference P,no-dereference l,link s,symbolic-link
		n,no-clobber p preserve=? no-preserve= parents reflink=? sparse= u>update update=? x,one-file-system remove-destination`), does: cp},
	"mv": {flags: gnu(copyFlags + "n,no-clobber u>update update=? strip-trailing-slashes exchange"), does: mv},
	"ln": {flags: gnu(copyFlags + "s,symbolic h,n,no-dereference r,relative L,logical P,physical d,F,directory"), does: ln},
	"install": {
		flags: gnu(copyFlags + "c C,compare d,directory D g,group= m,mode= o,owner= p,preserve-timestamps s,strip strip-program="),
		does:  install,
	},
	"mkdir mkfifo":        {flags: gnu("m,mode= p,parents v,verbose"), does: each(creates)},
	"touch":               {flags: gnu("a m c,no-create d,date= t= r,reference= h,no-dereference time="), does: each(creates)},
	"truncate":            {flags: gnu("s,size= r,reference= c,no-create o,io-blocks"), does: overwrite},
	"fallocate":           {flags: exact("l,length= o,offset="), does: each(writes)},
	"sponge":              {does: each(writes)},
	"tee":                 {flags: gnu("a,append i,ignore-interrupts p output-error=?"), does: tee},
	"dd gdd dcfldd dc3dd": {does: dd},
	"shred gshred":        {flags: gnu("f,force n,iterations= s,size= random-source=r u>remove remove=? v,verbose x,exact z,zero"), does: shred},
	"chmod":               {parse: parseChmod, does: attribute(action.OpMode)},
	"chown chgrp":         {flags: gnu(attrFlags + "from="), does: attribute(action.OpOwner)},
	"chflags":             {flags: gnu(attrFlags), does: attribute(action.OpMode)},
	"setfacl": {
		flags: gnu("R,recursive m,modify= M,modify-file=r x,remove= X,remove-file=r set= set-file=r b,remove-all d,default"),
		does: func(c *call) {
			c.touch(action.Effect{Type: action.Write, Op: action.OpMode, Recursive: c.Has("--recursive")}, c.operands...)
		},
	},
}

func cp(c *call) {
	descends := c.Has("--recursive", "--archive")
	c.touch(recursive(reads, descends), c.deliver(recursive(writes, descends))...)
}

var moves = action.Effect{Type: action.Delete, Op: action.OpMove, Recursive: true, NoFollow: true}

func mv(c *call) {
	c.touch(moves, c.deliver(writes)...)
}

func ln(c *call) {
	links := creates
	if c.Has("--force") {
		links = writes
	}
	links.NoFollow = true
	if len(c.operands) == 1 && !c.Has("--target-directory") {
		c.operands = []word.Word{c.operands[0], word.Of(".")}
	}
	// A hard link gives the contents a name that no rule about the first one covers.
	if sources := c.deliver(links); !c.Has("--symbolic") {
		c.touch(reads, sources...)
	}
}

func install(c *call) {
	if c.Has("--directory") {
		c.touch(creates, c.operands...)
		return
	}
	c.touch(reads, c.deliver(writes)...)
}

func tee(c *call) {
	c.touch(writes, c.operands...)
	if c.stdin.Piped {
		c.Stdout = c.stdin
	}
}

func dd(c *call) {
	for _, w := range c.operands {
		switch key, value, _ := strings.Cut(w.Text, "="); key {
		case "if":
			c.touch(reads, word.Of(value))
		case "of":
			c.touch(writes, word.Of(value))
		}
	}
}

// overwrite leaves nothing of each file, so on all that a search finds it is as good as a delete.
func overwrite(c *call) {
	c.readFiles(writes, c.operands)
	for _, w := range c.operands {
		if w.Reach != word.One {
			c.touch(deletes, w)
		}
	}
}

// parseChattr keeps attributes such as -i from being read as flags. Together they are the first word.
func parseChattr(c *call) {
	c.Words = []word.Word{{}}
	for _, w := range c.args {
		switch {
		case w.Text == "-R":
			c.Add("--recursive")
		case strings.IndexAny(w.Text, "+-=") == 0:
			c.Budget.Spend(len(c.Words[0].Text))
			c.Words[0].Text += w.Text
		default:
			c.Words = append(c.Words, w)
		}
	}
}

func shred(c *call) {
	overwrite(c)
	if c.Has("--remove") {
		c.readFiles(deletes, c.operands)
	}
}

var chmodFlags = gnu(attrFlags)

// parseChmod keeps a mode such as -rwx from being read as flags.
func parseChmod(c *call) {
	i := slices.IndexFunc(c.args, func(w word.Word) bool {
		return len(w.Text) > 1 && w.Text[0] == '-' && strings.ContainsRune("rwxXstugoa01234567", rune(w.Text[1]))
	})
	if i < 0 || slices.Contains(c.args[:i], word.Of("--")) {
		chmodFlags.Parse(&c.Parsed, c.args)
		return
	}
	c.Parsed = flags.Parsed{Words: []word.Word{c.args[i]}}
	chmodFlags.Parse(&c.Parsed, slices.Concat(c.args[:i], c.args[i+1:]))
}

func attribute(op string) func(*call) {
	return func(c *call) {
		e := action.Effect{Type: action.Write, Op: op, Recursive: c.Has("--recursive"), NoFollow: c.Has("--no-dereference")}
		c.touch(e, c.afterScript("--reference")...)
	}
}
