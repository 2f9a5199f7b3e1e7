package program

import (
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that change files in place. Those that also filter, such as sed, are readers.
var editors = table{
	"ed red nano pico emacs": {flags: exact("p,prompt= s eval= l,load="), does: edit},
	"ex vi vim nvim view":    {flags: exact("c= cmd= S=r u= i= T= R e s E n"), does: edit},
	"dos2unix unix2dos":      {does: each(writes)},
	"sd": {flags: exact("p,preview F,s,fixed-strings f,flags= n,max-replacements="), does: func(c *call) {
		c.editIf(!c.Has("--preview"), from(c.operands, 2))
	}},
	"yq": {flags: exact("i,in-place,inplace o,output-format= p,input-format= I,indent= r P y"), does: func(c *call) {
		if len(c.operands) > 1 && (c.operands[0].Text == "e" || c.operands[0].Text == "eval") {
			c.operands = c.operands[1:]
		}
		c.editIf(c.Has("--inplace"), from(c.operands, min(1, max(0, len(c.operands)-1))))
	}},
	"patch": {
		flags: exact("p,strip= i,input=r o,output=w d,directory= r,reject-file= F,fuzz= B,prefix= z,suffix= C,check,dry-run R,reverse"),
		does:  patch,
	},
}

func (c *call) editIf(changes bool, files []word.Word) {
	c.readFiles(reads, files)
	if changes {
		c.readFiles(writes, files)
	}
}

func edit(c *call) {
	c.shellEscapes(word.Join(c.Values("-c", "--cmd"), "\n"), "!", ":!")
	var files []word.Word
	for _, w := range c.operands {
		if !strings.HasPrefix(w.Text, "+") {
			files = append(files, w)
		}
	}
	c.editIf(!c.Has("-R") && c.Command.Program != "view", files)
}

func patch(c *call) {
	if dir, ok := c.Value("--directory"); ok {
		c.chdir(dir)
	}
	c.touch(reads, from(c.operands, 1)...)
	switch {
	case c.Has("--dry-run", "--output", "--version", "--help"):
	case len(c.operands) > 0:
		c.touch(writes, c.operands[0])
	default:
		c.touch(unpacks, here...)
	}
}
