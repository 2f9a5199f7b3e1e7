package omnibox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/zone"
)

const (
	// A survey costs a command two lstat calls for each directory, whatever the workspace's size.
	maxSurveyedDirs    = 128
	maxSurveyedEntries = 256
	maxRemembered      = 8192
	// clockTick is how far a file's times may lag the clock.
	clockTick = 20 * time.Millisecond
)

// unsurveyed directories hold other people's packages, in which nobody starts an agent.
var unsurveyed = []string{".git", "node_modules", ".venv", "venv", "__pycache__"}

// findings are the repositories and harness settings of a workspace.
type findings struct {
	searched []string
	whole    bool
	repos    []string // the directories that have a .git
	linked   []string // those of them that git enters from a work tree, at any depth
	unlisted []string // the repositories whose index git could not read
	settings []string
}

// survey looks into the directories nearest the top of each work tree, those
// from there to cwd, and every submodule.
func (p *Pool) survey(ws zone.Workspace, cwd string) *findings {
	f := &findings{whole: true}
	queue := slices.Clone(ws.Trees)
	for i := 0; i < len(queue); i++ {
		links, ok := p.gitlinks(queue[i])
		if !ok {
			f.unlisted = append(f.unlisted, queue[i])
		}
		for _, link := range links {
			if dir := filepath.Join(queue[i], link); !slices.Contains(queue, dir) && exists(dir+"/.git") && outermost(dir, ws) != "" && zone.Resolve(dir) == dir {
				queue, f.linked = append(queue, dir), append(f.linked, dir)
			}
		}
	}
	for dir := cwd; ws.Holding(dir) != "" && dir != "/"; dir = filepath.Dir(dir) {
		if !slices.Contains(queue, dir) && !slices.ContainsFunc(unsurveyed, func(name string) bool { return strings.Contains(dir+"/", "/"+name+"/") }) {
			queue = append(queue, dir)
		}
	}
	given := len(queue)
	for i := 0; i < len(queue); i++ {
		dir := queue[i]
		l := p.listings.get(dir, func() (listing, bool) { return list(dir), true })
		f.whole = f.whole && !l.partial
		for _, name := range l.special {
			if name == ".git" {
				f.repos = append(f.repos, dir)
			} else {
				f.settings = append(f.settings, dir+"/"+name)
			}
		}
		for _, name := range l.dirs {
			if len(queue) >= given+maxSurveyedDirs {
				f.whole = false
				break
			}
			if sub := dir + "/" + name; !slices.Contains(queue[:given], sub) {
				queue = append(queue, sub)
			}
		}
	}
	f.searched = queue
	return f
}

// settingsWatch makes the watch for one of f.settings.
func (f *findings) settingsWatch(path string) *watch {
	w := &watch{path: path, mayGo: true}
	for _, g := range zone.ProjectGuards {
		if g.Path == filepath.Base(path) {
			w.open = g.Open
		}
	}
	for _, tree := range f.repos {
		if len(tree) > len(w.tree) && zone.Within(path, tree) {
			w.tree = tree
		}
	}
	return w
}

// listing is what a survey needs of one directory.
type listing struct {
	dirs, special []string
	partial       bool
}

func list(dir string) (l listing) {
	special := []string{".git"}
	for _, g := range zone.ProjectGuards {
		if g.Tag == zone.TagSettings {
			special = append(special, g.Path)
		}
	}
	var entries []os.DirEntry
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err == nil {
		entries, _ = f.ReadDir(maxSurveyedEntries)
		_ = f.Close()
	} else if !os.IsPermission(err) {
		return l
	}
	l.partial = err != nil || len(entries) == maxSurveyedEntries
	for _, e := range entries {
		if e.IsDir() && !slices.Contains(unsurveyed, e.Name()) && !slices.Contains(special, e.Name()) {
			l.dirs = append(l.dirs, e.Name())
		}
	}
	slices.Sort(l.dirs)
	l.special = slices.DeleteFunc(special, func(name string) bool {
		listed := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
		return !listed && !l.partial || !exists(dir+"/"+name)
	})
	return l
}

// gitlinks lists the directories in which `git status` in tree would run git
// again. Only git reads every form of index as git does.
func (p *Pool) gitlinks(tree string) ([]string, bool) {
	git := zone.GitDirOf(tree)
	if git == "" || !exists(git+"/index") {
		return nil, true
	}
	ok := true
	return p.links.get(zone.Resolve(git+"/index"), func() (links []string, _ bool) {
		out, err := p.git(tree, "", "--git-dir", git, "--work-tree", tree, "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z")
		for entry := range strings.SplitSeq(out, "\x00") {
			if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "16") {
				links = append(links, name)
			}
		}
		ok = err == nil
		return links, ok
	}), ok
}

// memo remembers what was worked out from a file until the file changes. It goes
// by the status time, which unlike the modification time cannot be set.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]remembered[T]
}

type remembered[T any] struct {
	inode   uint64
	changed unix.Timespec
	value   T
}

func (m *memo[T]) get(path string, work func() (T, bool)) (value T) {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return value
	}
	m.mu.Lock()
	e, ok := m.entries[path]
	m.mu.Unlock()
	if ok && e.inode == st.Ino && e.changed == st.Ctim {
		return e.value
	}
	// A second change within the same tick would leave the time as it is.
	settled := time.Since(time.Unix(st.Ctim.Unix())) > clockTick
	if value, ok = work(); !ok || !settled {
		return value
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) >= maxRemembered {
		m.entries = map[string]remembered[T]{}
	}
	m.entries[path] = remembered[T]{st.Ino, st.Ctim, value}
	return value
}

func changedSince(path string, t time.Time) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && time.Unix(st.Ctim.Unix()).After(t.Add(-clockTick))
}
