package program

import (
	"strings"

	"github.com/policyd/policyd/internal/shell/program/snippet"
	"github.com/policyd/policyd/internal/shell/word"
)

const headFlags = "#,n,lines= c,bytes= q,silent,quiet v,verbose z,zero-terminated "

// Programs that read files. Listing a file, or testing for it, is not reading it.
var readers = table{
	"cat":  {flags: gnu("A,show-all b,number-nonblank e E,show-ends n,number s,squeeze-blank t T,show-tabs u v,show-nonprinting"), does: cat},
	"head": {flags: gnu(headFlags), does: filter},
	"tail": {flags: gnu(headFlags + "f>follow follow=? F retry pid= s,sleep-interval="), does: filter},
	"sort": {flags: exact("k,key= t,field-separator= o,output=w S,buffer-size= T,temporary-directory= " +
		"n,numeric-sort r,reverse u,unique h,human-numeric-sort V,version-sort z,zero-terminated"), does: filter},
	"uniq":          {flags: exact("c,count d,repeated u,unique f,skip-fields= s,skip-chars= w,check-chars="), does: convert},
	"xxd":           {flags: exact("c,-cols= g,-groupsize= l,-len= s,-seek= o= n,-name= -ps p r i"), does: convert},
	"cut":           {flags: exact("b,bytes= c,characters= d,delimiter= f,fields= output-delimiter="), does: readAll},
	"paste":         {flags: exact("d,delimiters= s,serial"), does: readAll},
	"wc":            {flags: gnu("c,bytes m,chars l,lines L,max-line-length w,words files0-from=r"), does: readAll},
	"nl":            {flags: exact("b,body-numbering= n,number-format= s,number-separator= v,starting-line-number= w,number-width="), does: readAll},
	"od":            {flags: exact("A,address-radix= j,skip-bytes= N,read-bytes= t,format= w,width=?"), does: readAll},
	"hexdump hd":    {flags: exact("C,canonical e,format= f,format-file=r n,length= s,skip="), does: readAll},
	"strings":       {flags: exact("#,n,bytes= t,radix= e,encoding="), does: readAll},
	"fold fmt":      {flags: exact("#,w,width="), does: readAll},
	"column":        {flags: exact("t,table s,separator= o,output-separator= c,output-width="), does: readAll},
	"iconv":         {flags: exact("f,from-code= t,to-code= o,output=w"), does: readAll},
	"base64 base32": {flags: gnu("d,D,decode i,ignore-garbage w,wrap= o,output=w"), does: readAll},
	"less more":     {flags: exact("p,pattern= o,O,log-file=w x,tabs="), does: readAll},
	"bat batcat":    {flags: exact("l,language= r,line-range= H,highlight-line= style= theme="), does: readAll},
	"shasum":        {flags: exact("a,algorithm="), does: readAll},
	"join pr look sdiff diff3 colordiff zstdcat lz4cat": {does: readAll},
	"split csplit": {flags: exact("a= b= C= l= n= f="), does: func(c *call) { c.readFiles(reads, c.operands[:min(1, len(c.operands))]) }},
	"ag ack":       {flags: exact(searchFlags + "G= g= ignore="), does: ripgrep},
	"tac rev comm cmp expand unexpand zcat bzcat xzcat zless cksum md5 md5sum sha1sum sha256sum sha512sum b2sum": {does: readAll},
	"diff": {
		flags: exact("r,recursive u unified=? q,brief x,exclude= X,exclude-from=r I,ignore-matching-lines= L,label= U= C= W,width="),
		does:  func(c *call) { c.readFiles(recursive(reads, c.Has("--recursive")), c.operands) },
	},
	"grep egrep fgrep zgrep": {flags: gnu(searchFlags + `r,R,dereference-recursive,recursive d,directories= D,devices=
		E,extended-regexp G,basic-regexp h,no-filename I L,files-without-match s,no-messages z,null-data Z,null
		include= exclude= exclude-dir= exclude-from=r colour,color=? binary binary-files= label= line-buffered`), does: grep},
	"rg": {flags: exact(searchFlags + `g,glob= iglob= t,type= T,type-not= type-add= r,replace= j,threads= E,encoding=
		M,max-columns= d,max-depth= max-filesize= sort= sortr= color= colors= ignore-file=r pre= pre-glob= engine=
		context-separator= files hidden no-ignore no-heading S,smart-case U,multiline u,unrestricted N,no-line-number`), does: ripgrep},
	"sed gsed": {flags: gnu(`n,silent,quiet e,expression= f,file=r i,I,in-place=? r,E,regexp-extended s,separate
		u,unbuffered z,null-data l,line-length= follow-symlinks posix debug sandbox`), does: sed},
	"awk gawk mawk nawk": {flags: exact("F,field-separator= v,assign= f,file=r e,source= i,include="), does: awk},
	"jq": {
		flags: exact(`arg== argjson== slurpfile== rawfile== f,from-file=r indent= L= args jsonargs
			r,raw-output c,compact-output e,exit-status n,null-input s,slurp R,raw-input S,sort-keys`),
		does: jq,
	},
}

