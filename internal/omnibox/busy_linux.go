package omnibox

import (
	"os"
	"slices"
	"strconv"
)

// busy reports whether the session has any process but its relay.
func (s *session) busy() bool {
	conn, pid := s.dial()
	if pid == 0 {
		return false
	}
	defer conn.Close()
	// Listed in rising order, so a process cannot hide by forking and exiting.
	proc, err := os.Open("/proc/" + strconv.Itoa(pid) + "/root/proc")
	if err != nil {
		return true
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	return err != nil || slices.ContainsFunc(names, func(name string) bool { return name != "1" && name[0] >= '1' && name[0] <= '9' })
}
