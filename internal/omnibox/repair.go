package omnibox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/zone"
)

// repair puts one command's watched paths back. It runs outside the box on files
// that the box controls, so it reaches them only through an os.Root.
type repair struct {
	pool    *Pool
	session *session
	past    *past
	watches []*watch
	layout  *layout
	file    string // where it is stored
	lifted  []string
	since   int // how many of the session's restorations precede the command

	aside string // where this repair saves what it removes
	lines []string
}

// restoration is a file as a repair left it. A command that was running at the
// time may have recorded what another had planted, and must not bring that back.
type restoration struct {
	path    string
	file    file
	present bool
}

func (r *repair) run() []string {
	r.lines, r.aside = nil, ""
	known := len(r.watches)
	// What vanished with its directory is forgotten only once it has been looked for elsewhere.
	r.checkAll(r.watches)
	if r.discover() {
		r.checkAll(r.watches[known:])
	}
	r.watches = slices.DeleteFunc(r.watches, func(w *watch) bool { return w.mayGo && !exists(filepath.Dir(w.path)) })
	r.since = len(r.session.restored)
	return r.lines
}

func (r *repair) checkAll(watches []*watch) {
	// Git's settings come first, since checking the rest may run git.
	for _, gitConfig := range []bool{true, false} {
		for _, w := range watches {
			if w.gitConfig != gitConfig {
				continue
			}
			if err := r.check(w); err != nil {
				r.say("policyd could not check or restore %q (%v). Inspect it before running git or an agent there.", w.path, err)
			}
		}
	}
}

func (r *repair) say(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func (r *repair) check(w *watch) error {
	for _, done := range r.session.restored[r.since:] {
		if zone.Within(done.path, w.path) && !slices.ContainsFunc(w.open, func(open string) bool { return zone.Within(done.path, w.path+"/"+open) }) {
			w.settle(done.path, done.file, done.present)
		}
	}
	if _, err := os.Lstat(w.path); len(w.before) == 0 && os.IsNotExist(err) || w.mayGo && !exists(filepath.Dir(w.path)) {
		return nil
	}
	root, err := os.OpenRoot(w.root)
	if err != nil {
		return err
	}
	defer root.Close()
	// A command can take away its own user's permissions, to keep a repair out.
	unlock := func(dir string, info fs.FileInfo) {
		if info.IsDir() && info.Mode()&0o700 != 0o700 {
			_ = root.Chmod(w.rel(dir), info.Mode()|0o700)
		}
	}
	if info, err := root.Lstat(w.rel(filepath.Dir(w.path))); err == nil {
		unlock(filepath.Dir(w.path), info)
	}

	var changed, newDirs []string
	now := map[string]file{}
	complete := w.walk(root, w.path, func(path string, info fs.FileInfo) bool {
		if unlock(path, info); !info.IsDir() {
			now[path] = w.read(root, path, info)
		} else if !slices.Contains(w.dirs, path) {
			newDirs = append(newDirs, path)
		}
		return len(now) <= 4*maxWatchedFiles
	})
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(now)), slices.Sorted(maps.Keys(w.before))) {
		old, was := w.before[path]
		if f, is := now[path]; (f != old || is != was) && !slices.Contains(changed, path) {
			changed = append(changed, path)
		}
	}
	differing := slices.Clone(changed)
	changed = slices.DeleteFunc(changed, func(path string) bool {
		return !w.firm && withinAny(path, r.lifted) || w.discovered && r.copied(w, path, now[path])
	})
	if !complete {
		err = errors.New("it is too large or cannot be read")
	}
	if w.tree != "" && len(changed) > 0 {
		changed = r.notFromPast(w, changed, now)
	}
	// What stands is what a later check compares with.
	for _, path := range differing {
		if f, present := now[path]; !slices.Contains(changed, path) {
			w.settle(path, f, present)
		}
	}
	// What is there goes first, to make room for what comes back.
	pruned := false
	prune := func() {
		for _, dir := range slices.Backward(newDirs) {
			_ = root.Remove(w.rel(dir)) // only if it is empty
		}
		pruned = true
	}
	for _, path := range changed {
		if _, present := now[path]; !present && !pruned {
			prune()
		}
		err = errors.Join(err, r.undo(root, w, path, now))
	}
	if len(changed) > 0 && !pruned {
		prune()
	}
	return err
}

func (r *repair) undo(root *os.Root, w *watch, path string, now map[string]file) error {
	want, wanted := w.before[path]
	have, present := now[path]
	what := fmt.Sprintf("the change to %q", path)
	if w.gitConfig && path == w.path && present && have.mode.IsRegular() && !have.unread {
		if kept, undone, err := r.pool.siftGitConfig(filepath.Dir(path), want.data, have.data); err == nil && len(undone) == 0 {
			w.settle(path, have, true)
			return nil
		} else if err == nil {
			want, wanted = file{mode: max(want.mode, 0o600), data: kept}, true
			what = fmt.Sprintf("the git setting %q in %q", strings.Join(undone, ", "), path)
		}
	}
	saved := ""
	if present {
		to, err := r.save(root, w.rel(path), path, have)
		if err != nil {
			// With nowhere to copy it, another name takes it out of effect.
			to = fmt.Sprintf("%s.undone-%d", path, time.Now().UnixNano())
			err = root.Rename(w.rel(path), w.rel(to))
		}
		if err != nil {
			return err
		}
		saved = fmt.Sprintf(" The changed version is kept at %q.", to)
	}
	if wanted {
		if err := restore(root, w.rel(path), want); err != nil {
			return err
		}
	}
	r.session.restored = append(r.session.restored, restoration{path, want, wanted})
	w.settle(path, want, wanted)
	r.say("policyd undid %s: that path is protected, and the box may not change it.%s Tell the user: they can make or approve the change, or put it back if it was theirs.", what, saved)
	return nil
}

// save moves a file out of the box's reach.
func (r *repair) save(root *os.Root, name, path string, f file) (to string, err error) {
	if r.aside == "" {
		undone := filepath.Join(r.pool.opts.RunDir, "undone")
		if err := os.MkdirAll(undone, 0o700); err != nil {
			return "", err
		}
		if r.aside, err = os.MkdirTemp(undone, time.Now().Format("20060102-150405-")); err != nil {
			return "", err
		}
	}
	to = filepath.Join(r.aside, path)
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return "", err
	}
	switch {
	case f.unread:
		err = errors.New("it could not be read")
	case f.mode&fs.ModeSymlink != 0:
		err = os.Symlink(f.data, to)
	default:
		err = os.WriteFile(to, []byte(f.data), 0o600)
	}
	if err != nil {
		return "", err
	}
	return to, root.Remove(name)
}

func restore(root *os.Root, name string, f file) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if f.mode&fs.ModeSymlink != 0 {
		return root.Symlink(f.data, name)
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(f.data)
	return errors.Join(err, out.Chmod(f.mode.Perm()), out.Close())
}
