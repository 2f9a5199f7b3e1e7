package omnibox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/zone"
)

// holderPatience bounds each wait for a holder.
const holderPatience = 10 * time.Second

// What a holder has mounted. The view lies beside the host's files, not among
// them, so that a command's box can be made from either alone.
const (
	holderHost = "/.policyd/host" // for a command's bwrap to mount any part of
	holderView = "/.policyd/view" // the session's usual box, ready-made
	holderShm  = "/.policyd/shm/" + marker
)

// startHolder starts the bwrap that owns a session's namespaces, and returns the
// pid of its first process.
func (p *Pool) startHolder(ctx context.Context, s *session, bwrap string, mounts []mount, ports []int) (int, error) {
	// Each command makes its own /dev.
	s.state.View = slices.DeleteFunc(slices.Clone(mounts), func(m mount) bool { return zone.Within(m.Path, "/dev") })
	_ = os.Remove(filepath.Join(s.dir, launch.ControlSocket))
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), s.makeScratches(mounts), s.save()); err != nil {
		return 0, fmt.Errorf("cannot keep the box's state: %w; make %s writable and free some space", err, p.opts.RunDir)
	}
	args := slices.Concat([]string{
		"--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL",
		// With --dev, bwrap would enter a second user namespace, from which the others cannot be joined.
		"--dev-bind", "/", holderHost, "--proc", "/proc", "--tmpfs", filepath.Dir(holderShm), "--perms", "1777", "--dir", holderShm,
	}, s.mountArgs("", holderView, s.state.View), []string{"--proc", holderView + "/proc", "--remount-ro", holderView + "/proc"})
	top, _ := os.ReadDir("/")
	for _, e := range top {
		if name := "/" + e.Name(); name != "/proc" && !zone.Within(holderHost, name) {
			args = append(args, "--symlink", holderHost[1:]+name, name)
		}
	}
	options, err := launch.MemoryFile([]byte(strings.Join(args, "\x00") + "\x00"))
	if err != nil {
		return 0, launch.Explain(err.Error())
	}
	defer options.Close()
	// A file, as bwrap holds its stderr open for as long as the session lasts.
	log, err := launch.MemoryFile(nil)
	if err != nil {
		return 0, launch.Explain(err.Error())
	}
	defer log.Close()
	listening, signal, err := os.Pipe()
	if err != nil {
		return 0, launch.Explain(err.Error())
	}
	defer listening.Close()

	cmd := exec.Command(bwrap, "--args", "3", "--", p.opts.Hook, launch.RelayCommand, s.dir, p.opts.Idle.String())
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.ExtraFiles = "/", []string{}, log, []*os.File{options, signal}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = signal.Close()
	if err != nil {
		return 0, launch.Explain(err.Error())
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	ctx, cancel := context.WithTimeout(ctx, holderPatience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = listening.Close() })()
	if _, err := listening.Read(make([]byte, 1)); err == nil {
		if pid, err := s.join(ports); pid != 0 {
			return pid, err
		}
	}
	select {
	case <-ended:
	default:
		_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
		<-ended
	}
	said, _ := io.ReadAll(io.NewSectionReader(log, 0, 4096))
	if len(said) == 0 && ctx.Err() != nil {
		said = []byte("it did not start in time")
	}
	return 0, launch.Explain(string(said))
}

// dial connects to the session's relay. The kernel says which process that is,
// so no pid is ever stored, to go stale.
func (s *session) dial() (*os.File, int) {
	conn, err := endpoint.Dial(filepath.Join(s.dir, launch.ControlSocket))
	if err != nil {
		return nil, 0
	}
	pid := 0
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(cred.Pid)
			}
		})
	}
	if pid == 0 {
		_ = conn.Close()
		return nil, 0
	}
	_ = conn.SetDeadline(time.Now().Add(holderPatience))
	return conn, pid
}

// join tells a running relay that a command is coming and returns its pid, or 0 if none runs.
func (s *session) join(ports []int) (int, error) {
	conn, pid := s.dial()
	if pid == 0 {
		return 0, nil
	}
	defer conn.Close()
	_, _ = fmt.Fprintln(conn, strings.Trim(fmt.Sprint(ports), "[]"))
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, fmt.Errorf("the session's box does not answer; end it with `kill -9 %d`", pid)
	} else if err != nil {
		return 0, nil // it was ending
	}
	if err := s.load(); err != nil {
		return 0, fmt.Errorf("the state of the session's box is damaged: %w; end it with `kill -9 %d`", err, pid)
	}
	return pid, nil
}

func (s *session) alive() bool {
	conn, pid := s.dial()
	if pid != 0 {
		_ = conn.Close()
	}
	return pid != 0
}

// kill returns once the relay is gone, which takes the session's other processes with it.
func (s *session) kill() {
	if conn, pid := s.dial(); pid != 0 {
		_ = unix.Kill(pid, unix.SIGKILL)
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.Close()
	}
}
