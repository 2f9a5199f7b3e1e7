package endpoint

import (
	"path/filepath"
	"strconv"
	"syscall"
)

// withShortName calls use with another name for path, by way of its open directory.
func withShortName(path string, use func(string) error) error {
	dir, err := syscall.Open(filepath.Dir(path), syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(dir) }()
	return use("/proc/self/fd/" + strconv.Itoa(dir) + "/" + filepath.Base(path))
}
