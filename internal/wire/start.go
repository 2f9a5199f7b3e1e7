package wire

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/omnibox/launch"
)

// ReadyFlag tells "policyd serve" that a client waits on descriptor 3. The
// daemon closes it once it listens, or first writes why it cannot.
const ReadyFlag = "report-ready"

// Connect opens one of the daemon's sockets, and starts the daemon if it is not running.
func (c Client) Connect(socket string, deadline time.Time) (*endpoint.Conn, error) {
	if f, err := endpoint.Connect(socket, deadline); err == nil {
		return f, nil
	}
	if launch.Inside() {
		return nil, errors.New("the daemon cannot be reached from inside a box; run this in a terminal of your own")
	}
	f, err := c.start(socket, deadline)
	if err != nil {
		return nil, fmt.Errorf("the daemon could not start: %w", err)
	}
	return f, nil
}

func (c Client) start(socket string, deadline time.Time) (*endpoint.Conn, error) {
	if err := c.Home.Make(); err != nil {
		return nil, err
	}
	// Of racing clients, one starts the daemon and the others find it running.
	turn, err := Lock(c.Home.StartLock(), deadline)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	if f, err := endpoint.Connect(socket, deadline); err == nil {
		return f, nil
	}
	ready, err := c.spawn()
	if err != nil {
		return nil, err
	}
	defer ready.Close()
	_ = ready.SetDeadline(deadline)
	complaint, err := io.ReadAll(ready)
	if err != nil {
		return nil, fmt.Errorf("it was not ready in time; see %s", c.Home.Log())
	}
	f, err := endpoint.Connect(socket, deadline)
	if err != nil && len(complaint) > 0 {
		return nil, errors.New(string(complaint))
	} else if err != nil {
		return nil, fmt.Errorf("it exited at once; see %s", c.Home.Log())
	}
	return f, nil
}

// maxLogBytes is the size at which a start sets the daemon's log aside, in place of the one before.
const maxLogBytes = 8 << 20

// spawn starts the policyd that is installed beside this program, detached.
func (c Client) spawn() (ready *os.File, err error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(c.Home.Log()); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(c.Home.Log(), c.Home.Log()+".1")
	}
	null, nullErr := os.Open(os.DevNull)
	log, logErr := os.OpenFile(c.Home.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ready, report, pipeErr := os.Pipe()
	defer func() { _, _, _ = null.Close(), log.Close(), report.Close() }()
	if err := errors.Join(nullErr, logErr, pipeErr); err != nil {
		return nil, err
	}
	// A pipe that this process inherited would keep its reader waiting for as long as the daemon lives.
	for fd := 3; fd < 1024; fd++ {
		syscall.CloseOnExec(fd)
	}
	program := filepath.Join(filepath.Dir(self), "policyd")
	daemon, err := os.StartProcess(program, []string{program, "serve", "--home", string(c.Home), "--" + ReadyFlag}, &os.ProcAttr{
		Dir: "/", Env: c.environ(), Files: []*os.File{null, log, log, report}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = ready.Close()
		return nil, fmt.Errorf("%w; install policyd beside policyd-hook (`make install` does)", err)
	}
	return ready, daemon.Release()
}

// ErrLocked says that another process held a lock until the deadline.
var ErrLocked = errors.New("is held by another process")

// Lock takes an exclusive lock on a file, which lasts until that is closed.
func Lock(path string, deadline time.Time) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return f, nil
		}
		busy := errors.Is(err, syscall.EWOULDBLOCK)
		if !busy || time.Now().After(deadline) {
			_ = f.Close()
			if busy {
				err = ErrLocked
			}
			return nil, fmt.Errorf("%s %w", path, err)
		}
		time.Sleep(3 * time.Millisecond)
	}
}
