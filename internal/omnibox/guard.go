package omnibox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/policyd/policyd/internal/zone"
)

// guardAll protects whatever would later run outside the box: by making it
// read-only where that is possible and harmless, and else by watching it.
func (s *spec) guardAll(z *zone.Map, past *past) {
	for _, g := range zone.HomeGuards {
		s.guard(&watch{path: filepath.Join(z.Home, g.Path)}, false)
	}
	for _, g := range z.Moved {
		if !slices.Contains(z.Workspace.Trees, g.Path) {
			s.guard(&watch{path: g.Path}, false)
		}
	}
	gitDirs := slices.Clone(z.Workspace.GitDirs)
	for _, tree := range z.Workspace.Trees {
		for _, g := range zone.ProjectGuards {
			w := &watch{path: filepath.Join(tree, g.Path), tree: tree, open: g.Open}
			// Git must be able to replace a tracked file, or a checkout leaves it stale.
			s.guard(w, slices.Contains(past.Guards, w.path))
		}
		if info, err := os.Lstat(tree + "/.git"); err == nil && !info.IsDir() {
			s.guard(&watch{path: tree + "/.git"}, false)
		} else if !slices.Contains(gitDirs, tree+"/.git") {
			gitDirs = append(gitDirs, tree+"/.git") // the command may run git init
		}
	}
	for _, g := range z.Named() {
		s.guard(&watch{path: g.Path, tree: z.Workspace.Holding(g.Path)}, slices.Contains(past.Guards, g.Path))
	}
	for i := 0; i < len(gitDirs); i++ {
		for _, name := range zone.GitGuards {
			// Git saves its settings by renaming a new file over the old.
			config := name == "config" || name == "config.worktree"
			s.guard(&watch{path: filepath.Join(gitDirs[i], name), gitConfig: config}, config)
		}
		gitDirs = append(gitDirs, innerGitDirs(gitDirs[i]+"/modules")...)
		// A mount in a linked worktree's directory would stop git from removing it.
		for _, linked := range innerGitDirs(gitDirs[i] + "/worktrees") {
			s.guard(&watch{path: linked + "/config.worktree", gitConfig: true, mayGo: true}, true)
			s.guard(&watch{path: linked + "/commondir", mayGo: true}, true)
			s.gitDirs = append(s.gitDirs, linked)
		}
	}
	s.gitDirs = append(s.gitDirs, gitDirs...)
	for _, path := range s.unwritten {
		s.watchLinks(path)
		if target := zone.Resolve(path); !exists(target) {
			s.watch(&watch{path: target, firm: true})
		}
	}
}

// innerGitDirs finds the repositories below dir, whose names may have slashes.
func innerGitDirs(dir string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if sub := filepath.Join(dir, e.Name()); e.IsDir() && exists(sub+"/HEAD") {
			found = append(found, sub)
		} else if e.IsDir() {
			found = append(found, innerGitDirs(sub)...)
		}
	}
	return found
}

func (s *spec) guard(w *watch, replaceable bool) {
	if slices.Contains(s.lifted, w.path) {
		return
	}
	if target := zone.Resolve(w.path); target != w.path {
		s.watchLinks(w.path)
		w.path, w.tree = target, ""
	}
	if !exists(w.path) {
		s.watch(w)
		return
	}
	if s.at(w.path).Access != write || slices.Contains(s.lifted, w.path) || replaceable && s.watch(w) {
		return
	}
	s.set(w.path, read, "it would run outside the box")
	for _, open := range w.open {
		if dir := filepath.Join(w.path, open); exists(dir) {
			s.set(dir, write, "the workspace")
		}
	}
}

// watchLinks watches the symlinks on the way to path.
func (s *spec) watchLinks(path string) {
	for ; path != "/"; path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err == nil {
			s.watch(&watch{path: filepath.Join(zone.Resolve(filepath.Dir(path)), filepath.Base(path))})
		}
	}
}

// watch records how a path stands, if the box can change it. It reports false
// for one that is too large to record.
func (s *spec) watch(w *watch) bool {
	w.root = filepath.Dir(w.path)
	for !exists(w.root) {
		w.root = filepath.Dir(w.root)
	}
	if s.at(w.root).Access != write || slices.ContainsFunc(s.watches, func(o *watch) bool { return o.path == w.path }) {
		return true
	}
	// Repairs start from a directory that the box cannot swap for a symlink.
	for w.root != "/" && !slices.Contains(s.pinned, w.root) && s.at(filepath.Dir(w.root)).Access == write {
		w.root = filepath.Dir(w.root)
	}
	if !w.record() {
		return false
	}
	s.watches = append(s.watches, w)
	return true
}
