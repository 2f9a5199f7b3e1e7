package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// mountedStage is where tests see the stage: a short path that is neither temp
// nor below a home that only its owner can enter.
const mountedStage = "/srv"

// isolate re-executes the test binary as the first process of new namespaces.
func isolate(*testing.M) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVar+"="+stage)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	cmd.SysProcAttr = attr

	// Pdeathsig fires when the starting thread ends.
	runtime.LockOSThread()
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot create namespaces (see docs/testing.md): %w", err)
	}
	go func() {
		<-interrupted
		_ = cmd.Process.Kill() // It fails only if the tests have ended already.
	}()
	if err := cmd.Wait(); err != nil {
		return 1, nil
	}
	return 0, nil
}

// resume is the re-executed binary. As process 1 it lays out the namespaces and
// then reaps orphans, such as a stopped daemon, while its child runs the tests.
func resume(m *testing.M) (int, error) {
	if os.Getpid() != 1 {
		return m.Run(), nil
	}
	if err := errors.Join(raiseLoopback(), layMounts()); err != nil {
		return 0, fmt.Errorf("cannot lay out the namespaces (see docs/testing.md): %w", err)
	}
	// bwrap refuses to start with inherited capabilities, and they belong to a thread.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return 0, err
	}
	if err := errors.Join(os.Setenv(stageVar, mountedStage), os.Unsetenv("TMPDIR")); err != nil {
		return 0, err
	}
	tests, err := os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
		if pid == tests.Pid {
			return status.ExitStatus(), nil
		}
	}
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

func layMounts() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	etc, tmp := filepath.Join(stage, "etc"), filepath.Join(stage, "tmp")
	if err := errors.Join(copyEtc(etc), makeTemp(tmp), mountToolchains()); err != nil {
		return err
	}
	// The stage may itself lie under /tmp, so /tmp is covered last, by way of the stage's new path.
	return errors.Join(bind(etc, "/etc"), bind(stage, mountedStage), bind(filepath.Join(mountedStage, "tmp"), "/tmp"))
}

// mountToolchains turns each toolchain's link into a mount, since its target may
// lie in a home that the tests' user cannot enter.
func mountToolchains() error {
	for name := range toolchains {
		link := toolchainDir(name)
		if dir, err := os.Readlink(link); err == nil {
			if err := errors.Join(os.Remove(link), os.Mkdir(link, 0o755), bind(dir, link), readOnly(link)); err != nil {
				return err
			}
		}
	}
	return nil
}

func readOnly(mount string) error {
	return unix.MountSetattr(unix.AT_FDCWD, mount, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func bind(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", to, err)
	}
	return nil
}

// makeTemp makes an empty /tmp that still shows the checkout and go test's own
// files, if those are in the real one.
func makeTemp(tmp string) error {
	if err := errors.Join(os.Mkdir(tmp, 0o777), os.Chmod(tmp, 0o777|os.ModeSticky)); err != nil {
		return err
	}
	root, err := checkout()
	if err != nil {
		return err
	}
	for _, dir := range []string{root, filepath.Dir(os.Args[0])} {
		if rest, ok := strings.CutPrefix(dir, "/tmp/"); ok {
			at := filepath.Join(tmp, rest)
			if err := errors.Join(os.MkdirAll(at, 0o755), bind(dir, at)); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyEtc copies what anyone may read of /etc, less this machine's own managed
// settings, and gives it accounts that name no real home.
func copyEtc(etc string) error {
	uid, gid := account()
	own := map[string]string{
		"policyd": "", "claude-code": "", "codex": "",
		"passwd": fmt.Sprintf("root:x:0:0::%[1]s/root:/bin/bash\n%[2]s:x:%[3]d:%[4]d::%[1]s/%[2]s:/bin/bash\n", mountedStage+"/home", User, uid, gid),
		"group":  fmt.Sprintf("root:x:0:\n%s:x:%d:\n", User, gid),
		"hosts":  "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 " + strings.Join(Names, " ") + "\n",
	}
	err := filepath.WalkDir("/etc", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, "/etc")
		_, replaced := own[strings.TrimPrefix(name, "/")]
		switch skip := replaced || info.Mode()&0o004 == 0; {
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip:
		case entry.IsDir():
			return os.Mkdir(etc+name, 0o755)
		case entry.Type().IsRegular():
			return copyFile(path, etc+name, info.Mode().Perm())
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(target, etc+name))
		}
		return nil
	})
	for name, text := range own {
		if text != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(etc, name), []byte(text), 0o644))
		}
	}
	return err
}

// becomeRoot gives a developer's machine a user namespace in which they are
// root. All its processes join the same one, as they would share a real root.
func (m *Machine) becomeRoot() {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	m.must(holder.Start())
	m.t.Cleanup(func() {
		m.must(holder.Process.Kill())
		_ = holder.Wait() // It reports the kill.
	})
	m.launcher = []string{"nsenter", "--preserve-credentials", "--user", "--target", fmt.Sprint(holder.Process.Pid)}
}
