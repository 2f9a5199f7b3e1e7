// Package scratch gives a program, such as the demo or the benchmark, a
// throwaway home in which to run policyd without touching the real one.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Home is a home directory with a git workspace.
type Home struct {
	Dir, Workspace string
	Env            []string // the whole environment of its commands
	bin            string
}

// New makes a home for the policyd in the directory bin. It lies in the user's
// cache directory, because temp is writable in a box and a home is not.
func New(bin string) (*Home, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(bin, "policyd")); err != nil {
		return nil, fmt.Errorf("%w; run \"make build\"", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(cache, "policyd-scratch-")
	if err != nil {
		return nil, err
	}
	h := &Home{Dir: dir, Workspace: filepath.Join(dir, "project"), bin: bin}
	h.Env = []string{"HOME=" + dir, "PATH=" + bin + ":" + os.Getenv("PATH"), "SHELL=/bin/bash"}
	git := exec.Command("git", "init", "-q", h.Workspace)
	git.Env = h.Env
	if out, err := git.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("git init: %w\n%s", err, out), os.RemoveAll(dir))
	}
	return h, nil
}

// Command prepares one of policyd's programs, or one named by its absolute path, to run in the workspace.
func (h *Home) Command(program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(h.bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = h.Workspace, h.Env
	return cmd
}

// Policyd runs the policyd command and returns its standard output.
func (h *Home) Policyd(args ...string) (string, error) {
	out, err := h.Command("policyd", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("policyd %q: %w\n%s", args, err, exit.Stderr)
	}
	return string(out), err
}

// Write saves a file at a path relative to the home. Every file is executable, so any can be a script.
func (h *Home) Write(path, text string) error {
	path = filepath.Join(h.Dir, path)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700))
}

// Close stops the daemon and removes the home.
func (h *Home) Close() error {
	_, err := h.Policyd("stop")
	return errors.Join(err, os.RemoveAll(h.Dir))
}
