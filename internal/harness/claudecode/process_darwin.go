package claudecode

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

const managedDir = "/Library/Application Support/ClaudeCode"

// These describe a process as it was started, which no settings file can
// change. They give zero values for one that is gone or out of reach.

func processArgs(pid int) []string {
	_, args, _ := procArgs(pid)
	return args
}

func processEnv(pid int) []string {
	_, _, env := procArgs(pid)
	return env
}

func processProgram(pid int) string {
	program, _, _ := procArgs(pid)
	return program
}

func processParent(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

// procArgs reads kern.procargs2: the count of arguments, the program, padding,
// the arguments, then the environment.
func procArgs(pid int) (program string, args, env []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return "", nil, nil
	}
	program, rest, _ := strings.Cut(string(data[4:]), "\x00")
	fields := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(int(binary.NativeEndian.Uint32(data)), len(fields))
	return program, fields[:count], fields[count:]
}
