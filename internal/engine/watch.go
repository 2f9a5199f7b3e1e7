package engine

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/rs/zerolog"

	"github.com/policyd/policyd/internal/zone"
)

// settle is how long after a change a directory is read. An editor that saves by
// rename leaves no file for a moment, which must not be taken for an empty policy.
const settle = 100 * time.Millisecond

// watcher tells when the policy in a directory may have changed. A nil watcher watches nothing.
type watcher struct {
	notify  *fsnotify.Watcher
	changed func(dir string)

	mu      sync.Mutex
	targets map[string]*target // by policy directory
}

// target is what is watched for one policy directory.
type target struct {
	// paths are the directory and whatever its symlinks lead to. A change to one
	// of them, or to a directory above one, counts.
	paths []string
	// watched are the directories given to fsnotify.
	watched []string
	timer   *time.Timer
}

func newWatcher(changed func(string), log zerolog.Logger) *watcher {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn().Err(err).Msg("cannot watch policy; it will be read for every decision")
		return nil
	}
	w := &watcher{notify: notify, changed: changed, targets: map[string]*target{}}
	go w.run()
	return w
}

func (w *watcher) run() {
	for open := true; open; {
		var event fsnotify.Event
		lost := false
		select {
		case event, open = <-w.notify.Events:
		case _, open = <-w.notify.Errors: // events overflowed
			lost = true
		}
		w.mu.Lock()
		for dir, t := range w.targets {
			if open && (lost || t.concerns(event.Name)) {
				if t.timer != nil {
					t.timer.Stop()
				}
				t.timer = time.AfterFunc(settle, func() { w.changed(dir) })
			}
		}
		w.mu.Unlock()
	}
}

func (t *target) concerns(name string) bool {
	return slices.ContainsFunc(t.paths, func(path string) bool {
		return zone.Within(path, name) || filepath.Dir(name) == path && isPolicyFile(filepath.Base(name))
	})
}

func (w *watcher) watching(dir string) bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.targets[dir] != nil
}

// watch watches dir and its parent, or the nearest directory above that exists.
func (w *watcher) watch(dir string) {
	if w == nil {
		return
	}
	// fsnotify keeps one name for each directory, so every path given to it is resolved.
	resolved := zone.Resolve(dir)
	t := &target{paths: []string{resolved, filepath.Join(zone.Resolve(filepath.Dir(dir)), filepath.Base(dir))}}
	entries, _ := os.ReadDir(dir + "/")
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 && isPolicyFile(entry.Name()) {
			t.paths = append(t.paths, zone.Resolve(filepath.Join(dir, entry.Name())))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// Parents come first: a directory that appears meanwhile is then either seen or reported.
	complete := true
	for _, path := range t.paths {
		complete = w.addNearest(t, filepath.Dir(path)) && complete
	}
	complete = w.addNearest(t, resolved) && complete

	old := w.targets[dir]
	if w.targets[dir] = t; !complete {
		delete(w.targets, dir)
	}
	if old != nil {
		t.timer = old.timer
		w.release(old)
	}
}

func (w *watcher) addNearest(t *target, dir string) bool {
	for {
		err := w.notify.Add(dir)
		if err == nil {
			t.watched = append(t.watched, dir)
			return true
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) || dir == "/" {
			return false
		}
		dir = filepath.Dir(dir)
	}
}

// release drops the watches that only t needed.
func (w *watcher) release(t *target) {
	others := slices.Collect(maps.Values(w.targets))
	for _, dir := range t.watched {
		if !slices.ContainsFunc(others, func(o *target) bool { return slices.Contains(o.watched, dir) }) {
			_ = w.notify.Remove(dir) // a deleted directory has lost its watch already
		}
	}
}

func (w *watcher) forget(dir string) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.targets[dir]; t != nil {
		delete(w.targets, dir)
		w.release(t)
	}
}

func (w *watcher) close() {
	if w != nil {
		_ = w.notify.Close()
	}
}
