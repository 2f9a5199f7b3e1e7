package program

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that erase drives, encrypted volumes, logical volumes and pools.
var volumes = table{
	"cryptsetup": {
		flags: exact("d,key-file= c,cipher= s,key-size= h,hash= M,type= i,iter-time= S,key-slot= header= label= pbkdf= q,batch-mode"),
		does:  formatsOn("luksFormat", "erase", "luksErase", "reencrypt", "luksHeaderRestore"),
	},
	"nvme": {does: formatsOn("format", "sanitize", "write", "write-zeroes", "delete-ns")},
	"hdparm": {does: func(c *call) {
		if c.Has("--security-erase", "--security-erase-enhanced", "--trim-sector-ranges", "--write-sector", "--make-bad-sector",
			"--sanitize-block-erase", "--sanitize-crypto-scramble", "--sanitize-overwrite") {
			formatsDevices(c)
		}
	}},
	"badblocks": {flags: exact("w n s v b= c= t= p= o=w"), does: func(c *call) {
		if c.Has("-w") {
			formatsDevices(c)
		}
	}},
	"pvcreate pvremove nwipe scrub wipe sg_format sg_sanitize mkexfatfs mkreiserfs": {does: formatsDevices},
	"mdadm": {flags: exact("C,create zero-superblock"), does: func(c *call) {
		if c.Has("--create", "--zero-superblock") {
			formatsDevices(c)
		}
	}},
	"lvremove vgremove": {flags: exact("t,test f,force y,yes"), does: removesVolumes},
	"lvm":               {flags: leading(""), does: runsAfter(0)},
	"zpool": {flags: exact("f n,test o= O= m="), subcommands: table{}, does: func(c *call) {
		switch verb := c.Command.Subcommand; {
		case verb == "destroy":
			removesVolumes(c)
		case (verb == "create" || verb == "labelclear") && !c.Has("--test"):
			formatsDevices(c)
		}
	}},
	"zfs": {flags: exact("f r R n,test"), subcommands: table{}, does: func(c *call) {
		if c.Command.Subcommand == "destroy" && !c.Has("--test") {
			c.trait(action.TraitDestroysData)
			// A whole pool's data sets, as against one of them or a snapshot.
			if c.Has("-r", "-R") && !strings.ContainsAny(word.Join(c.operands, ""), "/@#") {
				removesVolumes(c)
			}
		}
	}},
	"asr": {flags: exact("s,-source,source= t,-target,target= -erase,erase"), subcommands: table{}, does: func(c *call) {
		if c.Command.Subcommand == "restore" {
			for _, w := range c.Values("--target") {
				c.touch(formats, diskutilDevice([]word.Word{w}))
			}
		}
	}},
	"gpt gpart":          {does: formatsOn("destroy", "create", "remove", "delete")},
	"ddrescue dd_rescue": {does: convert},
}

func formatsOn(verbs ...string) func(*call) {
	return func(c *call) {
		if len(c.operands) > 0 && slices.Contains(verbs, c.operands[0].Text) {
			formatsDevices(c)
		}
	}
}

func formatsDevices(c *call) {
	for _, w := range c.operands {
		if strings.HasPrefix(w.Text, "disk") {
			w = word.Of("/dev/" + w.Text)
		}
		if strings.HasPrefix(c.Abs(w.Text), "/dev/") && !c.Has("--help") {
			c.touch(formats, w)
		}
	}
}

// removesVolumes names each volume or pool as the device mapper would, so that it counts as a disk.
func removesVolumes(c *call) {
	for _, w := range c.operands {
		name := strings.TrimPrefix(strings.TrimPrefix(w.Vague(), "/dev/"), "mapper/")
		if !c.Has("--test") {
			c.touch(formats, word.Of("/dev/mapper/"+strings.ReplaceAll(name, "/", "-")))
		}
	}
}
