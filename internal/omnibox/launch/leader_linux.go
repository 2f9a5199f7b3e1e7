package launch

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// lead runs the command on a new terminal, in place of the streams whose digits are
// given, and stays as a shell would. If the command led the terminal's session, its
// end would hang up on the servers that it left in the background.
func lead(p Plan, digits string) (int, error) {
	master, tty, err := openTerminal()
	if err != nil {
		return 0, fmt.Errorf("cannot make a terminal: %w", err)
	}
	signals := catchSignals()
	// The command must stop on these, and would inherit an ignored one. It does not inherit a handler.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTTIN, unix.SIGTTOU)
	const client = 2
	if err := errors.Join(unix.Sendmsg(client, []byte{ready}, unix.UnixRights(master), nil, 0), unix.Close(master)); err != nil {
		return 0, err
	}
	// The client answers once it has set the terminal's modes and size.
	answer := make([]byte, 1)
	hear := func() { _, _ = os.Stderr.Read(answer) }
	hear()
	files := []uintptr{0, 1, fdStderr}
	for _, digit := range digits {
		files[digit-'0'] = uintptr(tty)
	}
	attr := &syscall.ProcAttr{Env: p.Env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: answer[0] == wantsKeys, Ctty: tty}}
	var pid int
	if err := start(p, func(path string, argv []string) (err error) {
		pid, err = syscall.ForkExec(path, argv, attr)
		return err
	}); err != nil {
		signal.Ignore(unix.SIGTTOU)
		_ = unix.Dup3(int(files[2]), 2, 0)
		return reportUnstarted(p.Argv[0], err), nil
	}
	signal.Ignore(unix.SIGTTOU)
	defer func() { _ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, unix.Getpgrp()) }()
	go func() {
		for s := range signals {
			_ = unix.Kill(-pid, s.(syscall.Signal))
		}
	}()
	return waitThrough(pid, func(stop syscall.Signal) {
		say := byte(suspended)
		if stop == unix.SIGTTIN || stop == unix.SIGTTOU {
			say = wantsKeys
			_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, pid)
		}
		_ = writeAll(client, []byte{say})
		hear()
		_ = unix.Kill(-pid, unix.SIGCONT)
	}), nil
}

// openTerminal makes a terminal in the box's /dev, as this session's controlling one.
func openTerminal() (master, tty int, err error) {
	if master, err = unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err != nil {
		return 0, 0, err
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)); err != nil {
		return 0, 0, err
	}
	if tty, err = unix.Open("/dev/pts/"+strconv.Itoa(int(number)), unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		return 0, 0, err
	}
	return master, tty, unix.IoctlSetInt(tty, unix.TIOCSCTTY, 0)
}
