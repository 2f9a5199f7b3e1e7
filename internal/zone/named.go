package zone

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// namingKeys are the git settings whose value is a path that git runs or obeys,
// and whether a relative one starts at the work tree and not at the settings file.
var namingKeys = map[string]bool{"core.hookspath": true, "core.fsmonitor": true, "include.path": false}

// namedByGit lists what the repository's and the user's git settings name in the work trees.
func (w Workspace) namedByGit(home string) (paths []string) {
	for _, git := range w.GitDirs {
		for _, file := range []string{git + "/config", home + "/.gitconfig", home + "/.config/git/config"} {
			for key, values := range readConfigFile(file) {
				if strings.HasPrefix(key, "includeif.") {
					key = "include.path"
				}
				fromTree, names := namingKeys[key]
				if !names {
					continue
				}
				bases := []string{filepath.Dir(file)}
				if fromTree {
					bases = w.Trees
				}
				for _, value := range values {
					if key == "core.fsmonitor" && !strings.Contains(value, "/") {
						continue // a boolean, or a program on PATH
					}
					if rest, ok := strings.CutPrefix(value, "~/"); ok {
						value = filepath.Join(home, rest)
					}
					for _, base := range bases {
						if filepath.IsAbs(value) {
							base = "/"
						}
						paths = append(paths, filepath.Join(base, value))
					}
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Named returns the guards, with absolute paths, for the entries of the work
// trees that git's or a harness's settings name and that no table covers.
func (m *Map) Named() (guards []Guard) {
	var scripts []string
	if m.Guarded != nil {
		scripts = m.Guarded()
	}
	for tag, paths := range [][]string{m.Workspace.GitNames, scripts} {
		for _, p := range paths {
			if top := m.Workspace.Holding(p); top != "" && top != p && m.guardTag(p) == "" {
				guards = append(guards, Guard{Path: p, Tag: []string{TagGitHooks, TagSettings}[tag]})
			}
		}
	}
	return guards
}

func (m *Map) namedTag(p string) string {
	for _, g := range m.Named() {
		if Within(p, g.Path) || Within(p, Resolve(g.Path)) {
			return g.Tag
		}
	}
	return ""
}

// GitDirOf returns the git directory that git would use in tree, whoever put it there, or "".
func GitDirOf(tree string) string {
	if git := readPointer(tree+"/.git", "gitdir:"); git != "" {
		return git
	}
	if info, err := os.Stat(tree + "/.git"); err == nil && info.IsDir() {
		return Resolve(tree + "/.git")
	}
	return ""
}

// CommonDirOf returns the repository whose settings and hooks a git directory borrows, or "".
func CommonDirOf(git string) string { return readPointer(git+"/commondir", "") }
