// Package seatbelt puts a box into the terms of macOS: a sandbox profile, and a
// gate for the proxy on a loopback that every process shares. It makes no call
// that is particular to macOS, so its tests run anywhere.
package seatbelt

import (
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

//go:embed base.sb
var base string

// Access is what a box may do with a path and all below it.
type Access int

// Each access includes those before it.
const (
	Hidden Access = iota
	Read
	Write
)

// Grant sets the access to a path. The innermost one holds.
type Grant struct {
	Path   string // absolute, without symlinks
	Access Access
	// Prefix makes it cover every path that starts with Path, such as "/Users/jo/.".
	Prefix bool
}

// Box is what a profile is to allow.
type Box struct {
	Grants []Grant
	// Pinned directories cannot be renamed or removed.
	Pinned []string
	// Sockets is the directory of policyd's own sockets.
	Sockets string
	// Ports are those of the loopback that can be connected to.
	Ports []int
}

// Profile is a program for sandbox-exec. No path of a Box is in its Text.
type Profile struct {
	Text   string
	Params []string // NAME=path
}

// maxText is where Seatbelt is reported to stop compiling profiles.
const maxText = 64 << 10

// tiocsti is the ioctl that types into a terminal, as macOS numbers it.
const tiocsti = 0x80017472

// operations are what each access adds to the one before.
var operations = []struct {
	access Access
	names  string
}{{Read, "file-read-data file-read-xattr"}, {Write, "file-write*"}}

// Generate writes the profile for a box. The last rule that matches wins, so
// every denial comes after every allow, and spares what is opened inside it.
func Generate(box Box) (Profile, error) {
	grants := slices.Clone(box.Grants)
	slices.SortStableFunc(grants, func(a, b Grant) int { return strings.Compare(a.Path, b.Path) })
	w := &writer{names: map[string]string{}}
	var allows, denies strings.Builder
	pinned := map[string]bool{}
	for _, dir := range box.Pinned {
		pinned[dir] = true
	}
	for _, op := range operations {
		// turns are the grants at which this operation goes from refused to allowed, or back.
		var turns []Grant
		for i, g := range grants {
			if g.Access >= op.access != (accessAt(grants[:i], g.Path) >= op.access) {
				turns = append(turns, g)
			}
		}
		for i, g := range turns {
			var spared string
			if g.Access >= op.access {
				if g.Path == "/" { // devices are opened one by one
					spared = ` (require-not (subpath "/dev"))`
				}
				fmt.Fprintf(&allows, "(allow %s (require-all %s%s))\n", op.names, w.filter(g), spared)
				continue
			}
			for _, inner := range turns[i+1:] {
				if inner.Access >= op.access && g.covers(inner.Path) {
					spared += "\n  (require-not " + w.filter(inner) + ")"
				}
			}
			fmt.Fprintf(&denies, "(deny %s (require-all %s%s))\n", op.names, w.filter(g), spared)
			// Renaming a directory would carry what is below it out from under the rule.
			for dir := path.Dir(g.Path + "x"); dir != "/" && dir != "."; dir = path.Dir(dir) {
				pinned[dir] = true
			}
		}
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(box.Ports))) {
		fmt.Fprintf(&allows, "(allow network-outbound (remote ip \"localhost:%d\"))\n", port)
	}
	for _, dir := range slices.Sorted(maps.Keys(pinned)) {
		if accessAt(grants, dir) == Write {
			fmt.Fprintf(&denies, "(deny file-write-unlink (literal %s))\n", w.param(dir))
		}
	}
	fmt.Fprintf(&denies, "(deny network-outbound (remote unix-socket (subpath %s)))\n", w.param(box.Sockets))
	fmt.Fprintf(&denies, "(deny file-ioctl (ioctl-command %d))\n", uint32(tiocsti))

	text := base + "\n" + allows.String() + "\n" + denies.String()
	if w.err == nil && len(text) > maxText {
		w.err = fmt.Errorf("the box would need rules for %d paths, more than Seatbelt takes; have read and write rules name directories instead of many files", len(w.params))
	}
	return Profile{text, w.params}, w.err
}

func (g Grant) covers(p string) bool {
	if g.Prefix {
		return strings.HasPrefix(p, g.Path)
	}
	return strings.HasPrefix(p+"/", strings.TrimSuffix(g.Path, "/")+"/")
}

// accessAt is what sorted grants say of a path.
func accessAt(grants []Grant, p string) Access {
	for _, g := range slices.Backward(grants) {
		if g.covers(p) {
			return g.Access
		}
	}
	return Hidden
}

// writer gives each path a parameter.
type writer struct {
	names  map[string]string
	params []string
	err    error
}

func (w *writer) filter(g Grant) string {
	if g.Prefix {
		return "(prefix " + w.param(g.Path) + ")"
	}
	return "(subpath " + w.param(g.Path) + ")"
}

func (w *writer) param(p string) string {
	if !path.IsAbs(p) || strings.Contains(p, "\x00") {
		w.err = fmt.Errorf("%q is not a path that a box can have a rule for", p)
	}
	if w.names[p] == "" {
		w.names[p] = fmt.Sprint("P", len(w.params))
		w.params = append(w.params, w.names[p]+"="+p)
	}
	return `(param "` + w.names[p] + `")`
}

// Command is the start of a command line that runs a program under the profile.
func (p Profile) Command() []string {
	argv := []string{"/usr/bin/sandbox-exec", "-p", p.Text}
	for _, param := range p.Params {
		argv = append(argv, "-D", param)
	}
	return append(argv, "--")
}
