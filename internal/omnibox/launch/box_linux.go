package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Hidden sub-commands of policyd-hook.
const (
	RelayCommand = "__box-relay"
	stageCommand = "__box-stage"
	drainCommand = "__box-drain"
)

// Descriptors handed down through nsenter and bwrap. Until the last stage says
// that it is ready, descriptor 2 is a socket to the client, which keeps the
// box's complaints apart from the command's.
const (
	fdStderr = 3 + iota
	fdArgs
	fdSeccomp
	fdOrder
	fdHook
)

// ready is what the last stage sends just before it becomes the command.
const ready = 0

// Main runs the programs that live inside a box. args are the arguments after
// the program's name.
func Main(args []string) (exit int, handled bool) {
	if len(args) == 0 {
		return 0, false
	}
	var err error
	switch args[0] {
	case stageCommand:
		exit, err = stage()
	case drainCommand:
		drain()
	case RelayCommand:
		err = relay(args[1:])
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return notRun, true
	}
	return exit, true
}

func runBoxed(p Plan, signals <-chan os.Signal) (int, error) {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return notRun, Explain(err.Error())
	}
	defer unix.Close(pair[0])
	streams, err := openStreams(p.Box.Hook)
	if err != nil {
		return notRun, Explain(err.Error())
	}
	p.terminals = streams.terminals
	child, err := enter(p, pair, streams.given)
	_ = unix.Close(pair[1])
	if streams.handedOver(); err != nil {
		return notRun, Explain(err.Error())
	}
	command, master, complaint := awaitReady(pair[0])
	ended, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if command <= 0 || err != nil {
		_ = unix.Kill(child, unix.SIGKILL)
		wait(child)
		return notRun, Explain(complaint)
	}
	if streams.piped >= 0 {
		streams.tap(streams.piped, 2, ended)
	}
	var term *terminal
	if p.terminals != "" {
		term = joinTerminal(streams, master, pair[0], ended)
	}
	go func() {
		for s := range signals {
			if s == unix.SIGWINCH && term != nil {
				term.resize()
			} else {
				_ = unix.Kill(-command, s.(syscall.Signal)) // it leads its own process group
			}
		}
	}()
	exit := wait(child)
	_ = writeAll(ended, []byte{1, 7: 0})
	if streams.flush(); term != nil {
		term.restore()
	}
	p.report(streams.close())
	return exit, nil
}

// enter starts nsenter. That and bwrap run outside the box, so they get none of
// the command's environment (LD_PRELOAD would run there) and no terminal signals.
func enter(p Plan, pair [2]int, streams [3]uintptr) (pid int, err error) {
	if err := unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		return 0, err
	}
	order, err := encodeOrder(p)
	if err != nil {
		return 0, err
	}
	files := []uintptr{streams[0], streams[1], uintptr(pair[1]), streams[2]}
	for _, data := range [][]byte{[]byte(strings.Join(p.Box.Args, "\x00") + "\x00"), p.Box.Seccomp, order} {
		f, err := MemoryFile(data)
		if err != nil {
			return 0, err
		}
		defer f.Close()
		files = append(files, f.Fd())
	}
	hook, err := unix.Open(p.Box.Hook, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", p.Box.Hook, err)
	}
	defer unix.Close(hook)
	argv := append(append([]string{}, p.Box.Enter...),
		"--args", strconv.Itoa(fdArgs), "--seccomp", strconv.Itoa(fdSeccomp),
		"--", "/proc/self/fd/"+strconv.Itoa(fdHook), stageCommand)
	pid, err = syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Files: append(files, uintptr(hook)),
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL},
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", argv[0], err)
	}
	return pid, nil
}

// MemoryFile holds data for a child to read, off the disk and out of argv.
func MemoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("policyd", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := os.NewFile(uintptr(fd), "memory file")
	if _, err := f.WriteAt(data, 0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// awaitReady returns the command's pid as this process sees it, which the kernel
// attaches to the message, and its terminal if it has one, or else what was said instead.
func awaitReady(socket int) (pid, master int, complaint string) {
	buf, oob := make([]byte, 4096), make([]byte, 2*unix.CmsgSpace(unix.SizeofUcred))
	for {
		n, oobn, _, _, err := unix.Recvmsg(socket, buf, oob, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return 0, 0, complaint
		}
		if bytes.IndexByte(buf[:n], ready) >= 0 {
			messages, _ := unix.ParseSocketControlMessage(oob[:oobn])
			for _, m := range messages {
				if cred, err := unix.ParseUnixCredentials(&m); err == nil {
					pid = int(cred.Pid)
				} else if fds, _ := unix.ParseUnixRights(&m); len(fds) == 1 {
					master = fds[0]
				}
			}
			return pid, master, ""
		}
		complaint += string(buf[:n])
	}
}

const apparmorFix = "On Ubuntu 24.04, install apparmor-profiles and load its bwrap-userns-restrict profile"

// fixes pairs what bwrap and nsenter say with what a person can do about it.
var fixes = []struct{ symptom, fix string }{
	{"Unknown option", "Install bubblewrap 0.8 or later"},
	{"RTM_NEWADDR", apparmorFix},
	{"uid map", apparmorFix},
	{"No permissions to", "Allow unprivileged user namespaces; in a container, lift its seccomp and AppArmor profiles"},
	{"new namespace", "Allow user namespaces (sysctl user.max_user_namespaces); in a container, lift its seccomp and AppArmor profiles"},
	{"mount proc", "In a container, unmask /proc (Docker: --security-opt systempaths=unconfined)"},
	{"working directory", "Change to a directory that exists and that the box does not hide"},
	{"NUL byte", "Remove it from the command"},
	{"", "Run the command again; if this recurs, run `policyd doctor`"},
}

// Explain turns what a failed box said into an error with cause and fix.
func Explain(complaint string) error {
	complaint = strings.Join(strings.Fields(complaint), " ")
	if complaint == "" {
		complaint = "it ended without a message"
	}
	i := 0
	for !strings.Contains(complaint, fixes[i].symptom) {
		i++
	}
	return fmt.Errorf("the box could not be set up: %s. %s", strings.TrimSuffix(complaint, "."), fixes[i].fix)
}
