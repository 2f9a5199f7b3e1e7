// Package home knows where policyd keeps its files. It is light enough for policyd-hook.
package home

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

// Dir is policyd's home, as an absolute path.
type Dir string

// Find returns the home that a --home flag names, else POLICYD_HOME's, else ~/.policyd.
func Find(flag string) (Dir, error) {
	dir := flag
	if dir == "" {
		dir = os.Getenv("POLICYD_HOME")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("HOME is not set, so policyd has no home; set it, or pass --home")
		}
		dir = filepath.Join(user, ".policyd")
	}
	dir, err := filepath.Abs(dir)
	return Dir(dir), err
}

// OfAccount returns the user's home and policyd's as the account database has
// them, so that no variable can move a managed hook to another daemon.
func OfAccount() (user string, dir Dir, err error) {
	uid := strconv.Itoa(os.Getuid())
	if user = accountHome(uid); !filepath.IsAbs(user) {
		return "", "", errors.New("user " + uid + " has no account with a home directory, which a managed hook needs; the administrator must add one")
	}
	return user, Dir(filepath.Join(user, ".policyd")), nil
}

// Managed is the administrator's directory. No variable or flag moves it.
func Managed() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/policyd"
	}
	return "/etc/policyd"
}

// Run holds the sockets, the lock and the sessions' boxes.
func (d Dir) Run() string { return string(d) + "/run" }

// Socket is the gRPC socket.
func (d Dir) Socket() string { return d.Run() + "/policyd.sock" }

// HookSocket is the socket of package wire.
func (d Dir) HookSocket() string { return d.Run() + "/hook.sock" }

// Lock is held by the running daemon.
func (d Dir) Lock() string { return d.Run() + "/daemon.lock" }

// StartLock is held by the one client that is starting the daemon.
func (d Dir) StartLock() string { return d.Run() + "/start.lock" }

// State holds what must last and no box may see.
func (d Dir) State() string { return string(d) + "/state" }

// Store is the decision log.
func (d Dir) Store() string { return d.State() + "/policyd.db" }

// Log is the daemon's own log.
func (d Dir) Log() string { return d.State() + "/daemon.log" }

// Missed holds a note of each call that was refused because no daemon answered.
func (d Dir) Missed() string { return d.State() + "/missed" }

// Make creates the private directories, and closes them if they were open to others.
func (d Dir) Make() error {
	for _, dir := range []string{d.Run(), d.State()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}
