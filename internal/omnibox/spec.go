package omnibox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/zone"
)

// access is what a box may do with a path and all below it.
type access int

const (
	hidden access = iota
	read
	write
	// scratch is a writable directory of the session's own in the real one's place.
	scratch
)

// grant is one line of a specification.
type grant struct {
	Path   string `json:"path"` // without symlinks
	Access access `json:"access"`
	Why    string `json:"-"`
	// spared are the paths that a limit leaves alone.
	spared []string
}

func (g grant) covers(path string) bool {
	return zone.Within(path, g.Path) && !withinAny(path, g.spared)
}

// spec is what a box allows, in terms that any back end can carry out.
type spec struct {
	home string
	// defaults are read innermost first. Rules that allow, and approvals, replace them.
	defaults map[string]grant
	// limits cap everything below them, whatever the defaults say.
	limits []grant
	// shown are the paths inside policyd's home that are readable all the same.
	shown []string
	// lifted are the paths that a rule or a person has made writable by name.
	lifted []string
	// unwritten are the paths, as named, that must not be made or swapped.
	unwritten []string
	// pinned directories cannot be renamed or removed.
	pinned []string
	// links are the symlinks that lead to something granted, by where they are.
	links map[string]string
	// watches are checked after the command.
	watches []*watch
	// gitDirs are those of the work trees, their submodules and linked worktrees.
	gitDirs []string
	layout  *layout
}

func (s *spec) set(path string, a access, why string) {
	s.defaults[path] = grant{Path: path, Access: a, Why: why}
}

// at returns what holds for a path without symlinks.
func (s *spec) at(path string) grant {
	g, ok := s.defaults[path]
	for dir := path; !ok; g, ok = s.defaults[dir] {
		dir = filepath.Dir(dir)
	}
	for _, limit := range s.limits {
		if limit.Access < g.Access && limit.covers(path) {
			g = limit
		}
	}
	if withinAny(path, s.shown) {
		g.Access = read
	}
	g.Path = path
	return g
}

// grants lists every path at which access may change, parents first.
func (s *spec) grants() []grant {
	paths := slices.Concat(slices.Collect(maps.Keys(s.defaults)), s.shown, s.pinned)
	for _, limit := range s.limits {
		paths = append(append(paths, limit.Path), limit.spared...)
	}
	slices.Sort(paths)
	var grants []grant
	for _, path := range slices.Compact(paths) {
		grants = append(grants, s.at(path))
	}
	return grants
}

// follow resolves a path that is to be opened, and notes its symlinks so that
// they exist in the box. It refuses one that a box could have planted, which
// would otherwise open whatever it points to.
func (s *spec) follow(path string) (string, bool) {
	const maxLinks = 40
	done, rest := "/", path
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(done, name)
		target, err := os.Readlink(next)
		if err != nil {
			done = next
			continue
		}
		if links++; links > maxLinks || s.at(done).Access == write {
			return "", false
		}
		s.links[next] = target
		if rest = target + "/" + rest; filepath.IsAbs(target) {
			done = "/"
		}
	}
	return done, true
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return zone.Within(path, dir) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
