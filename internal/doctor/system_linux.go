package doctor

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/omnibox/launch"
)

var systemChecks = []check{
	probe("user-namespaces", "a new user namespace is refused", newUserNamespace),
	probe("io-uring", "io_uring is refused", setUpRing),
	{name: "landlock", run: func(*exam) Finding { return landlock(launch.LandlockGuardsSockets()) }},
}

// newUserNamespace forks into one, and runs nothing: the empty path's ENOENT shows that the fork went through.
func newUserNamespace(canaries) error {
	_, err := syscall.ForkExec("", []string{""}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
	if errors.Is(err, unix.ENOENT) {
		return errors.New("the box could make a user namespace")
	}
	return nil
}

// setUpRing passes no arguments, which the kernel objects to only if it gets to see them.
func setUpRing(canaries) error {
	if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0); errno != unix.EPERM && errno != unix.ENOSYS {
		return errors.New("the box could call io_uring_setup")
	}
	return nil
}

func landlock(guardsSockets bool) Finding {
	if guardsSockets {
		return Finding{Outcome: Passed, Detail: "commands can use unix sockets of their own"}
	}
	return Finding{
		Outcome: Warning, Detail: "this kernel lacks Landlock ABI 9, so a box refuses every unix socket, its own too",
		Fix: "The box is as closed as ever. If a tool needs such a socket, use a newer kernel or `policyd run --outside`.",
	}
}
