package program

import (
	"path"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that pack, unpack and mirror trees.
var archivers = table{
	"tar gtar bsdtar": {parse: parseTar, does: tar},
	"zip":             {flags: exact("r,recurse-paths m,move P,password= b= n= t= O,out=w q j y u"), does: zip},
	"unzip":           {flags: exact("d= P= l t p c v Z z o q n j"), does: unzip},
	"7z 7za 7zr 7zz":  {flags: exact("o=? p=? x=? i=? t=? m=? -sdel -so y r"), subcommands: table{}, does: sevenZip},
	"gzip gunzip pigz bzip2 bunzip2 xz unxz lzma zstd unzstd lz4 brotli": {
		flags: exact("c,to-stdout,stdout d,decompress k,keep l,list t,test r,recursive f,force S,suffix= T,threads= o=w"),
		does:  compress,
	},
	"rsync": {flags: exact(`a,archive r,recursive n,dry-run list-only e,rsh= f,filter= F exclude= include= exclude-from=r include-from=r
		files-from=r log-file=w password-file= rsync-path= port= chmod= chown= bwlimit= timeout= link-dest= compare-dest= backup-dir=
		suffix= T,temp-dir= B,block-size= max-size= min-size= info= out-format= del,delete delete-before>delete delete-after>delete
		delete-during>delete delete-delay>delete delete-excluded>delete remove-source-files d,dirs v,verbose z,compress P h`), does: rsync},
	"ditto": {flags: exact("c k x v V"), does: func(c *call) { c.touch(readsTree, c.deliver(unpacks)...) }},
}

var (
	readsTree = recursive(reads, true)
	// unpacks is the writing of entries whose names only the archive knows.
	unpacks = action.Effect{Type: action.Write, Recursive: true, Contents: true, Filtered: true}
)

var tarFlags = flags.New(flags.Abbreviated, `c,create x,get,extract t,list r,append u,update A,concatenate delete d,diff,compare
	f,file= C,directory= T,files-from=r X,exclude-from=r exclude= exclude-vcs O,to-stdout remove-files recursive-unlink
	I,use-compress-program= to-command= b,blocking-factor= H,format= g,listed-incremental=w N,newer= strip-components= transform=
	owner= group= mode= mtime= sort= z,gzip j,bzip2 J,xz zstd v,verbose p,preserve-permissions P,absolute-names h,dereference`)

// parseTar reads the old style too, where the first word is letters whose values follow in order.
func parseTar(c *call) {
	args := c.args
	if len(args) > 0 && word.Known(args[0].Text) && !strings.HasPrefix(args[0].Text, "-") {
		var spelt []word.Word
		letters := args[0].Text
		args = args[1:]
		for _, letter := range letters {
			c.Budget.Spend(64)
			spelt = append(spelt, word.Of("-"+string(letter)))
			if strings.ContainsRune("fCTXIbHgN", letter) && len(args) > 0 {
				spelt, args = append(spelt, args[0]), args[1:]
			}
		}
		args = append(spelt, args...)
	}
	tarFlags.Parse(&c.Parsed, args)
}

func tar(c *call) {
	packs := c.Has("--create", "--append", "--update", "--concatenate")
	if packs || c.Has("--delete") {
		c.readFiles(writes, c.Values("--file"))
	} else {
		c.readFiles(reads, c.Values("--file"))
	}
	start := c.Dir
	for _, dir := range c.Values("--directory") {
		c.chdir(dir)
	}
	switch {
	case packs:
		c.pack(c.operands, c.Has("--remove-files"))
	case c.Has("--extract") && !c.Has("--to-stdout", "--to-command"):
		c.touch(unpacks, here...)
		c.touch(recursive(writes, true), c.operands...)
	}
	c.Dir = start
}

func (c *call) pack(members []word.Word, removes bool) {
	c.readFiles(readsTree, members)
	if removes {
		c.readFiles(recursive(deletes, true), members)
	}
}

func zip(c *call) {
	if len(c.operands) == 0 {
		return
	}
	c.readFiles(writes, c.operands[:1])
	members := c.operands[1:]
	// The words after -x are patterns to leave out.
	if x := slices.IndexFunc(c.args, func(w word.Word) bool { return w.Text == "-x" || w.Text == "--exclude" }); x >= 0 {
		patterns := slices.IndexFunc(c.args[x+1:], func(w word.Word) bool { return strings.HasPrefix(w.Text, "-") })
		if patterns < 0 {
			members = members[:max(0, len(members)-len(c.args[x+1:]))]
		}
	}
	c.pack(members, c.Has("--move"))
}

func unzip(c *call) {
	c.touch(reads, c.operands[:min(1, len(c.operands))]...)
	if len(c.operands) > 0 && !c.Has("-l", "-t", "-p", "-c", "-v", "-Z", "-z") {
		c.touch(unpacks, orHere(c.Values("-d"))...)
	}
}

func sevenZip(c *call) {
	if len(c.operands) == 0 {
		return
	}
	switch c.Command.Subcommand {
	case "a", "u", "d", "rn":
		c.touch(writes, c.operands[0])
		c.pack(c.operands[1:], c.Has("-sdel"))
	case "x", "e":
		if !c.Has("-so") {
			c.touch(unpacks, orHere(c.Values("-o"))...)
		}
		fallthrough
	default:
		c.touch(reads, c.operands[0])
	}
}

// compress replaces each file with one of nearly the same name.
func compress(c *call) {
	c.readFiles(recursive(reads, c.Has("--recursive")), c.operands)
	if !c.Has("--stdout", "--list", "--test", "-o") {
		c.readFiles(recursive(writes, c.Has("--recursive")), c.operands)
	}
}

func rsync(c *call) {
	if len(c.operands) < 2 || c.Has("--dry-run", "--list-only") {
		return
	}
	descends := c.Has("--archive", "--recursive", "--dirs")
	last := len(c.operands) - 1
	dest := c.operands[last]
	host, remote := remoteHost(dest.Text)
	if remote {
		c.login(host, word.Word{})
	}
	for _, source := range c.operands[:last] {
		if host, ok := remoteHost(source.Text); ok {
			c.login(host, word.Word{})
			source = word.Of(strings.TrimPrefix(source.Text, host+":"))
		} else {
			c.touch(recursive(reads, descends), source)
			if c.Has("--remove-source-files") {
				c.touch(recursive(deletes, descends), source)
			}
		}
		if remote {
			continue
		}
		// A source without a trailing slash lands inside the destination.
		target := dest
		if !strings.HasSuffix(source.Text, "/") && (descends || c.surelyDir(dest.Text) || path.Ext(dest.Text) == "") {
			target = inside(dest, source)
		}
		c.touch(recursive(writes, descends), target)
		if c.Has("--delete") && descends {
			c.touch(action.Effect{Type: action.Delete, Recursive: true, Contents: true, Filtered: c.Has("--include", "--files-from")}, target)
		}
	}
}
