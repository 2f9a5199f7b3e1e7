package zone

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Tags lists what is special about a clean, absolute path. Names are compared
// without regard to case, as macOS would open them.
func (m *Map) Tags(p string) []string {
	var tags []string
	add := func(tag string, applies bool) {
		if applies && tag != "" {
			tags = append(tags, tag)
		}
	}
	own := m.Own.Paths()
	add(TagPolicyd, slices.ContainsFunc(own, func(o string) bool { return Within(p, o) }))
	add(TagHoldsPolicyd, slices.ContainsFunc(own, func(o string) bool { return o != p && Within(o, p) }))
	add(TagSystemRoot, slices.ContainsFunc(systemRoots, func(root string) bool { return strings.EqualFold(root, p) }))
	add(TagHomeRoot, m.isHomeRoot(p))
	add(TagWorkspaceRoot, Within(m.Workspace.Root, p))
	add(TagTempRoot, slices.Contains(m.Temp, p))
	add(TagDisk, isDisk(p))
	add(TagSecret, m.isSecret(p))
	add(TagHoldsSecrets, m.holdsSecrets(p))
	add(TagGitDir, m.isRepository(p))
	add(cmp.Or(m.guardTag(p), m.namedTag(p)), true)
	return tags
}

func (m *Map) isHomeRoot(p string) bool {
	if Within(m.Home, p) {
		return true
	}
	parent := path.Dir(p)
	return (parent == "/home" || parent == "/Users") && m.Workspace.Holding(p) == ""
}

func isDisk(p string) bool {
	if !Within(p, "/dev") {
		return false
	}
	name, _, _ := strings.Cut(below(p, "/dev"), "/")
	return matchesAny(disks, name)
}

func (m *Map) isSecret(p string) bool {
	if slices.Contains(m.Secrets, p) || m.isMovedLogin(p) || m.Own.Home != "" && Within(p, m.Own.Home+"/state") {
		return true
	}
	name := strings.ToLower(path.Base(p))
	secret := matchesAny(secretNames, name) && !m.isFixture(p) || matchesAny(SystemSecrets, p)
	return (secret || InHomeStore(p, m.Home)) && !matchesAny(publicNames, name)
}

func (m *Map) isFixture(p string) bool {
	tree := m.Workspace.Holding(p)
	return tree != "" && slices.ContainsFunc(strings.Split(below(p, tree), "/"), func(dir string) bool { return slices.Contains(fixtureDirs, dir) })
}

// InHomeStore reports whether an absolute path is, or is in, one of home's credential stores.
func InHomeStore(p, home string) bool {
	if p = path.Clean(p); !Within(p, home) {
		return false
	}
	rel := below(p, home)
	return slices.ContainsFunc(HomeSecrets, func(store string) bool { return withinFold(rel, store) })
}

func (m *Map) holdsSecrets(p string) bool {
	if Within(m.Home, p) {
		return true
	}
	if !Within(p, m.Home) {
		return false
	}
	rel := below(p, m.Home)
	return slices.ContainsFunc(HomeSecrets, func(store string) bool { return len(store) > len(rel) && withinFold(store, rel) })
}

// isRepository reports whether losing p loses the workspace's history.
func (m *Map) isRepository(p string) bool {
	if !strings.Contains(p, ".git") && !slices.ContainsFunc(m.Workspace.GitDirs, func(git string) bool { return Within(p, git) }) {
		return false
	}
	gits := slices.Clone(m.Workspace.GitDirs)
	for _, tree := range m.Workspace.Trees {
		gits = append(gits, tree+"/.git")
	}
	for _, git := range gits {
		if !Within(p, git) {
			continue
		}
		top, _, _ := strings.Cut(below(p, git), "/")
		if slices.Contains([]string{"", "objects", "refs", "logs", "packed-refs", "HEAD"}, top) && !strings.HasSuffix(p, ".lock") {
			return true
		}
	}
	return false
}

// guardTag returns the tag of the guard that covers p, if one does.
func (m *Map) guardTag(p string) string {
	for _, git := range m.Workspace.GitDirs {
		if Within(p, git) {
			return gitGuardTag(strings.Split(below(p, git), "/"))
		}
	}
	tree := m.Workspace.Holding(p)
	for _, g := range m.Moved {
		switch {
		case !Within(p, g.Path) || Within(tree, g.Path): // a harness may keep work trees in its directory
		case g.opens(below(p, g.Path)):
			return TagNotes
		default:
			return g.Tag
		}
	}
	if tree != "" {
		return projectGuardTag(strings.Split(below(p, tree), "/"))
	}
	if slices.ContainsFunc(systemGuards, func(dir string) bool { return Within(p, dir) }) {
		return TagSettings
	}
	if !Within(p, m.Home) {
		return ""
	}
	rel := below(p, m.Home)
	for _, g := range HomeGuards {
		if !withinFold(rel, g.Path) {
			continue
		}
		if g.opens(below(rel, g.Path)) {
			return TagNotes
		}
		return g.Tag
	}
	return projectGuardTag(strings.Split(rel, "/"))
}

func projectGuardTag(names []string) string {
	for i, name := range names {
		if !strings.HasPrefix(name, ".") {
			continue
		}
		if strings.EqualFold(name, ".git") {
			return gitGuardTag(names[i+1:])
		}
		for _, g := range ProjectGuards {
			if strings.EqualFold(name, g.Path) && !g.opens(strings.Join(names[i+1:], "/")) {
				return g.Tag
			}
		}
	}
	return ""
}

// gitGuardTag looks at the names of a path below a git directory.
func gitGuardTag(names []string) string {
	if len(names) == 0 {
		return ""
	}
	if names[0] != "modules" && names[0] != "worktrees" {
		names = names[:1]
	}
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(GitGuards, strings.ToLower(name)) }) {
		return TagGitHooks
	}
	return ""
}

// opens reports whether rel, a path relative to the guard, is excepted from it.
func (g Guard) opens(rel string) bool {
	names := strings.Split(rel, "/")
	return slices.ContainsFunc(g.Open, func(open string) bool {
		n := strings.Count(open, "/") + 1
		return len(names) >= n && matches(open, strings.Join(names[:n], "/"))
	})
}

func withinFold(rel, dir string) bool {
	return len(rel) >= len(dir) && strings.EqualFold(rel[:len(dir)], dir) && (len(rel) == len(dir) || rel[len(dir)] == '/')
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

// matches is path.Match, for which a malformed pattern matches nothing.
func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}
