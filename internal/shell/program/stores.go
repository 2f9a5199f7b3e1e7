package program

import (
	"slices"

	"github.com/policyd/policyd/internal/shell/word"
	"github.com/policyd/policyd/internal/zone"
)

// Programs that are given credentials' paths. The first row only uses or names them.
var keyTools = table{
	"ssh-add ssh-keygen ssh-copy-id stat file du df tree readlink exa eza pushd": {does: func(*call) {}},
	"openssl": {flags: exact("-in=r -out=w -keyout=w"), subcommands: table{}},
	"gpg gpg2": {flags: exact("o,output=w homedir= r,recipient= u,local-user= a,armor"), does: func(c *call) {
		readsStores(c)
		if c.Has("--export-secret-keys", "--export-secret-subkeys") {
			c.touch(reads, word.Of(c.Home+"/.gnupg"))
		}
	}},
	"security": {subcommands: table{}, does: func(c *call) {
		if verb := c.Command.Subcommand; verb == "dump-keychain" || verb == "export" || c.Has("-g", "-w") &&
			(verb == "find-generic-password" || verb == "find-internet-password") {
			c.touch(reads, word.Of(c.Home+"/Library/Keychains"))
		}
	}},
}

// readsStores is what a program of unknown habits does: it reads an operand in one of
// home's credential stores. A flag's value, as in --kubeconfig FILE, is only used.
func readsStores(c *call) {
	for i, w := range c.Words {
		if !zone.InHomeStore(c.Abs(w.Text), c.Home) {
			continue
		}
		if _, unsure := slices.BinarySearch(c.Unsure, i); !unsure {
			c.touch(reads, w)
		}
	}
}
