// Package engine holds the layers of policy, keeps them loaded, and decides
// actions by their precedence.
package engine

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/hardline"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/ruleset"
)

// maxProjects bounds the projects kept loaded and watched.
const maxProjects = 256

// Options say where an engine finds policy.
type Options struct {
	Home     home.Dir
	Managed  string
	UserHome string
	// ReadOnly engines write nothing and watch nothing: they serve one dry run.
	ReadOnly bool
	// Loaded, if set, is told of each change to a source, failed loads included.
	Loaded func(*Source)
	Log    zerolog.Logger
}

// Engine is safe for concurrent use.
type Engine struct {
	opts    Options
	watcher *watcher

	// loading is held while a directory is read and compiled, and mu only to
	// touch the map, so that no decision waits for a reload.
	loading sync.Mutex
	mu      sync.RWMutex
	sources map[string]*Source // by directory
}

var (
	defaultRules = sync.OnceValues(func() (*ruleset.Set, error) { return ruleset.Builtin("defaults") })
	yamlRules    = sync.OnceValues(func() (*ruleset.Set, error) { return ruleset.Builtin("rules") })
)

// New returns an engine with the managed and user layers loaded. A layer that
// does not load is no error here: it denies, and says why.
func New(opts Options) *Engine {
	e := &Engine{opts: opts, sources: map[string]*Source{}}
	// These compile in the background; Decide waits for them and reports any error.
	go func() { _, _ = defaultRules() }()
	go func() { _, _ = hardline.Rules() }()
	if !opts.ReadOnly {
		e.watcher = newWatcher(e.reload, opts.Log)
	}
	e.Policy("")
	return e
}

// Close stops watching.
func (e *Engine) Close() { e.watcher.close() }

// Policy returns the policy in force in a workspace, or outside any if root is "".
func (e *Engine) Policy(root string) Policy {
	p := Policy{
		Managed: e.source(Source{Layer: action.LayerManaged, Dir: e.opts.Managed}),
		User:    e.source(Source{Layer: action.LayerUser, Dir: string(e.opts.Home)}),
		Project: &Source{Layer: action.LayerUser, Project: true, Revision: &Revision{Config: noConfig}},
	}
	if dir := filepath.Join(root, ".policyd"); root != "" && dir != p.User.Dir {
		p.Project = e.withTrust(e.source(Source{Layer: action.LayerUser, Dir: dir, Project: true}))
	}
	return p
}

// Sources lists what is loaded: managed, user, then the projects that have policy.
func (e *Engine) Sources() []*Source {
	e.mu.RLock()
	all := slices.Collect(maps.Values(e.sources))
	e.mu.RUnlock()
	all = slices.DeleteFunc(all, func(s *Source) bool { return !s.Project || s.Err == nil && s.Revision.ID == "" })
	slices.SortFunc(all, func(a, b *Source) int { return cmp.Compare(a.Dir, b.Dir) })
	for i, s := range all {
		all[i] = e.withTrust(s)
	}
	p := e.Policy("")
	return append([]*Source{p.Managed, p.User}, all...)
}

func (e *Engine) lookup(dir string) *Source {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.sources[dir]
}

// source returns a directory's source, loading it the first time. One that
// cannot be watched is read again each time, since stale policy fails open.
func (e *Engine) source(blank Source) *Source {
	if s := e.lookup(blank.Dir); s != nil && (e.opts.ReadOnly || e.watcher.watching(blank.Dir)) {
		return s
	}
	e.loading.Lock()
	defer e.loading.Unlock()
	return e.refresh(cmp.Or(e.lookup(blank.Dir), &blank))
}

func (e *Engine) reload(dir string) {
	e.loading.Lock()
	defer e.loading.Unlock()
	if s := e.lookup(dir); s != nil {
		e.refresh(s)
	}
}

func (e *Engine) refresh(old *Source) *Source {
	// Watch first, so that no change falls between the reading and the watching.
	e.watcher.watch(old.Dir)
	s := e.load(old)

	e.mu.Lock()
	if e.sources[s.Dir] == nil && len(e.sources) >= maxProjects {
		for dir, other := range e.sources {
			if other.Project {
				delete(e.sources, dir)
				e.watcher.forget(dir)
				break
			}
		}
	}
	e.sources[s.Dir] = s
	e.mu.Unlock()

	if worthTelling := s.Err != nil || s.Revision.ID != "" || old.Revision != nil; s != old && worthTelling && e.opts.Loaded != nil {
		e.opts.Loaded(s)
	}
	return s
}
