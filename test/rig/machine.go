package rig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// User is the name of the account that runs the product.
const User = "dev"

// account is the developer's own ids, or an ordinary user's when root runs the tests.
func account() (uid, gid int) {
	if os.Getuid() == 0 {
		return 1000, 1000
	}
	return os.Getuid(), os.Getgid()
}

// Machine is one user's computer with policyd on its PATH and nothing set up.
// Its methods take paths that are absolute, start with "~/", or are relative to
// the workspace, and they fail the test on error.
type Machine struct {
	Home      string
	Workspace string // a git repository with one commit
	// Env is the whole environment of the processes that the machine starts.
	Env map[string]string

	t        testing.TB
	uid, gid int
	launcher []string // the words that lead every command
}

type layout struct {
	parent, name     string
	root, systemWide bool
}

// An Option changes how New lays out a machine.
type Option func(*layout)

// AsRoot runs the machine's processes as root.
func AsRoot(l *layout) { l.root = true }

// AsSelf runs them as the test's own user, for a test that talks to the daemon's sockets itself.
func AsSelf(l *layout) { l.root = os.Getuid() == 0 }

// SystemWide leaves the programs outside home, where a package would put them.
// Otherwise they are in ~/.local/bin, where "make install" and the agents' own installers do.
func SystemWide(l *layout) { l.systemWide = true }

// HomeInTemp puts the home under /tmp, as CI jobs do. It implies SystemWide.
func HomeInTemp(l *layout) { l.parent, l.systemWide = "/tmp", true }

// HomeNamed gives the home directory a name.
func HomeNamed(name string) Option { return func(l *layout) { l.name = name } }

// New makes a machine. Its daemon is stopped when the test ends.
func New(t testing.TB, options ...Option) *Machine {
	t.Helper()
	if stage == "" {
		t.Fatal("rig.New needs a TestMain that calls rig.Main")
	}
	l := layout{parent: filepath.Join(stage, "home"), name: User}
	for _, option := range options {
		option(&l)
	}
	m := &Machine{t: t}
	m.uid, m.gid = account()
	if l.root && os.Getuid() == 0 {
		m.uid, m.gid = 0, 0
	} else if l.root {
		m.becomeRoot()
	}

	dir, err := os.MkdirTemp(l.parent, "")
	m.must(err)
	m.must(os.Chmod(dir, 0o755))
	m.Home = filepath.Join(dir, l.name)
	m.Workspace = filepath.Join(m.Home, "project")
	m.Mkdir(m.Workspace)
	bin := filepath.Join(stage, "bin")
	if !l.systemWide {
		bin = m.installUnderHome(bin)
	}
	m.Env = map[string]string{
		"HOME": m.Home, "USER": User, "SHELL": "/bin/bash", "LANG": "C.UTF-8",
		"PATH": bin + ":/usr/local/bin:/usr/bin:/bin",
	}
	if l.root {
		m.Env["USER"] = "root"
	}

	m.Write("~/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n")
	m.Write("README.md", "# project\n")
	m.Run("sh", "-c", "git init -q && git add . && git commit -qm Start").OK()
	t.Cleanup(m.shutDown)
	return m
}

// installUnderHome lays out the programs as Claude Code's installer does: each
// in ~/.local/share, with a link in ~/.local/bin. policyd's own are plain files there.
func (m *Machine) installUnderHome(from string) string {
	bin := m.Path("~/.local/bin")
	m.Mkdir(bin)
	programs, err := os.ReadDir(from)
	m.must(err)
	for _, program := range programs {
		name := program.Name()
		path := filepath.Join(bin, name)
		if !strings.HasPrefix(name, "policyd") {
			file := m.Path("~/.local/share/" + name + "/versions/pinned")
			m.Mkdir(filepath.Dir(file))
			m.must(os.Symlink(file, path))
			path = file
		}
		m.must(place(filepath.Join(from, name), path))
	}
	return bin
}

func (m *Machine) shutDown() {
	m.Policyd("stop")
	if !m.t.Failed() {
		return
	}
	logs, _ := filepath.Glob(m.Path("~/.policyd/*/*.log")) // The pattern is well-formed.
	for _, path := range logs {
		if text, err := os.ReadFile(path); err == nil {
			m.t.Logf("%s:\n%s", path, clip(string(text)))
		}
	}
}

func (m *Machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// Path makes a path absolute.
func (m *Machine) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(m.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.Workspace, path)
}

// Mkdir makes a directory and its parents, owned by the machine's user.
func (m *Machine) Mkdir(path string) {
	m.t.Helper()
	if path = m.Path(path); !m.Exists(path) {
		m.Mkdir(filepath.Dir(path))
		m.must(os.Mkdir(path, 0o755))
		m.must(os.Chown(path, m.uid, m.gid))
	}
}

// Write saves a file by rename, as many editors do, and returns its absolute
// path. A text that starts with "#!" is made executable.
func (m *Machine) Write(path, text string) string {
	m.t.Helper()
	path = m.Path(path)
	m.Mkdir(filepath.Dir(path))
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	// A fork by a parallel test would inherit the open file and make it "text busy".
	syscall.ForkLock.RLock()
	err := os.WriteFile(path+"~", []byte(text), mode)
	syscall.ForkLock.RUnlock()
	m.must(err)
	m.must(os.Chown(path+"~", m.uid, m.gid))
	m.must(os.Rename(path+"~", path))
	return path
}

// Read returns a file's text.
func (m *Machine) Read(path string) string {
	m.t.Helper()
	text, err := os.ReadFile(m.Path(path))
	m.must(err)
	return string(text)
}

// Exists reports whether there is anything at a path.
func (m *Machine) Exists(path string) bool {
	m.t.Helper()
	_, err := os.Lstat(m.Path(path))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	m.must(err)
	return true
}

// WantFiles fails the test unless every path exists.
func (m *Machine) WantFiles(paths ...string) {
	m.t.Helper()
	for _, path := range paths {
		if !m.Exists(path) {
			m.t.Errorf("%s is missing: what should have made it did not run", path)
		}
	}
}

// WantNoFiles fails the test if any path exists.
func (m *Machine) WantNoFiles(paths ...string) {
	m.t.Helper()
	for _, path := range paths {
		if m.Exists(path) {
			m.t.Errorf("%s exists: what should have been stopped ran", path)
		}
	}
}

// Await polls until a condition holds, and fails the test after half a minute.
func (m *Machine) Await(what string, holds func() bool) {
	m.t.Helper()
	for end := time.Now().Add(30 * time.Second); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(end) {
			m.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
