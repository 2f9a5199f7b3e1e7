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

	"github.com/policyd/policyd/internal/home"
)

// Trust says whether a person has vouched for a project's policy as it now stands.
type Trust string

// The states of a project. Other sources have none.
const (
	Untrusted Trust = "not trusted"
	Trusted   Trust = "trusted"
	Edited    Trust = "edited since it was trusted"
)

// pinFormat is the version of a pin's file. A pin of any other trusts nothing.
const pinFormat = 1

type pin struct {
	Format int    `json:"format"`
	Dir    string `json:"dir"`
	Digest string `json:"digest"`
}

func pinPath(h home.Dir, dir string) string {
	return filepath.Join(h.State(), "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(dir))))
}

// Pin trusts one revision of the project policy in dir.
func Pin(h home.Dir, dir string, r *Revision) error {
	path := pinPath(h, dir)
	data, err := json.Marshal(pin{pinFormat, dir, r.Digest})
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600)
}

// Unpin takes back any trust in dir.
func Unpin(h home.Dir, dir string) error {
	if err := os.Remove(pinPath(h, dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// withTrust returns a project's source with its Trust. The pin is read each time,
// so a revocation cannot be missed; only projects that have policy pay for that.
func (e *Engine) withTrust(s *Source) *Source {
	if s.Err == nil && s.Revision.ID == "" {
		return s
	}
	var p pin
	out := *s
	data, err := os.ReadFile(pinPath(e.opts.Home, s.Dir))
	switch {
	case err != nil || json.Unmarshal(data, &p) != nil || p.Format != pinFormat:
		out.Trust = Untrusted
	case s.Err != nil || s.Revision.Digest != p.Digest:
		out.Trust = Edited
	default:
		out.Trust = Trusted
	}
	return &out
}
