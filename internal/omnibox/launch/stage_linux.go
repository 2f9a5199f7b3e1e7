package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// An order is what the last stage needs of a plan: NUL-terminated fields, each
// led by one of these letters.
const (
	fieldArg      = 'a'
	fieldCwd      = 'c'
	fieldEnv      = 'e'
	fieldInode    = 'i'
	fieldLandlock = 'l'
	fieldTerminal = 't'
)

func encodeOrder(p Plan) (order []byte, err error) {
	add := func(field byte, values ...string) {
		for _, v := range values {
			if strings.Contains(v, "\x00") {
				err = errors.New("an argument or variable holds a NUL byte")
			}
			order = append(append(append(order, field), v...), 0)
		}
	}
	add(fieldCwd, p.Cwd)
	add(fieldTerminal, p.terminals)
	add(fieldArg, p.Argv...)
	add(fieldEnv, p.Env...)
	for path, inode := range p.Box.Inodes {
		add(fieldInode, strconv.FormatUint(inode, 10)+" "+path)
	}
	if p.Box.Landlock {
		add(fieldLandlock, "")
	}
	return order, err
}

func decodeOrder(order []byte) Plan {
	p := Plan{Box: &Box{Inodes: map[string]uint64{}}}
	for field := range strings.FieldsFuncSeq(string(order), func(r rune) bool { return r == 0 }) {
		switch value := field[1:]; field[0] {
		case fieldArg:
			p.Argv = append(p.Argv, value)
		case fieldCwd:
			p.Cwd = value
		case fieldTerminal:
			p.terminals = value
		case fieldEnv:
			p.Env = append(p.Env, value)
		case fieldInode:
			inode, path, _ := strings.Cut(value, " ")
			p.Box.Inodes[path], _ = strconv.ParseUint(inode, 10, 64)
		case fieldLandlock:
			p.Box.Landlock = true
		}
	}
	return p
}

// stage runs inside the finished mounts and becomes the command. It exists
// because Landlock forbids mounting, and so must come after bwrap.
func stage() (int, error) {
	// Landlock binds one thread, and that one must call exec.
	runtime.LockOSThread()
	order, err := io.ReadAll(os.NewFile(fdOrder, "the order"))
	p := decodeOrder(order)
	if err != nil || len(p.Argv) == 0 {
		return 0, errors.New("the last stage got no command")
	}
	for path, inode := range p.Box.Inodes {
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); err != nil || st.Ino != inode {
			return 0, fmt.Errorf("%q was replaced while the box started", path)
		}
	}
	if err := unix.Chdir(p.Cwd); err != nil {
		return 0, fmt.Errorf("cannot enter the working directory %q: %w", p.Cwd, err)
	}
	if p.Box.Landlock {
		if err := refuseOutsideSockets(); err != nil {
			return 0, fmt.Errorf("cannot shut out the host's sockets: %w", err)
		}
	}
	// A descriptor that the harness leaked would reach past the mounts.
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return 0, err
	}
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	if p.terminals != "" {
		return lead(p, p.terminals)
	}
	if _, err := unix.Write(2, []byte{ready}); err != nil {
		return 0, err
	}
	if err := unix.Dup3(fdStderr, 2, 0); err != nil {
		return 0, err
	}
	err = start(p, func(path string, argv []string) error { return syscall.Exec(path, argv, p.Env) })
	return reportUnstarted(p.Argv[0], err), nil
}