const searchFlags = `e,regexp= f,file=r A,after-context= B,before-context= #,C,context= m,max-count= a,text b,byte-offset
	c,count F,fixed-strings H,with-filename i,ignore-case l,files-with-matches n,line-number o,only-matching
	P,perl-regexp q,quiet v,invert-match w,word-regexp x,line-regexp `

func readAll(c *call) { c.readFiles(reads, c.operands) }

func cat(c *call) {
	readAll(c)
	if len(c.operands) == 1 && strings.HasSuffix(c.operands[0].Text, "/daemon.lock") {
		c.printsPids()
	}
	if len(c.args) == 0 && c.stdin.Piped {
		c.Stdout = c.stdin
	}
}

// filter is for programs that pass on some of the lines they are given.
func filter(c *call) {
	readAll(c)
	if len(c.operands) == 0 {
		c.Stdout = someOf(c.stdin.Paths)
	}
}

// someOf is a stream of some of the paths, or of what is below them.
func someOf(paths []word.Word) word.Stream {
	var some []word.Word
	for _, w := range paths {
		if w.Reach != word.One {
			w = w.Root()
		}
		some = append(some, word.Found(w, word.SomeOfTree))
	}
	return word.Listing(some)
}

// convert is for programs whose second operand is their output.
func convert(c *call) {
	c.readFiles(reads, c.operands[:min(1, len(c.operands))])
	c.readFiles(writes, from(c.operands, 1))
}

// afterScript is the operands less the first, unless one of the flags gave
// the script or pattern that would stand there.
func (c *call) afterScript(names ...string) []word.Word {
	if c.Has(names...) {
		return c.operands
	}
	return from(c.operands, 1)
}

func grep(c *call) {
	directories, _ := c.Value("--directories")
	search(c, c.afterScript("--regexp", "--file"), c.Has("--recursive") || directories.Text == "recurse")
}

func ripgrep(c *call) {
	if c.Has("--files") {
		c.Stdout = someOf(orHere(c.operands))
		return
	}
	files := c.afterScript("--regexp", "--file")
	search(c, files, len(files) > 0 || !c.stdin.Piped)
}

func search(c *call, files []word.Word, descends bool) {
	if descends {
		files = orHere(files)
	}
	c.readFiles(recursive(reads, descends), files)
	switch {
	case c.Has("--files-with-matches", "--files-without-match") && descends:
		c.Stdout = someOf(files)
	case c.Has("--files-with-matches", "--files-without-match"):
		c.Stdout = word.Listing(files)
	case len(files) == 0 && !c.Has("--only-matching", "--replace"):
		c.Stdout = someOf(c.stdin.Paths)
	}
}

func sed(c *call) {
	inPlace := c.Has("--in-place")
	// BSD sed takes the suffix of its backups as the next word: sed -i '' SCRIPT.
	if inPlace && len(c.operands) > 1 && (c.operands[0].Text == "" || c.operands[0].Text == ".bak") {
		c.operands = c.operands[1:]
	}
	files := c.afterScript("--expression", "--file")
	c.readFiles(reads, files)
	if inPlace {
		c.touch(writes, files...)
	}
}

func awk(c *call) {
	if c.Has("--file", "--source") {
		c.scan(snippet.Awk, word.Join(c.Values("--source"), "\n"))
	} else if len(c.operands) > 0 {
		c.scan(snippet.Awk, c.operands[0].Text)
	}
	library, _ := c.Value("--include")
	for _, w := range c.afterScript("--file", "--source") {
		if w.Text == "-" || IsAssignment(w.Text) {
			continue
		}
		c.touch(reads, w)
		if strings.HasPrefix(library.Text, "inplace") {
			c.touch(writes, w)
		}
	}
}

func jq(c *call) {
	if !c.Has("--args", "--jsonargs") {
		c.readFiles(reads, c.afterScript("--from-file"))
	}
	pairs := c.Values("--slurpfile", "--rawfile")
	for i := 1; i < len(pairs); i += 2 {
		c.touch(reads, pairs[i])
	}
}
