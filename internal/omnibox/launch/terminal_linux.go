package launch

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// What the leader of a box's terminal tells the client.
const (
	wantsKeys = 'k'
	suspended = 'z'
)

const unclaimedAfterMillis = 300

// terminal joins the user's terminal to the box's. Only bytes cross, so nothing in
// the box can type into the user's, or read it once the command has ended.
type terminal struct {
	keys, screen int // the user's
	master       int // the box's
	ended        int // readable once the command has

	mu     sync.Mutex
	cooked *unix.Termios // set while the user's terminal is raw
	typing sync.Once
}

// joinTerminal makes the box's terminal like the user's, and lets its leader start the command.
func joinTerminal(s *streams, master, leader, ended int) *terminal {
	digits := s.terminals
	t := &terminal{keys: int(digits[0] - '0'), screen: int(digits[len(digits)-1] - '0'), master: master, ended: ended}
	t.resize()
	answer := []byte{ready}
	if t.interactive(digits) { // otherwise the modes may be those of a pager or a shell's prompt
		if mode, err := unix.IoctlGetTermios(t.keys, unix.TCGETS); err == nil {
			_ = unix.IoctlSetTermios(master, unix.TCSETS, mode)
		}
		answer[0] = wantsKeys
		t.takeKeys()
	} else if t.keys == 0 {
		go t.passUnclaimed()
	}
	if output, err := unix.FcntlInt(uintptr(master), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		s.tap(output, t.screen, ended)
	}
	_ = writeAll(leader, answer)
	go t.follow(leader)
	return t
}

// interactive reports whether the command gets the keyboard from its start. In a
// pipeline or a background job that is another's, until the command reads from it.
func (t *terminal) interactive(digits string) bool {
	return strings.HasPrefix(digits, "01") && t.foreground()
}

func (t *terminal) foreground() bool {
	group, err := unix.IoctlGetInt(t.keys, unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// passUnclaimed gives the command what is typed and nobody else reads. A program
// that polls before it reads, as Node does, would never ask for the keyboard.
func (t *terminal) passUnclaimed() {
	for buf := make([]byte, 4096); !await(t.keys, t.ended)[1]; {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.ended), Events: unix.POLLIN}}, unclaimedAfterMillis); n != 0 {
			continue
		}
		if waiting, _ := unix.IoctlGetInt(t.keys, unix.TIOCINQ); waiting > 0 && t.foreground() {
			n, _ := unix.Read(t.keys, buf)
			_ = writeAll(t.master, buf[:max(n, 0)])
		}
	}
}

// resize has the kernel signal the command, if the size is new.
func (t *terminal) resize() {
	if size, err := unix.IoctlGetWinsize(t.screen, unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(t.master, unix.TIOCSWINSZ, size)
	}
}

// follow does as the leader says, until it has gone.
func (t *terminal) follow(socket int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for said := make([]byte, 1); await(socket, t.ended)[0]; {
		if n, err := unix.Read(socket, said); errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return
		}
		switch said[0] {
		case wantsKeys:
			t.takeKeys()
		case suspended:
			wasRaw := t.restore()
			// Sent to this thread, the signal has stopped us by the time the call returns.
			_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
			if t.resize(); wasRaw {
				t.takeKeys()
			}
		}
		_ = writeAll(socket, said)
	}
}

func (t *terminal) takeKeys() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if mode, err := unix.IoctlGetTermios(t.keys, unix.TCGETS); err == nil && t.cooked == nil {
		raw := *mode // as cfmakeraw(3)
		raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
		raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
		raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
		if isTerminal(1) { // otherwise a pipeline writes here too
			raw.Oflag &^= unix.OPOST
		}
		if unix.IoctlSetTermios(t.keys, unix.TCSETS, &raw) == nil {
			t.cooked = mode
		}
	}
	t.typing.Do(func() {
		go func() {
			for buf := make([]byte, 4096); !await(t.keys, t.ended)[1]; {
				n, err := unix.Read(t.keys, buf)
				if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
					continue
				}
				if n <= 0 || writeAll(t.master, buf[:n]) != nil {
					return
				}
			}
		}()
	})
}

func (t *terminal) restore() (wasRaw bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if wasRaw = t.cooked != nil; wasRaw {
		_ = unix.IoctlSetTermios(t.keys, unix.TCSETS, t.cooked)
	}
	t.cooked = nil
	return wasRaw
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}
