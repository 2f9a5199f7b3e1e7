package endpoint

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Conn is a connection for a process that makes one call and exits. It waits with
// poll(2), because starting the runtime's poller costs a tenth of a hook call.
type Conn struct {
	fd int
	// Deadline bounds every Read and Write.
	Deadline time.Time
}

// Connect connects to the socket at path.
func Connect(path string, deadline time.Time) (*Conn, error) {
	fd, err := connect(path)
	return &Conn{fd, deadline}, err
}

// File hands the connection over to the runtime, for use with package net.
func (c *Conn) File() *os.File { return os.NewFile(uintptr(c.fd), "policyd's socket") }

// Close closes the connection.
func (c *Conn) Close() error { return syscall.Close(c.fd) }

func (c *Conn) Read(p []byte) (int, error) {
	for {
		if err := c.wait(unix.POLLIN); err != nil {
			return 0, err
		}
		n, err := syscall.Read(c.fd, p)
		if n == 0 && len(p) > 0 {
			return 0, io.EOF
		}
		if !again(err) {
			return max(n, 0), err
		}
	}
}

func (c *Conn) Write(p []byte) (int, error) {
	for done := 0; ; {
		n, err := syscall.Write(c.fd, p[done:])
		if done += max(n, 0); done == len(p) || err != nil && !again(err) {
			return done, err
		}
		if err := c.wait(unix.POLLOUT); err != nil {
			return done, err
		}
	}
}

func (c *Conn) wait(events int16) error {
	for {
		left := time.Until(c.Deadline).Milliseconds()
		if left <= 0 {
			return os.ErrDeadlineExceeded
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: events}}, int(left))
		if n > 0 || err != nil && !again(err) {
			return err
		}
	}
}

func again(err error) bool { return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) }
