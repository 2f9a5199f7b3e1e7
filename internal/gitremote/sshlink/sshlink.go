// Package sshlink stands in for ssh in a box. It hands its arguments and its
// input to the proxy, and plays back the output and status of the daemon's ssh.
//
// policyd-hook links it, so it does without package net.
package sshlink

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
)

const (
	// Command is policyd-hook's first argument when it stands in for ssh.
	Command = "git-ssh"
	// Variable holds the proxy's IPv4 address and port, a space, and the command's token.
	Variable = "POLICYD_GIT_LINK"
	// Path is what the link asks the proxy for.
	Path = "/git-ssh"
	// Header carries the link's arguments.
	Header = "Git-Ssh"
	// Accepted is the proxy's answer. Frames follow it: a kind, a length and the data.
	Accepted = "HTTP/1.1 200 OK\r\n\r\n"
	// ExitFailed is ssh's status for a failure of its own.
	ExitFailed = 255
)

// The kinds of frame.
const (
	Stdout byte = iota + 1
	Stderr
	exit
)

// Main runs the link, and returns the exit status.
func Main(args []string) int {
	status, err := run(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "policyd could not run ssh for git: %v\n", err)
		return ExitFailed
	}
	return status
}

func run(args []string) (int, error) {
	var (
		to    syscall.SockaddrInet4
		token string
	)
	if _, err := fmt.Sscanf(os.Getenv(Variable), "%d.%d.%d.%d:%d %s", &to.Addr[0], &to.Addr[1], &to.Addr[2], &to.Addr[3], &to.Port, &token); err != nil {
		return 0, fmt.Errorf("%s does not name the proxy: %w", Variable, err)
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	if err := syscall.Connect(fd, &to); err != nil {
		return 0, fmt.Errorf("cannot reach the proxy: %w", err)
	}
	proxy, encode := os.NewFile(uintptr(fd), "proxy"), base64.StdEncoding.EncodeToString
	// A failure shows in the read.
	_, _ = fmt.Fprintf(proxy, "GET %s HTTP/1.1\r\nHost: policyd\r\nProxy-Authorization: Basic %s\r\n%s: %s\r\n\r\n",
		Path, encode([]byte("policyd:"+token)), Header, encode([]byte(strings.Join(args, "\x00"))))
	frames, answer := bufio.NewReader(proxy), make([]byte, len(Accepted))
	if _, err := io.ReadFull(frames, answer); err != nil || string(answer) != Accepted {
		return 0, fmt.Errorf("the proxy answered %q; `policyd status` shows whether the daemon runs", strings.TrimRight(string(answer), "\x00"))
	}
	go func() {
		_, _ = io.Copy(struct{ io.Writer }{proxy}, struct{ io.Reader }{os.Stdin}) // the wrappers rule out splice, which holds the pipe's lock while it waits
		_ = syscall.Shutdown(fd, syscall.SHUT_WR)
	}()
	return play(frames)
}

func play(frames io.Reader) (int, error) {
	for {
		var header [5]byte
		if _, err := io.ReadFull(frames, header[:]); err != nil {
			return 0, errors.New("the connection was cut, by a change of policy or the daemon's end")
		}
		size, out := binary.BigEndian.Uint32(header[1:]), os.Stdout
		switch header[0] {
		case exit:
			return int(size), nil
		case Stderr:
			out = os.Stderr
		}
		if _, err := io.CopyN(out, frames, int64(size)); err != nil {
			return 0, err
		}
	}
}

// Args reads the value of Header.
func Args(header string) ([]string, error) {
	joined, err := base64.StdEncoding.DecodeString(header)
	return strings.Split(string(joined), "\x00"), err
}

// Sender is the daemon's end of a link.
type Sender struct {
	To io.Writer
	mu sync.Mutex
}

// Stream returns the writer for Stdout or Stderr.
func (s *Sender) Stream(kind byte) io.Writer { return stream{s, kind} }

// Exit ends the link with a status. A link that is gone needs none.
func (s *Sender) Exit(status int) { _ = s.send(exit, status, nil) }

func (s *Sender) send(kind byte, number int, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.To.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(number)), data...))
	return err
}

type stream struct {
	*Sender
	kind byte
}

func (s stream) Write(p []byte) (int, error) {
	if err := s.send(s.kind, len(p), p); err != nil {
		return 0, err
	}
	return len(p), nil
}
