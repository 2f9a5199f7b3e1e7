package omnibox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/zone"
)

// mount is a grant as bwrap carries it out, or a symlink inside a hidden directory.
type mount struct {
	Path   string `json:"path"`
	Access access `json:"access"`
	Link   string `json:"link,omitempty"`
	Dir    bool   `json:"dir,omitempty"`
	// Shut marks a hidden directory that gives an error in place of looking empty.
	Shut bool `json:"shut,omitempty"`
	// Inode and Born tell when the host has replaced the file, which drops or
	// outdates a mount. File systems reuse inode numbers at once.
	Inode uint64 `json:"inode,omitempty"`
	Born  int64  `json:"born,omitempty"`
}

// mountTable holds mounts by path.
type mountTable map[string]mount

// above returns the mount that holds path's directory.
func (t mountTable) above(path string) mount {
	for path != "/" {
		path = filepath.Dir(path)
		if m, ok := t[path]; ok {
			return m
		}
	}
	return mount{Path: "/", Access: -1}
}

func (t mountTable) sorted() []mount {
	return slices.SortedFunc(maps.Values(t), func(a, b mount) int { return strings.Compare(a.Path, b.Path) })
}

// add mounts what is at path, unless that is nothing or a symlink.
func (t mountTable) add(path string, a access) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	if err != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return
	}
	m := mount{Path: path, Access: a, Dir: st.Mode&unix.S_IFMT == unix.S_IFDIR, Inode: st.Ino}
	if st.Mask&unix.STATX_BTIME == 0 && !m.Dir {
		st.Btime = st.Ctime
	}
	m.Born = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	t[path] = m
}

// mounts lists the fewest mounts that carry out the specification, parents first.
func (s *spec) mounts() []mount {
	grants := s.grants()
	// A read-only home is an empty directory with what may be seen mounted into
	// it. Masks would miss a dot file that the host adds or saves by rename.
	emptyHome := s.at(s.home).Access == read && s.home != "/"
	if emptyHome {
		entries, _ := os.ReadDir(s.home)
		for _, e := range entries {
			path := filepath.Join(s.home, e.Name())
			if g := s.at(path); e.Type()&os.ModeSymlink == 0 {
				grants = append(grants, g)
			} else if g.Access != hidden {
				s.links[path], _ = os.Readlink(path)
			}
		}
		slices.SortFunc(grants, func(a, b grant) int { return strings.Compare(a.Path, b.Path) })
	}

	t := mountTable{}
	for _, g := range grants {
		if emptyHome && g.Path == s.home {
			g.Access = hidden
		}
		above := t.above(g.Path)
		switch {
		case zone.Within(g.Path, "/proc"), zone.Within(g.Path, "/dev") && !strings.HasPrefix(g.Path, "/dev/shm/"):
		case g.Access == scratch && above.Access == hidden:
			t[g.Path] = mount{Path: g.Path, Access: scratch, Dir: true}
		case g.Access == scratch && above.Access != scratch:
			t.add(g.Path, hidden) // a mount point would have to be made in the real home
		case g.Access == hidden && above.Access == scratch:
		case g.Access != above.Access, g.Access == write && slices.Contains(s.pinned, g.Path):
			t.add(g.Path, g.Access)
		}
	}
	for path, target := range s.links {
		if a := t.above(path).Access; a == hidden {
			t[path] = mount{Path: path, Link: target}
		}
	}
	// Renaming a directory would carry the mounts below it away from their paths.
	// A mount point cannot be renamed.
	all := t.sorted()
	for _, m := range all {
		if above := t.above(m.Path); above.Access == write {
			// Git takes an empty directory for deleted files, and "commit -a" would record that.
			if m.Access == hidden && m.Dir && m.Path != s.home {
				m.Shut = !slices.ContainsFunc(all, func(o mount) bool { return o.Path != m.Path && zone.Within(o.Path, m.Path) })
				t[m.Path] = m
			}
			for dir := filepath.Dir(m.Path); dir != above.Path; dir = filepath.Dir(dir) {
				t.add(dir, write)
			}
		}
	}
	return t.sorted()
}

// outdated returns the mounts to make over the holder's view for it to become
// want: usually none, and all of them if the first is "/".
func outdated(view, want []mount) []mount {
	have, wanted := mountTable{}, mountTable{}
	for _, m := range view {
		have[m.Path] = m
	}
	for _, m := range want {
		wanted[m.Path] = m
	}
	// Mounting a directory afresh covers everything that was mounted below it.
	var redo []string
	for _, m := range view {
		if _, ok := wanted[m.Path]; ok {
			continue
		}
		if have.above(m.Path).Access == write && exists(m.Path) {
			return want // a mount point, even a covered one, cannot be removed or replaced
		}
		redo = append(redo, wanted.above(m.Path).Path)
	}
	for _, m := range want {
		if above := wanted.above(m.Path); m != have[m.Path] && above.Access == hidden {
			redo = append(redo, above.Path) // it is read-only, so nothing can be added to it
		} else if m != have[m.Path] {
			redo = append(redo, m.Path)
		}
	}
	return slices.DeleteFunc(slices.Clone(want), func(m mount) bool { return !withinAny(m.Path, redo) })
}

// mountArgs are bwrap's options for making mounts below under, of the host's files below from.
func (s *session) mountArgs(from, under string, mounts []mount) []string {
	var args, seal []string
	for _, m := range mounts {
		to := filepath.Join(under, m.Path)
		switch {
		case m.Link != "":
			args = append(args, "--symlink", m.Link, to)
		case m.Access == scratch:
			args = append(args, "--bind", from+s.scratchDir(m), to)
		case m.Access == write:
			args = append(args, "--bind", from+m.Path, to)
		case m.Access == read:
			args = append(args, "--ro-bind", from+m.Path, to)
		case m.Dir:
			if m.Shut {
				args = append(args, "--perms", "0000")
			}
			// Left writable, it would take files and lose them.
			args, seal = append(args, "--tmpfs", to), append(seal, "--remount-ro", to)
		default:
			args = append(args, "--ro-bind", "/dev/null", to)
		}
	}
	return append(args, seal...)
}

func (s *session) scratchDir(m mount) string {
	return filepath.Join(s.dir, "scratch", filepath.Base(m.Path))
}

func (s *session) makeScratches(mounts []mount) error {
	for _, m := range mounts {
		if m.Access == scratch {
			if err := os.MkdirAll(s.scratchDir(m), 0o700); err != nil {
				return err
			}
		}
	}
	return nil
}
