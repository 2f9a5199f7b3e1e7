package harness

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// CheckManagedPrograms refuses a hook, or the daemon beside it, that someone
// other than the administrator could replace: every user would run their code.
func CheckManagedPrograms(hook string) error {
	target, err := filepath.EvalSymlinks(hook)
	if err != nil {
		return fmt.Errorf("%w; install policyd-hook beside policyd", err)
	}
	root, err := os.Stat("/")
	if err != nil {
		return err
	}
	for _, program := range []string{hook, filepath.Join(filepath.Dir(target), "policyd")} {
		if err := adminOnly(program, owner(root), 0); err != nil {
			return fmt.Errorf("a managed hook needs programs that only root can change, but %w; "+
				"as root, copy policyd and policyd-hook to a place such as /usr/local/bin and run that policyd", err)
		}
	}
	return nil
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// adminOnly checks every step of the way to path, through links. In a user
// namespace root's files show another id, so the owner of "/" counts as root.
func adminOnly(path string, admin uint32, links int) error {
	const maxLinks = 40
	for ; ; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
			return err
		case owner(info) != 0 && owner(info) != admin:
			return fmt.Errorf("%s belongs to user %d", path, owner(info))
		case links > maxLinks:
			return fmt.Errorf("%s is a loop of links", path)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := linkTarget(path)
			if err == nil {
				err = adminOnly(target, admin, links+1)
			}
			if err != nil {
				return err
			}
		case info.Mode()&0o022 != 0:
			return fmt.Errorf("others can write %s", path)
		case info.Mode()&0o001 == 0:
			return fmt.Errorf("other users cannot use %s", path)
		}
		if path == "/" {
			return nil
		}
	}
}

func linkTarget(link string) (string, error) {
	target, err := os.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return filepath.Clean(target), err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(link))
	return filepath.Join(dir, target), err
}
