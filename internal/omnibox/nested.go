package omnibox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/zone"
)

// layout is where a workspace's repositories and harness settings lay when a
// command began, so that those which it makes can be told from them.
type layout struct {
	Home      string
	Workspace zone.Workspace
	Cwd       string
	Began     time.Time
	Searched  []string // the directories that were looked into
	Whole     bool     // they were all there were
	Known     []string // settings, git directories, and pointers to those
}

// guardNested watches the repositories and settings below the top of each work
// tree. A mount there would keep their directories from being moved or removed.
func (s *spec) guardNested(p *Pool, z *zone.Map, cwd string) {
	l := &layout{Home: z.Home, Workspace: z.Workspace, Cwd: zone.Resolve(cwd), Began: time.Now()}
	found := p.survey(z.Workspace, l.Cwd)
	l.Searched, l.Whole, l.Known = found.searched, found.whole, slices.Concat(s.gitDirs, found.settings)
	for _, path := range found.settings {
		if !slices.Contains(z.Workspace.Trees, filepath.Dir(path)) {
			s.guard(found.settingsWatch(path), true)
		}
	}
	for _, tree := range found.repos {
		git := zone.GitDirOf(tree)
		if l.Known = append(l.Known, pointer(tree, git)); git == "" || slices.Contains(l.Known, git) {
			continue
		}
		l.Known = append(l.Known, git)
		for _, w := range gitWatches(git) {
			s.guard(w, true)
		}
	}
	s.layout = l
}

func pointer(tree, git string) string { return tree + "\x00" + git }

func gitWatches(git string) (watches []*watch) {
	for _, name := range zone.GitGuards {
		watches = append(watches, &watch{path: filepath.Join(git, name), gitConfig: strings.HasPrefix(name, "config"), mayGo: true})
	}
	return watches
}

// discover adds a watch, with nothing in it, for each repository and harness
// setting that was not there before the command. It reports whether it added any.
func (r *repair) discover() (added bool) {
	l := r.layout
	ws := l.Workspace.Refreshed(l.Home)
	for _, tree := range l.Workspace.Trees { // a session may have adopted some
		if !slices.Contains(ws.Trees, tree) {
			ws.Trees = append(ws.Trees, tree)
		}
	}
	found := r.pool.survey(ws, l.Cwd)
	for _, tree := range found.unlisted {
		if line := fmt.Sprintf("policyd could not list the submodules of %q. Inspect them before running git there.", tree); !slices.Contains(r.lines, line) {
			r.lines = append(r.lines, line)
		}
	}
	add := func(w *watch, dir string) {
		// What lay beyond the first search may be the user's own.
		isNew := l.Whole || slices.Contains(l.Searched, dir) || slices.Contains(found.linked, dir) || changedSince(w.path, l.Began)
		watched := slices.ContainsFunc(r.watches, func(o *watch) bool { return o.path == w.path })
		if w.root = outermost(w.path, ws); isNew && !watched && w.root != "" {
			w.before, w.discovered = map[string]file{}, true
			r.watches, added = append(r.watches, w), true
		}
	}
	for _, tree := range found.repos {
		git := zone.GitDirOf(tree)
		if git == "" || slices.Contains(l.Known, git) || slices.Contains(l.Known, pointer(tree, git)) {
			continue
		}
		if outermost(git, ws) == "" {
			add(&watch{path: tree + "/.git", mayGo: true}, tree) // its settings are out of a repair's reach
			continue
		}
		for _, w := range gitWatches(git) {
			if filepath.Base(w.path) != "commondir" || !slices.Contains(l.Known, zone.CommonDirOf(git)) {
				add(w, tree)
			}
		}
	}
	for _, path := range found.settings {
		if !slices.Contains(l.Known, path) {
			add(found.settingsWatch(path), filepath.Dir(path))
		}
	}
	return added
}

// outermost returns the highest of the workspace's directories above path, or "".
func outermost(path string, ws zone.Workspace) (top string) {
	for _, dir := range slices.Concat(ws.Trees, ws.GitDirs) {
		if zone.Within(path, dir) && (top == "" || len(dir) < len(top)) && zone.Resolve(dir) == dir {
			top = dir
		}
	}
	return top
}

// copied reports whether a file of a discovered watch is one that the workspace
// already had under the same name, as after mv, cp -r or git worktree add.
func (r *repair) copied(w *watch, path string, f file) bool {
	return !f.unread && f.mode&os.ModeSymlink == 0 && slices.ContainsFunc(r.watches, func(o *watch) bool {
		old, ok := o.before[o.path+path[len(w.path):]]
		return ok && o != w && filepath.Base(o.path) == filepath.Base(w.path) && old.data == f.data && old.mode.Type() == f.mode.Type()
	})
}
