package omnibox

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// refusedCalls fail with EPERM.
var refusedCalls = []uint32{
	// Namespaces and mounts.
	unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
	// Other processes.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE, unix.SYS_KCMP,
	// io_uring makes sockets without socket(2).
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	// The kernel and the machine.
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE,
	unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_SYSLOG,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
	unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_QUOTACTL, unix.SYS_VHANGUP,
}

const newNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// architectures are the ones whose calling conventions the filter knows; both are little-endian.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// seccompFilter assembles the filter that bwrap loads. Without unixSockets it
// leaves only connected pairs, since seccomp cannot see a socket's path.
func seccompFilter(unixSockets bool) ([]byte, error) {
	arch, ok := architectures[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("there is no box on %s; set `box: {mode: \"off\"}` in config.yaml to run commands without one", runtime.GOARCH)
	}
	type program = []bpf.Instruction
	const x32 = 0x40000000
	var (
		allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
		refuse = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
		absent = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	)
	// arg loads an argument's low half, which is all that the kernel reads of these.
	arg := func(n uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: 16 + 8*n, Size: 4} }
	when := func(test bpf.JumpTest, value uint32, then ...bpf.Instruction) program {
		return append(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
	}
	oneOf := func(load program, match, otherwise bpf.Instruction, values ...uint32) program {
		for _, v := range values {
			load = append(load, when(bpf.JumpEqual, v, match)...)
		}
		return append(load, otherwise)
	}

	p := append(program{bpf.LoadAbsolute{Off: 4, Size: 4}}, when(bpf.JumpNotEqual, arch, bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS})...)
	p = append(append(p, bpf.LoadAbsolute{Off: 0, Size: 4}), when(bpf.JumpGreaterOrEqual, x32, absent)...)
	on := func(call uint32, then ...bpf.Instruction) { p = append(p, when(bpf.JumpEqual, call, then...)...) }

	on(unix.SYS_IOCTL, oneOf(program{arg(1)}, refuse, allow, unix.TIOCSTI, unix.TIOCLINUX)...)
	// The flags of clone3 are out of a filter's sight. On ENOSYS, libc falls back to clone.
	on(unix.SYS_CLONE3, absent)
	for _, call := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
		on(call, append(append(program{arg(0)}, when(bpf.JumpBitsSet, newNamespace, refuse)...), allow)...)
	}
	// Listing network interfaces takes netlink, which stays inside the session's namespace.
	families := []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
	if unixSockets {
		families = append(families, unix.AF_UNIX)
	} else {
		// One end of a datagram pair can still send to any path.
		kind := program{arg(1), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: 0xf}}
		on(unix.SYS_SOCKETPAIR, oneOf(kind, allow, refuse, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)...)
	}
	on(unix.SYS_SOCKET, oneOf(program{arg(0)}, allow, refuse, families...)...)

	raw, err := bpf.Assemble(oneOf(p, refuse, allow, refusedCalls...))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, raw)
}
