package launch

import (
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// streams are what a boxed command gets in place of this process's three.
// A terminal becomes one of the box's own. A piped stderr passes through this
// process, to be read for symptoms, and stdout with it if they are one pipe, which
// keeps their order. A file is passed as it is, and read afterwards.
type streams struct {
	hook  string
	given [3]uintptr
	// terminals has the digit of each stream that is one.
	terminals string
	ours      []int // of given, to close once the box has them
	piped     int   // the reading end of stderr, or -1
	fileFrom  int64 // stderr's size at the start if it is a file, or -1
	taps      []*tap
}

func openStreams(hook string) (*streams, error) {
	s := &streams{hook: hook, given: [3]uintptr{0, 1, 2}, piped: -1, fileFrom: -1}
	for fd := range s.given {
		if !isTerminal(fd) {
			continue
		}
		// bwrap would mount a terminal that it was given at /dev/console.
		null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		s.given[fd], s.ours, s.terminals = uintptr(null), append(s.ours, null), s.terminals+strconv.Itoa(fd)
	}
	var stdout, stderr unix.Stat_t
	_, _ = unix.Fstat(1, &stdout), unix.Fstat(2, &stderr)
	switch stderr.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.fileFrom = stderr.Size
	case unix.S_IFIFO, unix.S_IFSOCK:
		var pipe [2]int
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			return nil, err
		}
		s.piped, s.given[2], s.ours = pipe[0], uintptr(pipe[1]), append(s.ours, pipe[1])
		if stdout.Dev == stderr.Dev && stdout.Ino == stderr.Ino {
			s.given[1] = s.given[2]
		}
	}
	return s, nil
}

func (s *streams) handedOver() {
	for _, fd := range s.ours {
		_ = unix.Close(fd)
	}
}

// A tap copies a command's output, and reads it on the way.
type tap struct {
	from, to int
	symptoms
	held bool // by a process in the background
	done chan struct{}
}

// maxBuffered is more than a pipe or a terminal holds.
const maxBuffered = 1 << 20

// tap copies until the output ends, or until ended is readable and nothing waits.
func (s *streams) tap(from, to, ended int) {
	t := &tap{from: from, to: to, done: make(chan struct{})}
	s.taps = append(s.taps, t)
	go func() {
		defer close(t.done)
		buf := make([]byte, 64<<10)
		for late := 0; late < maxBuffered; {
			ready := await(from, ended)
			if !ready[0] {
				break
			}
			n, err := unix.Read(from, buf)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if n <= 0 || writeAll(to, buf[:n]) != nil {
				_ = unix.Close(from) // the command learns that its reader has gone
				return
			}
			if t.read(buf[:n]); ready[1] {
				late += n
			}
		}
		t.held = true
	}()
}

// flush waits for the output of a command that has ended.
func (s *streams) flush() {
	for _, t := range s.taps {
		<-t.done
	}
}

// close returns the symptoms. What the background still writes is left to another process.
func (s *streams) close() (lines []string) {
	for _, t := range s.taps {
		if lines = append(lines, t.found()...); t.held {
			_, _ = syscall.ForkExec(s.hook, []string{s.hook, drainCommand}, &syscall.ProcAttr{
				Dir: "/", Files: []uintptr{uintptr(t.from), uintptr(t.to), ^uintptr(0)}, Sys: &syscall.SysProcAttr{Setsid: true},
			})
			_ = unix.Close(t.from)
		}
	}
	var now unix.Stat_t
	if s.fileFrom < 0 || unix.Fstat(2, &now) != nil || now.Size <= s.fileFrom {
		return lines
	}
	file, err := os.Open("/proc/self/fd/2")
	if err != nil {
		return lines
	}
	defer file.Close()
	from := max(s.fileFrom, now.Size-maxBuffered)
	text, _ := io.ReadAll(io.NewSectionReader(file, from, now.Size-from))
	var inFile symptoms
	inFile.read(text)
	return append(lines, inFile.found()...)
}

// drain passes on the output of a command's background processes until they end.
func drain() {
	for buf := make([]byte, 64<<10); ; {
		if n, _ := os.Stdin.Read(buf); n == 0 || writeAll(1, buf[:n]) != nil {
			return
		}
	}
}

// await waits until a read of either descriptor would not.
func await(a, b int) [2]bool {
	fds := []unix.PollFd{{Fd: int32(a), Events: unix.POLLIN}, {Fd: int32(b), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
			return [2]bool{fds[0].Revents != 0, fds[1].Revents != 0}
		}
	}
}

// writeAll avoids os.File, which ends the program on a broken stdout or stderr.
func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		switch {
		case err == nil:
			data = data[n:]
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
	return nil
}
