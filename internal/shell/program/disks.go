package program

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that format, wipe or repartition. The row for mkfs serves mkfs.*,
// and the one for newfs serves newfs_*.
var disks = table{
	"mkfs mke2fs mkdosfs mkntfs mkswap newfs": {
		flags: exact("t,type= L,label= U,uuid= b= i= I= N= m= E= O= T= d= v"),
		does:  mkfs,
	},
	"blkdiscard": {flags: gnu("f,force o,offset= l,length= p,step= s,secure z,zeroout v,verbose"), does: each(formats)},
	"wipefs": {
		flags: gnu("a,all b>backup backup=? f,force n,no-act o,offset= t,types= O,output= p,parsable q,quiet J,json"),
		does: func(c *call) {
			if c.Has("--all", "--offset") {
				formatsUnless("--no-act")(c)
			}
		},
	},
	"fdisk gdisk cfdisk": {
		flags: gnu("l,list x,list-details s,getsz b,sector-size= o,output= t,type= u,units=? w,wipe="),
		does:  formatsUnless("--list", "--list-details", "--getsz"),
	},
	"sfdisk": {
		flags: gnu(`l,list F,list-free d,dump J,json s,show-size g,show-geometry V,verify T,list-types n,no-act
			N,partno= X,label= o,output= w,wipe= delete f,force`),
		does: formatsUnless("--list", "--list-free", "--dump", "--json", "--show-size", "--show-geometry", "--verify", "--no-act"),
	},
	"sgdisk": {
		flags: exact(`p,print i,info= v,verify O,print-mbr L,list-types b,backup=w P,pretend Z,zap-all z,zap o,clear
			n,new= d,delete= t,typecode= c,change-name= l,load-backup=r R,replicate=`),
		does: sgdisk,
	},
	"parted": {flags: gnu("l,list m,machine j,json s,script f,fix a,align="), does: parted},
	"diskutil": {subcommands: table{}, does: func(c *call) {
		verb := strings.ToLower(word.Join(c.Words[:min(2, len(c.Words))], " "))
		if len(c.operands) > 0 && slices.ContainsFunc(diskutilVerbs, func(v string) bool { return strings.HasPrefix(verb, v) }) {
			c.touch(formats, diskutilDevice(c.operands))
		}
	}},
}

var diskutilVerbs = []string{
	"erase", "splitpartition", "cs delete", "corestorage delete", "zerodisk", "randomdisk", "secureerase", "partitiondisk", "reformat", "apfs delete", "apfs erase",
}

// diskutilDevice finds the disk among formats, names and sizes.
func diskutilDevice(operands []word.Word) word.Word {
	for _, w := range operands {
		if name := strings.TrimPrefix(w.Text, "/dev/"); strings.HasPrefix(strings.TrimPrefix(name, "r"), "disk") {
			return word.Of("/dev/" + name)
		}
	}
	return operands[len(operands)-1]
}

func formatsUnless(listing ...string) func(*call) {
	return func(c *call) {
		if !c.Has(listing...) {
			c.touch(formats, c.operands...)
		}
	}
}

// mkfs stands for a family whose flags differ, so a device counts even where
// it looks like a flag's value, and a size is no file.
func mkfs(c *call) {
	for _, w := range c.operands {
		if strings.Trim(w.Text, "0123456789") != "" {
			c.touch(formats, w)
		}
	}
	for _, f := range c.Flags {
		if strings.HasPrefix(f.Value.Text, "/dev/") {
			c.touch(formats, f.Value)
		}
	}
}

func sgdisk(c *call) {
	if c.Has("--pretend") {
		return
	}
	c.touch(formats, c.Values("--replicate")...)
	for _, f := range c.Flags {
		if !slices.Contains([]string{"--print", "--info", "--verify", "--print-mbr", "--list-types", "--backup", "--replicate"}, f.Name) {
			c.touch(formats, c.operands...)
			return
		}
	}
}

func parted(c *call) {
	if len(c.operands) == 0 || c.Has("--list") {
		return
	}
	// With no commands, parted takes them from its input.
	changes := len(c.operands) == 1
	for i := 1; i < len(c.operands); i++ {
		switch c.operands[i].Text {
		case "unit", "help":
			i++
		case "align-check":
			i += 2
		case "p", "print", "free", "all", "list", "devices", "quit", "version":
		default:
			changes = true
		}
	}
	if changes {
		c.touch(formats, c.operands[0])
	}
}
