package launch

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// listening lists the TCP ports on which the session's own servers listen.
func (s *session) listening() (ports []string) {
	const listen = "0A"
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(file)
		for row := range strings.Lines(string(table)) {
			if cells := strings.Fields(row); len(cells) > 3 && cells[3] == listen {
				_, hex, _ := strings.Cut(cells[1], ":")
				if port, _ := strconv.ParseInt(hex, 16, 32); port != ProxyPort && !s.ports[int(port)] {
					ports = append(ports, fmt.Sprint(port))
				}
			}
		}
	}
	return ports
}

// admit joins a connection from the host to a server of the session.
func admit(visitor *os.File, port int) {
	server, err := dial(unix.AF_INET, loopback(port))
	if err != nil { // Node binds "localhost" to ::1 alone
		server, err = dial(unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: port})
	}
	if err == nil {
		defer server.Close()
		splice(visitor, server)
	}
}

func dial(family int, addr unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Connect(fd, addr); err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	return os.NewFile(uintptr(fd), "connection"), nil
}

func splice(a, b *os.File) {
	var both sync.WaitGroup
	both.Go(func() { pour(b, a) })
	pour(a, b)
	both.Wait()
}
