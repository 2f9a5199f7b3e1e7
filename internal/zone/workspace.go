package zone

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Workspace is where a session may work without asking. It is found by reading
// git's files: running git would run whatever the repository configures.
type Workspace struct {
	// Root is the work tree in which the session began, or else that directory.
	// It is empty for a session begun in home or above it.
	Root string `json:"root"`
	// Trees are Root and the repository's other work trees.
	Trees []string `json:"trees,omitempty"`
	// GitDirs holds the repository's common git directory, which holds each
	// linked worktree's own. It is empty outside a repository.
	GitDirs []string `json:"git_dirs,omitempty"`
	// Remotes are the URLs of the repository's remotes when the session began.
	Remotes []Remote `json:"remotes,omitempty"`
	// GitNames are the paths that git's settings name to run or obey, such as core.hooksPath.
	GitNames []string `json:"-"`
}

// FindWorkspace returns the workspace of a session that begins in dir.
func FindWorkspace(dir, home string) Workspace {
	dir = Resolve(dir)
	if !canBeWorkspace(dir, home) {
		return Workspace{}
	}
	for top := dir; canBeWorkspace(top, home); top = filepath.Dir(top) {
		if git := commonGitDir(top); git != "" {
			w := Workspace{Root: top, GitDirs: []string{git}, Remotes: readRemotes(git, home)}
			return w.Refreshed(home)
		}
	}
	return Workspace{Root: dir, Trees: []string{dir}}
}

func canBeWorkspace(dir, home string) bool { return dir != "/" && !Within(home, dir) }

// Refreshed returns w with the work trees that the repository has now. A session
// begun in a plain directory also gains the repository that it made there.
func (w Workspace) Refreshed(home string) Workspace {
	if w.Root == "" {
		return w
	}
	w.Trees = []string{w.Root}
	if own := w.Root + "/.git"; len(w.GitDirs) == 0 && isGitDir(own) && Resolve(own) == own {
		w.GitDirs = []string{own}
	}
	for _, git := range w.GitDirs {
		candidates := []string{filepath.Dir(git)}
		linked, _ := os.ReadDir(git + "/worktrees")
		for _, entry := range linked {
			admin := filepath.Join(git, "worktrees", entry.Name())
			candidates = append(candidates, filepath.Dir(readPointer(admin+"/gitdir", "")))
		}
		// A box can write the git directory, so a tree counts only if it points back.
		for _, tree := range candidates {
			if filepath.IsAbs(tree) && !slices.Contains(w.Trees, tree) && canBeWorkspace(tree, home) && commonGitDir(tree) == git {
				w.Trees = append(w.Trees, tree)
			}
		}
	}
	w.GitNames = w.namedByGit(home)
	return w
}

// Holding returns the innermost work tree or git directory that holds path, or "".
func (w Workspace) Holding(path string) string {
	best := ""
	for _, dirs := range [][]string{w.Trees, w.GitDirs} {
		for _, dir := range dirs {
			if len(dir) > len(best) && Within(path, dir) {
				best = dir
			}
		}
	}
	return best
}

// commonGitDir returns the repository of the work tree whose top is tree, or "".
func commonGitDir(tree string) string {
	git := tree + "/.git"
	if isGitDir(git) {
		// A link is a pointer like any other, and may have been planted.
		if target := Resolve(git); target == git || ownsTree(target, tree) {
			return target
		}
		return ""
	}
	if git = readPointer(git, "gitdir:"); git == "" {
		return ""
	}
	if common := readPointer(git+"/commondir", ""); common != "" {
		// A planted .git file must not bring another repository into the workspace.
		if readPointer(git+"/gitdir", "") != tree+"/.git" || !Within(git, common) {
			return ""
		}
		git = common
	} else if !ownsTree(git, tree) {
		return ""
	}
	if !isGitDir(git) {
		return ""
	}
	return git
}

// ownsTree reports whether git, which a .git file in tree names, is meant for
// that tree: a submodule's says so, and a separate one belongs to no other
// and is not bare.
func ownsTree(git, tree string) bool {
	settings := readConfig(git)
	if declared := settings["core.worktree"]; len(declared) > 0 {
		return resolveFrom(git, declared[0]) == tree
	}
	return filepath.Base(git) != ".git" && !slices.Contains(settings["core.bare"], "true")
}

func isGitDir(dir string) bool {
	head, err := os.Stat(dir + "/HEAD")
	if err != nil || head.IsDir() {
		return false
	}
	objects, err := os.Stat(dir + "/objects")
	return err == nil && objects.IsDir()
}

// readPointer reads a file in which git keeps one path, after prefix.
func readPointer(file, prefix string) string {
	target, ok := strings.CutPrefix(readSmall(file), prefix)
	if target = strings.TrimSpace(target); !ok || target == "" {
		return ""
	}
	return resolveFrom(filepath.Dir(file), target)
}

func resolveFrom(dir, p string) string {
	if !filepath.IsAbs(p) {
		p = dir + "/" + p
	}
	return Resolve(p)
}

// readSmall reads a file that an agent could have replaced with a FIFO or a
// huge one. What cannot be read is empty.
func readSmall(file string) string {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
	return string(data)
}
