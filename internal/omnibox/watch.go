package omnibox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// What one watch may hold in memory. A larger guarded directory is read-only instead.
const (
	maxWatchedFiles = 256
	maxWatchedBytes = 4 << 20
)

// watch is a guarded path that the box can change, as it stood before the command.
type watch struct {
	path      string
	root      string   // a directory above path that stays what it is
	tree      string   // the work tree whose commits may supply its contents, if any
	open      []string // entries of path that are not guarded
	gitConfig bool     // only some changes are harmful
	mayGo     bool     // it may vanish with its directory
	firm      bool     // no approval lifts it
	// discovered is set for one that was first seen after the command.
	discovered bool

	before map[string]file // by absolute path
	dirs   []string        // those that existed
}

// file is anything but a directory.
type file struct {
	mode fs.FileMode
	data string // contents, or a symlink's target
	// unread is set for a file that is too large or could not be opened.
	unread bool
}

func (w *watch) record() bool {
	w.before = map[string]file{}
	if !exists(w.path) {
		return true
	}
	root, err := os.OpenRoot(w.root)
	if err != nil {
		return false
	}
	defer root.Close()
	size := 0
	return w.walk(root, w.path, func(path string, info fs.FileInfo) bool {
		if info.IsDir() {
			w.dirs = append(w.dirs, path)
			return true
		}
		f := w.read(root, path, info)
		w.before[path] = f
		size += len(f.data)
		return !f.unread && len(w.before) <= maxWatchedFiles && size <= maxWatchedBytes
	})
}

// settle records how one file now stands.
func (w *watch) settle(path string, f file, present bool) {
	if delete(w.before, path); present {
		w.before[path] = f
	}
}

// walk visits path and what is guarded below it, parents first, until visit
// returns false or a directory cannot be read.
func (w *watch) walk(root *os.Root, path string, visit func(string, fs.FileInfo) bool) bool {
	info, err := root.Lstat(w.rel(path))
	if err != nil {
		return os.IsNotExist(err)
	}
	if !visit(path, info) {
		return false
	}
	if !info.IsDir() {
		return true
	}
	dir, err := root.OpenFile(w.rel(path), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	names, err := dir.Readdirnames(0)
	_ = dir.Close()
	for _, name := range names {
		// Git never runs the sample hooks that git init writes.
		skip := path == w.path && (slices.Contains(w.open, name) || filepath.Base(path) == "hooks" && strings.HasSuffix(name, ".sample"))
		if !skip && !w.walk(root, filepath.Join(path, name), visit) {
			return false
		}
	}
	return err == nil
}

func (w *watch) read(root *os.Root, path string, info fs.FileInfo) file {
	f := file{mode: info.Mode()}
	var err error
	switch {
	case f.mode&fs.ModeSymlink != 0:
		f.data, err = root.Readlink(w.rel(path))
	case f.mode.IsRegular():
		var in *os.File
		// It may have become a FIFO since, which would block a plain open.
		if in, err = root.OpenFile(w.rel(path), os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			var data []byte
			data, err = io.ReadAll(io.LimitReader(in, min(info.Size(), maxWatchedBytes)))
			f.data = string(data)
			_ = in.Close()
		}
	}
	f.unread = err != nil || info.Size() > maxWatchedBytes
	return f
}

func (w *watch) rel(path string) string {
	rel, _ := filepath.Rel(w.root, path)
	return rel
}
