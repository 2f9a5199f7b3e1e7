// Package zone says where a path is and what is special about it: it finds a
// session's workspace, resolves symlinks and patterns, and tags secrets and the
// files that would later run outside the box. It judges nothing. Policy reads
// its tags and the box reads its tables, so the two cannot disagree.
package zone

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// Map is the machine as one session sees it. Every path in it has its symlinks resolved.
type Map struct {
	Home string   // the user's home directory
	Temp []string // the temp directories, the user's own first
	Own  Own
	// Secrets are files that hold secrets besides those in the tables: credentials' sources.
	Secrets []string
	// Guarded, if set, lists the scripts that a harness's hooks and servers run outside the box, as
	// they name them. Finding them takes a dozen system calls, which an action that only reads is spared.
	Guarded func() []string
	// Moved are the guards, with absolute paths, of harness directories that a variable has moved.
	Moved     []Guard
	Workspace Workspace
}

// Own lists policyd's own paths, which no agent may change.
type Own struct {
	Home     string
	Managed  string
	Binaries []string
}

// Paths returns all of policyd's own paths.
func (o Own) Paths() []string {
	return slices.DeleteFunc(append([]string{o.Home, o.Managed}, o.Binaries...), func(p string) bool { return p == "" })
}

// TempDirs lists the temp directories of a user whose TMPDIR is tmpdir. A TMPDIR
// that is home or above it is ignored, since temp is writable without asking.
func TempDirs(tmpdir, home string) []string {
	var dirs []string
	for _, dir := range []string{tmpdir, "/tmp", "/var/tmp"} {
		if !filepath.IsAbs(dir) {
			continue
		}
		resolved := Resolve(dir)
		if unsafe := dir == tmpdir && Within(home, resolved); !unsafe && !slices.Contains(dirs, resolved) {
			dirs = append(dirs, resolved)
		}
	}
	return dirs
}

// Zone says in which zone a resolved path lies. The innermost one wins, so a
// home inside the temp directory is still home.
func (m *Map) Zone(path string) action.Zone {
	if m.Workspace.Holding(path) != "" {
		return action.ZoneWorkspace
	}
	zone, depth := action.ZoneSystem, 0
	if Within(path, m.Home) {
		zone, depth = action.ZoneHome, len(m.Home)
	}
	for _, temp := range m.Temp {
		if len(temp) > depth && Within(path, temp) {
			return action.ZoneTemp
		}
	}
	if Within(path, "/dev/shm") {
		return action.ZoneTemp
	}
	return zone
}

// Within reports whether path is dir or lies below it. Both must be clean.
func Within(path, dir string) bool {
	if dir == "" || len(path) < len(dir) {
		return false
	}
	head := path[:len(dir)]
	// macOS volumes ignore letter case unless formatted otherwise.
	same := head == dir || runtime.GOOS == "darwin" && strings.EqualFold(head, dir)
	return same && (len(path) == len(dir) || dir == "/" || path[len(dir)] == '/')
}

// below returns path relative to dir, for a path that is Within dir.
func below(path, dir string) string {
	return strings.TrimPrefix(path[len(dir):], "/")
}
