package endpoint

import (
	"os"
	"path/filepath"
)

// withShortName calls use with another name for path, by way of a symlink to its
// directory that lasts for the call. macOS has no /proc/self/fd to go through.
func withShortName(path string, use func(string) error) error {
	private, err := os.MkdirTemp("/tmp", "policyd")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(private) }()
	link := filepath.Join(private, "d")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
