package omnibox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/omnibox/launch"
)

// confinement is what every command gets besides its mounts.
var confinement = []string{"--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--new-session", "--die-with-parent"}

// marker names the directory that is a box's /dev/shm. It shows in the mount
// table of every boxed process, which cannot change or hide that table.
const marker = "policyd-box"

// maxArgs is a little under bwrap's limit.
const maxArgs = 8800

var landlockGuardsSockets = sync.OnceValue(launch.LandlockGuardsSockets)

// plan makes the way into the holder whose first process is pid, starting one
// for the usual box if that is 0.
func (p *Pool) plan(ctx context.Context, s *session, pid int, usual, spec *spec, ports []int) (*launch.Box, error) {
	bwrap, err := p.find("bwrap", "bubblewrap")
	if err != nil {
		return nil, err
	}
	nsenter, err := p.find("nsenter", "util-linux")
	if err != nil {
		return nil, err
	}
	landlock := !p.noLandlock && landlockGuardsSockets()
	filter, err := seccompFilter(landlock)
	if err != nil {
		return nil, err
	}
	mounts := spec.mounts()
	if 5*len(mounts) > maxArgs {
		return nil, fmt.Errorf("the box would need %d mounts, more than bwrap takes; have read and write rules name directories instead of many files", len(mounts))
	}
	if pid == 0 {
		if pid, err = p.startHolder(ctx, s, bwrap, usual.mounts(), ports); err != nil {
			return nil, err
		}
	}

	box := &launch.Box{
		Enter:    []string{nsenter, "--target", strconv.Itoa(pid), "--preserve-credentials", "-U", "-n", "-p", "-i", "-m", "--", bwrap},
		Args:     slices.Clone(confinement),
		Hook:     p.opts.Hook,
		Seccomp:  filter,
		Landlock: landlock,
		Inodes:   map[string]uint64{},
	}
	fresh := outdated(s.state.View, mounts)
	if len(fresh) > 0 && fresh[0].Path == "/" {
		// The real root can write /proc/sys with no capability at all.
		box.Args = append(append(box.Args, s.mountArgs(holderHost, "", fresh[:1])...), "--ro-bind", "/proc", "/proc")
		fresh = fresh[1:]
	} else {
		box.Args = append(box.Args, "--bind", holderView, "/")
	}
	box.Args = append(box.Args, "--dev", "/dev", "--bind", holderShm, "/dev/shm")
	box.Args = append(box.Args, s.mountArgs(holderHost, "", fresh)...)
	for _, m := range fresh {
		if m.Dir && (m.Access == read || m.Access == write) {
			box.Inodes[m.Path] = m.Inode
		}
	}
	return box, s.makeScratches(fresh)
}

// Boxed reports whether a process, usually a socket's peer, is inside a box of
// any policyd. One that has gone counts as boxed: it may have left the socket
// to a child.
func Boxed(pid int) bool {
	if pid <= 0 {
		return false // outside our PID namespace, and boxes are inside it
	}
	proc := "/proc/" + strconv.Itoa(pid)
	if theirs, err := os.Readlink(proc + "/ns/pid"); err == nil && theirs == pidNamespace() {
		return false
	}
	table, err := os.ReadFile(proc + "/mountinfo")
	return err != nil || bytes.Contains(table, []byte(" /"+marker+" /dev/shm "))
}

var pidNamespace = sync.OnceValue(func() string {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name
})

// git runs git in a box of its own, with nothing to write or reach, since a
// repository's settings can make any git command run a program.
func (p *Pool) git(dir, stdin string, args ...string) (string, error) {
	bwrap, noBwrap := p.find("bwrap", "bubblewrap")
	git, noGit := p.find("git", "git")
	filter, noFilter := seccompFilter(false)
	if err := errors.Join(noBwrap, noGit, noFilter); err != nil {
		return "", err
	}
	seccomp, err := launch.MemoryFile(filter)
	if err != nil {
		return "", err
	}
	defer seccomp.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, bwrap, slices.Concat(confinement, []string{
		"--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc", "--seccomp", "3",
		"--chdir", dir, "--", git, "--no-replace-objects", "-c", "core.commitGraph=false", "-c", "protocol.allow=never",
	}, args)...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_GRAFT_FILE=/dev/null", "GIT_NO_LAZY_FETCH=1"}
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader(stdin), []*os.File{seccomp}
	out, err := cmd.Output()
	return string(out), err
}
