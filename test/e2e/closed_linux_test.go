package e2e

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/test/rig"
)

// refusedCalls have null or unfit arguments: without the filter they do nothing, and fail with another error.
var refusedCalls = map[string][4]uintptr{
	"io_uring": {unix.SYS_IO_URING_SETUP},
	"userns":   {unix.SYS_UNSHARE, unix.CLONE_NEWUSER},
	"ptrace":   {unix.SYS_PTRACE, unix.PTRACE_PEEKDATA, 1},
	"tiocsti":  {unix.SYS_IOCTL, 0, unix.TIOCSTI},
}

var _ = func() bool {
	systemProbes["call"] = func(name string) error {
		call := refusedCalls[name]
		if _, _, errno := unix.Syscall(call[0], call[1], call[2], call[3]); errno == unix.EPERM || errno == unix.ENOSYS {
			return errno
		}
		return nil
	}
	return true
}()

func TestClosedSystemCalls(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		installProbe(t, m)
		for name := range refusedCalls {
			runProbe(m, "./box-probe call "+name).Want(1, "refused")
		}
		m.Policyd(probeArgs(m, "other", "touch /dev/shm/canary")...).OK()
		wantEachFails(t, m, "cat /proc/1/environ", "ls /proc/1/root/", ": </proc/1/mem", "cat /dev/shm/canary")
	})
}
