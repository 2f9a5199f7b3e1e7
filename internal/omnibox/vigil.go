package omnibox

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

// A command's watches last for as long as any process of its session could
// change what they guard, and are on disk for that long, for the next daemon.

// keepUndone is how long the files that a repair removed are kept.
const keepUndone = 30 * 24 * time.Hour

// begin starts the watch over a command. It takes over from those that earlier
// commands left, whose record no background process can have slipped a file into.
func (s *session) begin(p *Pool, spec *spec) (*repair, error) {
	r := &repair{
		pool: p, session: s, past: s.state.Past, layout: spec.layout, lifted: spec.lifted, since: len(s.restored),
		file: filepath.Join(s.dir, "watch-"+rand.Text()),
	}
	var inherited []*watch
	for _, left := range s.left {
		inherited = append(inherited, left.watches...)
	}
	for _, w := range append(inherited, spec.watches...) {
		if !slices.ContainsFunc(r.watches, func(o *watch) bool { return o.path == w.path }) {
			r.watches = append(r.watches, w)
		}
	}
	if err := r.store(); err != nil {
		return nil, fmt.Errorf("cannot keep the box's state: %w; make %s writable and free some space", err, p.opts.RunDir)
	}
	s.release()
	return r, nil
}

// finish checks a command that has ended.
func (r *repair) finish() []string {
	s := r.session
	s.mu.Lock()
	defer s.mu.Unlock()
	// Asked first: if nothing runs now, nothing can act after the check.
	busy := s.busy()
	lines := append(s.untold, r.run()...)
	if s.untold = nil; busy {
		_ = r.store() // failing that, the earlier record stands
		s.left = append(s.left, r)
	} else {
		_ = os.Remove(r.file)
	}
	return lines
}

// recheck runs the watches that no running command of this daemon owns, and
// ends them if the session has no process left.
func (s *session) recheck(p *Pool) {
	if !s.adopted {
		s.adopted = true
		s.adopt(p)
	}
	if len(s.left) == 0 {
		return
	}
	busy := s.busy()
	for _, r := range s.left {
		lines := r.run()
		if s.untold = append(s.untold, lines...); len(lines) > 0 && busy {
			_ = r.store()
		}
	}
	if !busy {
		s.release()
	}
}

// patrol is a recheck between commands. Its repairs are recorded at once, as the daemon may not see another.
func (s *session) patrol(p *Pool) {
	told := len(s.untold)
	if s.recheck(p); len(s.untold) > told && p.opts.Undone != nil {
		p.opts.Undone(s.untold[told:])
	}
}

func (s *session) release() {
	for _, r := range s.left {
		_ = os.Remove(r.file)
	}
	s.left = nil
}

// close makes the last check of a session whose processes are gone, and clears it away.
func (s *session) close(p *Pool) {
	s.recheck(p)
	if len(s.untold) > 0 && p.opts.Undone != nil {
		p.opts.Undone(s.untold)
	}
	s.untold = nil
	s.clear()
}

// Accept tells the watches that a person approved these effects of a tool that
// has just run outside the box, so that they stand.
func (p *Pool) Accept(session string, effects []action.Effect) {
	s := p.session(p.dir(session))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range effects {
		w := &watch{path: e.Path, root: filepath.Dir(e.Path)}
		if e.Type == action.Write && zone.Resolve(e.Path) == e.Path && w.record() {
			if f, present := w.before[e.Path]; present {
				s.restored = append(s.restored, restoration{e.Path, f, true})
			}
		}
	}
}

// storedRepair is a repair on disk. Gob, unlike JSON, keeps any bytes in a string.
type storedRepair struct {
	Past    *past
	Layout  *layout
	Lifted  []string
	Watches []storedWatch
}

type storedWatch struct {
	Path, Root, Tree       string
	Open, Dirs             []string
	GitConfig, MayGo, Firm bool
	Files                  []storedFile
}

type storedFile struct {
	Path, Data string
	Mode       fs.FileMode
}

func (r *repair) store() error {
	stored := storedRepair{Past: r.past, Layout: r.layout, Lifted: r.lifted}
	for _, w := range r.watches {
		sw := storedWatch{w.path, w.root, w.tree, w.open, w.dirs, w.gitConfig, w.mayGo, w.firm, nil}
		for path, f := range w.before {
			sw.Files = append(sw.Files, storedFile{path, f.data, f.mode})
		}
		stored.Watches = append(stored.Watches, sw)
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(stored); err != nil {
		return err
	}
	draft := filepath.Join(r.session.dir, "draft")
	if err := os.WriteFile(draft, data.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, r.file)
}

// adopt takes up the watches of an earlier daemon, oldest first.
func (s *session) adopt(p *Pool) {
	names, _ := fs.Glob(os.DirFS(s.dir), "watch-*")
	for _, name := range names {
		r := &repair{pool: p, session: s, file: filepath.Join(s.dir, name)}
		stored := storedRepair{Past: &past{}, Layout: &layout{}}
		if err := gob.NewDecoder(bytes.NewReader(readPlain(r.file))).Decode(&stored); err != nil {
			s.untold = append(s.untold, fmt.Sprintf("policyd could not read its record of the protected files (%v). Inspect git's and the agents' settings in the workspace.", err))
			_ = os.Remove(r.file)
			continue
		}
		r.past, r.layout, r.lifted = stored.Past, stored.Layout, stored.Lifted
		for _, sw := range stored.Watches {
			w := &watch{
				path: sw.Path, root: sw.Root, tree: sw.Tree, open: sw.Open, dirs: sw.Dirs,
				gitConfig: sw.GitConfig, mayGo: sw.MayGo, firm: sw.Firm, before: map[string]file{},
			}
			for _, f := range sw.Files {
				w.before[f.Path] = file{mode: f.Mode, data: f.Data}
			}
			r.watches = append(r.watches, w)
		}
		s.left = append(s.left, r)
	}
	slices.SortFunc(s.left, func(a, b *repair) int { return a.layout.Began.Compare(b.layout.Began) })
}

// pruneUndone removes what repairs saved long ago.
func (p *Pool) pruneUndone() {
	undone := filepath.Join(p.opts.RunDir, "undone")
	entries, _ := os.ReadDir(undone)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > keepUndone {
			_ = os.RemoveAll(filepath.Join(undone, e.Name()))
		}
	}
}
