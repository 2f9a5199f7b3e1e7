package omnibox

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
)

// state is what a restarted daemon needs to know about a running session.
type state struct {
	Session []byte  `json:"session"` // need not be UTF-8
	Past    *past   `json:"past"`
	View    []mount `json:"view"` // what the holder has mounted
}

func (s *session) save() error {
	data, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, "state.json"), data, 0o600)
}

func (s *session) load() error {
	if s.state != nil {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(s.dir, "state.json"))
	if err != nil {
		return err
	}
	loaded := &state{Past: &past{}}
	if err := json.Unmarshal(data, loaded); err != nil {
		return err
	}
	s.state = loaded
	return nil
}

// clear removes what an ended session left.
func (s *session) clear() {
	s.state = nil
	// Go's module cache, which may be in the session's scratch space, is read-only.
	_ = filepath.WalkDir(s.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(s.dir)
}
