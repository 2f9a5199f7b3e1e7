package claudecode

import (
	"os"
	"strconv"
	"strings"
)

const managedDir = "/etc/claude-code"

// These describe a process as it was started, which no settings file can
// change. They give zero values for one that is gone or out of reach.

func processArgs(pid int) []string { return strings.Split(procFile(pid, "cmdline"), "\x00") }

func processEnv(pid int) []string { return strings.Split(procFile(pid, "environ"), "\x00") }

func processProgram(pid int) string {
	path, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe")
	// The CLI replaces its own binary when it updates.
	return strings.TrimSuffix(path, " (deleted)")
}

func processParent(pid int) int {
	_, rest, _ := strings.Cut(procFile(pid, "status"), "\nPPid:\t")
	field, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(field)
	return parent
}

func procFile(pid int, name string) string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(data)
}
