package zone

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// maxLinks is the kernel's bound on symlinks followed in one lookup.
const maxLinks = 40

// Place turns effects as written into effects as they would happen: patterns
// expanded, symlinks resolved, zones and tags filled in, duplicates dropped.
func (m *Map) Place(effects []action.Effect) []action.Effect {
	var placed []action.Effect
	seen := map[effectKey]bool{}
	for _, e := range effects {
		for _, one := range m.expand(e) {
			one, ok := m.place(one)
			if key := keyOf(one); ok && !seen[key] {
				seen[key] = true
				placed = append(placed, one)
			}
		}
	}
	return placed
}

type effectKey struct {
	text, op, link string
	filtered       bool
}

func keyOf(e action.Effect) effectKey { return effectKey{e.String(), e.Op, e.Link, e.Filtered} }

// place reports false for an effect on something that is not a file, such as /dev/null.
func (m *Map) place(e action.Effect) (action.Effect, bool) {
	if e.Type == action.Net || e.Type == action.Push {
		return e, true
	}
	if e.IfExists {
		if _, err := os.Lstat(e.Path); err != nil || e.Unknown {
			return e, false
		}
	}
	named := path.Clean(e.Path)
	if e.Type != action.Delete && e.Op != action.OpMode && e.Op != action.OpOwner && matchesAny(streams, named) {
		return e, false
	}
	// These links lead somewhere else for the daemon than for the command.
	if !path.IsAbs(e.Path) || Within(named, "/proc/self/cwd") || Within(named, "/proc/thread-self/cwd") {
		e.Path, e.Unknown, e.Zone = "", true, action.ZoneUnknown
		return e, true
	}

	dir, name := path.Split(e.Path)
	if e.NoFollow && !e.Contents && !e.Unknown && name != "" && name != "." && name != ".." {
		e.Path = path.Join(Resolve(dir), name)
	} else {
		e.Path = Resolve(e.Path)
	}
	if e.Type == action.Read {
		reading := *m
		reading.Guarded, m = nil, &reading
	}
	e.Zone, e.Tags = m.Zone(e.Path), append(slices.Clip(e.Tags), m.Tags(e.Path)...)
	if named != e.Path {
		e.Link = named
		e.Tags = m.withLinkTags(e.Tags, named)
	}
	if e.Unknown {
		e.Zone = action.ZoneUnknown
	}
	return e, true
}

// withLinkTags adds the tags that a file keeps when it is reached by way of a
// special name: a .env that links into a vault is still a secret.
func (m *Map) withLinkTags(tags []string, link string) []string {
	for _, tag := range m.Tags(link) {
		byName := tag == TagSecret || tag == TagSettings || tag == TagStartup || tag == TagGitHooks || tag == TagDisk || tag == TagPolicyd
		if byName && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// Resolve follows the symlinks of an absolute path as the kernel would, dangling
// ones too, and keeps the names that do not exist yet.
func Resolve(p string) string {
	done, rest, links := "/", p, 0
	// missing counts the trailing names of done that cannot exist, and so need no lookup.
	missing := 0
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			done, missing = path.Dir(done), max(missing-1, 0)
			continue
		}
		if len(done) > maxPath {
			return path.Join(done, name, rest)
		}
		next := strings.TrimSuffix(done, "/") + "/" + name
		if missing > 0 {
			done, missing = next, missing+1
			continue
		}
		target, err := os.Readlink(next)
		if os.IsNotExist(err) {
			missing = 1
		}
		if err != nil || links == maxLinks {
			done = next
			continue
		}
		links++
		if rest = target + "/" + rest; path.IsAbs(target) {
			done = "/"
		}
	}
	return done
}

// maxPath is PATH_MAX: no system call follows a longer path.
const maxPath = 4096
