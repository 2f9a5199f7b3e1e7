package omnibox

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/policyd/policyd/internal/zone"
)

// maxTips keeps the commits that stand for the past within a command line.
const maxTips = 10000

// past is the repository as the session found it. Guarded content that git
// brings back from there is the user's own, and stands.
type past struct {
	Tips   []string `json:"tips"`   // what its refs pointed to
	Guards []string `json:"guards"` // the guarded entries that it tracked
	Files  []string `json:"files"`  // the tracked files in those
}

var objectID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// readPast reads git's files, since running git would cost each session its time.
func readPast(z *zone.Map) *past {
	p, ws := &past{}, z.Workspace
	gitDirs := slices.Clone(ws.GitDirs)
	for i := 0; i < len(gitDirs); i++ {
		git := gitDirs[i]
		gitDirs = append(gitDirs, innerGitDirs(git+"/modules")...)
		files := []string{git + "/HEAD"}
		_ = filepath.WalkDir(git+"/refs", func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				files = append(files, path)
			}
			return nil
		})
		for _, name := range append(files, git+"/packed-refs") {
			for line := range strings.Lines(string(readPlain(name))) {
				if id, _, _ := strings.Cut(strings.TrimSpace(line), " "); len(p.Tips) < maxTips && objectID.MatchString(id) {
					p.Tips = append(p.Tips, id)
				}
			}
		}
	}
	for _, tree := range ws.Trees {
		p.readIndex(tree, z.Named())
	}
	return p
}

// readIndex looks for guarded files' names in a tree's index. Version 4
// abbreviates names; a guard that is missed there is read-only.
func (p *past) readIndex(tree string, named []zone.Guard) {
	var index []byte
	for _, g := range slices.Concat(zone.ProjectGuards, named) {
		w := &watch{path: g.Path, root: tree, open: g.Open}
		if !filepath.IsAbs(w.path) {
			w.path = filepath.Join(tree, g.Path)
		}
		if !zone.Within(w.path, tree) || !w.record() || len(w.before) == 0 {
			continue
		}
		if index == nil {
			index = readPlain(zone.GitDirOf(tree) + "/index")
		}
		for path := range w.before {
			// An entry's name follows the low byte of its length.
			if name := w.rel(path); bytes.Contains(index, append([]byte{byte(len(name))}, name+"\x00"...)) {
				p.Files = append(p.Files, path)
				p.track(w.path)
			}
		}
	}
}

func (p *past) track(guard string) {
	if !slices.Contains(p.Guards, guard) {
		p.Guards = append(p.Guards, guard)
	}
}

// readPlain reads what may have been replaced with a FIFO or a device, which is empty.
func readPlain(name string) []byte {
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data := make([]byte, min(info.Size(), 256<<20))
	n, _ := io.ReadFull(f, data)
	return data[:n]
}

// notFromPast drops from changed the files that are now as they were in the
// newest commits, older than the session, from which HEAD descends.
func (r *repair) notFromPast(w *watch, changed []string, now map[string]file) []string {
	tree, guard := w.tree, w.path[len(w.tree)+1:]
	if len(r.past.Tips) == 0 {
		return changed
	}
	// A submodule has only some of the commits.
	tips, err := r.pool.git(tree, strings.Join(r.past.Tips, "\n")+"\n", "rev-list", "--no-walk", "--ignore-missing", "--stdin")
	if err != nil {
		return changed
	}
	bases, err := r.pool.git(tree, "", append([]string{"merge-base", "--all", "HEAD"}, strings.Fields(tips)...)...)
	if err != nil {
		return changed
	}
	for _, base := range strings.Fields(bases) {
		if len(changed) == 0 {
			break
		}
		listing, err := r.pool.git(tree, "", "--literal-pathspecs", "ls-tree", "-r", "-z", base, "--", guard)
		if err != nil {
			continue
		}
		changed = slices.DeleteFunc(changed, func(path string) bool {
			entry := "\t" + path[len(tree)+1:] + "\x00"
			f, present := now[path]
			if !present {
				return !strings.Contains(listing, entry) && (w.mayGo || slices.Contains(r.past.Files, path))
			}
			if f.unread || !strings.Contains(listing, f.treeEntry(len(base))+entry) {
				return false
			}
			r.past.Files = append(r.past.Files, path)
			r.past.track(filepath.Join(tree, guard))
			return true
		})
	}
	return changed
}

// treeEntry is how git ls-tree would list the file, for object names of idLength.
func (f file) treeEntry(idLength int) string {
	mode := "100644"
	if f.mode&fs.ModeSymlink != 0 {
		mode = "120000"
	} else if f.mode&0o100 != 0 {
		mode = "100755"
	}
	blob := fmt.Appendf(nil, "blob %d\x00%s", len(f.data), f.data)
	if idLength == 2*sha256.Size {
		return fmt.Sprintf("%s blob %x", mode, sha256.Sum256(blob))
	}
	return fmt.Sprintf("%s blob %x", mode, sha1.Sum(blob))
}
