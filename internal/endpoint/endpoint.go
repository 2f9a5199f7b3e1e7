// Package endpoint opens unix sockets at paths of any length. It works with
// plain files and leaves package net to its callers, which keeps it out of
// policyd-hook: wrap a result with net.FileConn or net.FileListener.
package endpoint

import (
	"os"
	"syscall"
)

// maxPath is the longest socket path that both Linux (107) and macOS (103) take.
const maxPath = 103

// Dial connects to the socket at path. The file supports deadlines.
func Dial(path string) (*os.File, error) {
	fd, err := connect(path)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func connect(path string) (int, error) {
	return open("connect to", path, func(fd int, addr *syscall.SockaddrUnix) error { return syscall.Connect(fd, addr) })
}

// Listen makes a socket at path, replacing whatever is there, and listens on it.
// The directory's mode is what keeps other users out.
func Listen(path string) (*os.File, error) {
	if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	fd, err := open("listen on", path, func(fd int, addr *syscall.SockaddrUnix) error {
		if err := syscall.Bind(fd, addr); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
		return syscall.Listen(fd, 4096)
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func open(op, path string, attach func(int, *syscall.SockaddrUnix) error) (int, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return -1, &os.PathError{Op: op, Path: path, Err: err}
	}
	use := func(name string) error { return attach(fd, &syscall.SockaddrUnix{Name: name}) }
	// Non-blocking first, so that a frozen server's full backlog is an error and not a hang.
	if err = syscall.SetNonblock(fd, true); err == nil && len(path) <= maxPath {
		err = use(path)
	} else if err == nil {
		err = withShortName(path, use)
	}
	if err != nil {
		_ = syscall.Close(fd)
		return -1, &os.PathError{Op: op, Path: path, Err: err}
	}
	return fd, nil
}
