package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const fdListening = 4

// relay is PID 1 of a session; when it returns, the kernel ends the rest. Its
// arguments are the session's directory and the idle time. It writes a byte to
// fdListening once it listens.
func relay(args []string) error {
	if len(args) != 2 || os.Getpid() != 1 {
		return errors.New("the relay is started by the daemon, as the first process of a box")
	}
	idle, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	// Commands may signal PID 1. Ignoring SIGCHLD also has the kernel reap orphans.
	signal.Ignore()
	// At shutdown, SIGTERM ends the bwrap above us.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	// Relative names fit in a socket address however long the directory's is.
	if err := os.Chdir(args[0]); err != nil {
		return err
	}
	if err := serve(unix.AF_INET, loopback(ProxyPort), func(c *os.File) { forward(c, 0) }); err != nil {
		return fmt.Errorf("the relay cannot listen: %w", err)
	}
	s := &session{used: time.Now(), idle: idle, ports: map[int]bool{}}
	if err := serve(unix.AF_UNIX, &unix.SockaddrUnix{Name: ControlSocket}, s.control); err != nil {
		return fmt.Errorf("the relay cannot listen in %s: %w", args[0], err)
	}
	if _, err := unix.Write(fdListening, []byte{ready}); err != nil {
		return err
	}
	for !s.endIfIdle() {
		time.Sleep(min(idle/4, time.Second))
	}
	return nil
}

type session struct {
	mu    sync.Mutex
	used  time.Time
	idle  time.Duration
	ports map[int]bool
}

// endIfIdle keeps the lock when it says yes, so that no command is admitted to
// a session that is ending. A session whose directory is gone can admit none.
func (s *session) endIfIdle() bool {
	s.mu.Lock()
	_, err := os.Lstat(ControlSocket)
	if commandRunning() {
		s.used = time.Now()
	} else if err != nil || time.Since(s.used) > s.idle {
		return true
	}
	s.mu.Unlock()
	return false
}

// commandRunning looks for a process whose parent, a waiting nsenter, is outside.
func commandRunning() bool {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, _ := strconv.Atoi(e.Name()); pid > 1 {
			if status, _ := os.ReadFile("/proc/" + e.Name() + "/status"); strings.Contains(string(status), "\nPPid:\t0\n") {
				return true
			}
		}
	}
	return false
}

func (s *session) control(c *os.File) {
	line, err := readThrough(c, "\n")
	if err != nil {
		return
	}
	verb, value, _ := strings.Cut(strings.TrimSpace(line), " ")
	if verb == ControlListening {
		_, _ = c.WriteString(strings.Join(s.listening(), " ") + "\n")
		return
	}
	if port, _ := strconv.Atoi(value); verb == ControlDial {
		defer admit(c, port) // once the lock is released
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = time.Now()
	if verb == ControlDial {
		return
	}
	if idle, err := time.ParseDuration(value); verb == ControlIdle && err == nil {
		s.idle = idle
	}
	for _, word := range strings.Fields(line) {
		// A port that the session's own server has taken stays its own.
		if port, _ := strconv.Atoi(word); port > 0 && !s.ports[port] {
			s.ports[port] = serve(unix.AF_INET, loopback(port), func(c *os.File) { forward(c, port) }) == nil
		}
	}
	_, _ = c.WriteString("\n")
}

func loopback(port int) unix.Sockaddr {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

// serve listens, and handles each connection in the background.
func serve(family int, addr unix.Sockaddr, handle func(*os.File)) error {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, addr)); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	go func() {
		for {
			conn, _, err := unix.Accept4(fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, until a connection ends
				continue
			}
			_ = unix.SetsockoptInt(conn, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
			go func() {
				c := os.NewFile(uintptr(conn), "connection")
				handle(c)
				_ = c.Close()
			}()
		}
	}()
	return nil
}

// forward joins a connection to the proxy, or through it to a port of the host.
func forward(client *os.File, hostPort int) {
	proxy, err := dial(unix.AF_UNIX, &unix.SockaddrUnix{Name: ProxySocket})
	if err != nil {
		if hostPort == 0 {
			_ = client.SetDeadline(time.Now().Add(time.Second))
			_, _ = readThrough(client, "\r\n\r\n")
			_, _ = client.WriteString("HTTP/1.1 502 policyd is not running; the next command starts it\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		}
		return
	}
	defer proxy.Close()
	if hostPort != 0 {
		_, _ = fmt.Fprintf(proxy, "CONNECT localhost:%d HTTP/1.1\r\nHost: localhost:%[1]d\r\n\r\n", hostPort)
		reply, err := readThrough(proxy, "\r\n\r\n")
		if words := strings.Fields(reply); err != nil || len(words) < 2 || words[1] != "200" {
			return
		}
	}
	splice(client, proxy)
}

// pour copies until src ends, and passes the half-close on.
func pour(dst, src *os.File) {
	how := unix.SHUT_WR
	if _, err := io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, 64<<10)); err != nil {
		how = unix.SHUT_RDWR
	}
	if raw, err := dst.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), how) })
	}
}

// readThrough reads a byte at a time, since what follows end is not ours.
func readThrough(r io.Reader, end string) (string, error) {
	var text strings.Builder
	for b := make([]byte, 1); !strings.HasSuffix(text.String(), end); text.Write(b) {
		if _, err := io.ReadFull(r, b); err != nil {
			return "", err
		}
		if text.Len() > 64<<10 {
			return "", io.ErrShortBuffer
		}
	}
	return text.String(), nil
}
