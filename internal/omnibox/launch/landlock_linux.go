package launch

import (
	"bytes"
	"encoding/binary"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// LandlockGuardsSockets reports whether this kernel's Landlock can refuse a
// connection to a socket with a path, which it can from ABI 9.
func LandlockGuardsSockets() bool {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= 9
}

// refuseOutsideSockets leaves the calling thread able to connect only to sockets
// that it and its children make, those that the session's earlier commands
// made, and those in the session's own /dev/shm.
func refuseOutsideSockets() error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX | unix.LANDLOCK_ACCESS_FS_REFER}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	allow := func(path string, access uint64, only *boundSocket) error {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		if only != nil && !only.is(fd) {
			return unix.ESTALE
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	}
	// Any ruleset forbids renaming across directories unless it says otherwise.
	if err := allow("/", unix.LANDLOCK_ACCESS_FS_REFER, nil); err != nil {
		return err
	}
	if err := allow("/dev/shm", unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX, nil); err != nil {
		return err
	}
	for _, s := range sessionSockets() {
		_ = allow(s.path, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX, &s) // a socket left out stays shut
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// boundSocket is a socket and the file that binding it made.
type boundSocket struct {
	path          string
	inode, device uint32
}

// is tells the socket's own file from a link to a host's socket put in its place.
func (s *boundSocket) is(fd int) bool {
	var st unix.Stat_t
	const minorBits = 20 // of the kernel's own dev_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFSOCK &&
		uint32(st.Ino) == s.inode && unix.Major(st.Dev)<<minorBits|unix.Minor(st.Dev) == s.device
}

// From sock_diag(7).
const (
	diagRequestSize = 24
	diagMessageSize = 16
	diagStates      = 1<<10 | 1<<7 // listening, or unconnected
	diagShow        = 1 | 2        // name and file
	diagName        = 0
	diagFile        = 1
)

// sessionSockets lists the sockets of this network namespace, which holds the
// session's and no others.
func sessionSockets() (sockets []boundSocket) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	order := binary.NativeEndian
	request := make([]byte, unix.SizeofNlMsghdr+diagRequestSize)
	order.PutUint32(request, uint32(len(request)))
	order.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	order.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.SizeofNlMsghdr:]
	body[0] = unix.AF_UNIX
	order.PutUint32(body[4:], diagStates)
	order.PutUint32(body[12:], diagShow)
	if _, err := unix.Write(fd, request); err != nil {
		return nil
	}
	for buf := make([]byte, 32<<10); ; {
		n, err := unix.Read(fd, buf)
		if err != nil {
			return sockets
		}
		messages, _ := syscall.ParseNetlinkMessage(buf[:n])
		for _, m := range messages {
			if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return sockets
			}
			if s := parseSocket(m.Data[diagMessageSize:]); s.inode != 0 {
				sockets = append(sockets, s)
			}
		}
	}
}

func parseSocket(attrs []byte) (s boundSocket) {
	order := binary.NativeEndian
	for len(attrs) >= unix.SizeofRtAttr {
		size := int(order.Uint16(attrs))
		switch value := attrs[unix.SizeofRtAttr:size]; order.Uint16(attrs[2:]) {
		case diagName:
			s.path = string(bytes.TrimRight(value, "\x00"))
		case diagFile:
			s.inode, s.device = order.Uint32(value), order.Uint32(value[4:])
		}
		attrs = attrs[min((size+3)&^3, len(attrs)):]
	}
	return s
}
