package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
)

// Source is one directory of policy, as last loaded. It does not change.
type Source struct {
	Layer action.Layer
	Dir   string
	// Project is set for a project's .policyd, which may only tighten until it is trusted.
	Project bool
	// Trust is set for a project that has policy.
	Trust Trust
	// Revision is the one in force: the last that compiled, or nil if none has.
	Revision *Revision
	// Err says why the directory's present contents are not in force.
	Err *config.Error
}

// savedFormat is the version of a saved revision's file.
const savedFormat = 1

// saved is the last good revision of a directory, kept for the next start.
type saved struct {
	Format int    `json:"format"`
	Dir    string `json:"dir"`
	Files  Files  `json:"files"`
}

// load returns the source as its directory now has it, or s itself if nothing changed.
func (e *Engine) load(s *Source) *Source {
	next := *s
	files, err := ReadFiles(s.Dir)
	revision := s.Revision
	if err == nil && (revision == nil || short(files.Digest()) != revision.ID) {
		if revision, err = Compile(files, e.opts.UserHome); err == nil {
			e.save(s.Dir, files)
		}
	}
	if next.Err = nil; err == nil {
		next.Revision = revision
	} else if !errors.As(err, &next.Err) {
		next.Err = &config.Error{File: s.Dir, Message: err.Error()}
	}
	// Having had no files is no good revision: a first policy with a typo must not allow everything.
	if err != nil && (next.Revision == nil || next.Revision.ID == "") {
		next.Revision = e.restore(s.Dir)
	}
	if next.Revision == s.Revision && fmt.Sprint(next.Err) == fmt.Sprint(s.Err) {
		return s
	}
	return &next
}

func (e *Engine) savedPath(dir string) string {
	return filepath.Join(e.opts.Home.State(), "policy", fmt.Sprintf("%x.json", sha256.Sum256([]byte(dir))))
}

// save keeps a good revision. If it cannot, it removes the older one, so that a
// later start denies and does not go back to rules that were since tightened.
func (e *Engine) save(dir string, files Files) {
	if e.opts.ReadOnly {
		return
	}
	path := e.savedPath(dir)
	data, err := json.Marshal(saved{savedFormat, dir, files})
	if old, _ := os.ReadFile(path); string(old) == string(data) {
		return
	}
	if err == nil && len(files) > 0 {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			if err = renameio.WriteFile(path, data, 0o600); err == nil {
				return
			}
		}
	}
	if removeErr := os.Remove(path); err != nil || removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
		e.opts.Log.Error().Err(errors.Join(err, removeErr)).Str("dir", dir).Msg("cannot keep the last good policy")
	}
}

func (e *Engine) restore(dir string) *Revision {
	var s saved
	data, err := os.ReadFile(e.savedPath(dir))
	if err != nil || json.Unmarshal(data, &s) != nil || s.Format != savedFormat {
		return nil
	}
	revision, err := Compile(s.Files, e.opts.UserHome)
	if err != nil {
		return nil
	}
	return revision
}
