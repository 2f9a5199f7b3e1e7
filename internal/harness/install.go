package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Installer works out how to put policyd into one harness, or take it out. It
// changes nothing itself, so that a plan can be shown before it is applied.
type Installer interface {
	// Name is the harness's name on the command line.
	Name() string
	// Found reports whether the harness is on this machine.
	Found() bool
	Install() (Plan, error)
	Uninstall() (Plan, error)
	// Check says why the hook would not guard this user's sessions: it is not
	// registered, not trusted or switched off, or the version is unsupported.
	// A managed installation counts, whatever Site.Managed says.
	Check() []Problem
}

// ErrNoManaged is wrapped by the installer of a harness that has no managed location.
var ErrNoManaged = errors.New("it has no administrator's settings")

// Problem is a fault in how a harness is set up.
type Problem struct {
	What string `json:"what"` // names the file, if there is one
	Fix  string `json:"fix"`  // a command or an edit
	// Warning marks what is worth knowing but leaves the hook in force.
	Warning bool `json:"warning"`
}

// Plan is what an install or uninstall would do. With no changes, it is done already.
type Plan struct {
	Harness string   `json:"harness"`
	Changes []Change `json:"changes"`
	// Warnings say what a person must still do or know.
	Warnings []string `json:"warnings"`
	// Consent, if set, names what the plan does that needs an explicit yes, even with no terminal.
	Consent string `json:"-"`
}

// Change makes Path a file with Content, or a symlink to Link, or removes it.
type Change struct {
	Path    string `json:"path"`
	Summary string `json:"summary"`

	Content []byte      `json:"-"`
	Mode    fs.FileMode `json:"-"`
	Link    string      `json:"-"`
	Remove  bool        `json:"-"`
	// Public opens any directory made for Path to all users, as a managed file needs.
	Public bool `json:"-"`
	// Shared marks a file that others write too. It must still hold Was, the
	// contents from which the change was worked out.
	Shared bool   `json:"-"`
	Was    []byte `json:"-"`
}

// Apply makes the changes in order, each one atomically.
func (p Plan) Apply() error {
	for _, c := range p.Changes {
		if !c.Shared {
			continue
		}
		now, err := os.ReadFile(c.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !bytes.Equal(now, c.Was) {
			return fmt.Errorf("%s changed meanwhile, so nothing was written; run the command again", c.Path)
		}
	}
	for _, c := range p.Changes {
		if err := c.apply(); err != nil {
			return fmt.Errorf("cannot change %s: %w", c.Path, err)
		}
	}
	return nil
}

func (c Change) apply() error {
	if c.Remove {
		return os.Remove(c.Path)
	}
	dir := filepath.Dir(c.Path)
	if err := makeDir(dir, c.Public); err != nil {
		return err
	}
	if c.Link != "" {
		return renameio.Symlink(c.Link, c.Path)
	}
	return renameio.WriteFile(c.Path, c.Content, c.Mode, renameio.WithTempDir(dir), renameio.IgnoreUmask())
}

func makeDir(dir string, public bool) error {
	if _, err := os.Stat(dir); !public || !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(dir, 0o700)
	}
	if err := makeDir(filepath.Dir(dir), public); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755) // whatever the administrator's umask
}
