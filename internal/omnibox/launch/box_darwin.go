package launch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageCommand is a hidden sub-command of policyd-hook.
const stageCommand = "__box-stage"

// Descriptors handed down through sandbox-exec. Until the last stage says that
// it is ready, descriptor 2 is a pipe to the client, which keeps the box's
// complaints apart from the command's.
const (
	fdStderr = 3 + iota
	fdOrder
)

// ready is what the last stage sends just before it becomes the command.
const ready = 0

// Main runs the program that lives inside a box. args are the arguments after
// the program's name.
func Main(args []string) (exit int, handled bool) {
	if len(args) == 0 || args[0] != stageCommand {
		return 0, false
	}
	exit, err := stage()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return notRun, true
	}
	return exit, true
}

// runBoxed starts sandbox-exec, which runs outside the box and so gets none of the command's environment.
func runBoxed(p Plan, signals <-chan os.Signal) (int, error) {
	order, feed, orderErr := os.Pipe()
	complaints, stderr, stderrErr := os.Pipe()
	defer complaints.Close()
	if err := errors.Join(orderErr, stderrErr); err != nil {
		return notRun, unstarted(err.Error())
	}
	argv := append(slices.Clone(p.Box.Enter), p.Box.Hook, stageCommand)
	pid, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{0, 1, stderr.Fd(), 2, order.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	_, _ = order.Close(), stderr.Close()
	// A stage that gets no whole order says so.
	_ = json.NewEncoder(feed).Encode(Plan{Argv: p.Argv, Cwd: p.Cwd, Env: p.Box.environment(p.Env)})
	_ = feed.Close()
	if err != nil {
		return notRun, unstarted(argv[0] + ": " + err.Error())
	}
	if said, _ := io.ReadAll(complaints); !bytes.HasSuffix(said, []byte{ready}) {
		wait(pid)
		return notRun, unstarted(string(said))
	}
	go func() {
		for s := range signals {
			_ = unix.Kill(-pid, s.(syscall.Signal)) // it leads its own process group
		}
	}()
	return wait(pid), nil
}

// environment leads a command to the session's gate, in place of a relay, and to its caches.
func (b *Box) environment(env []string) []string {
	token, addr, _ := strings.Cut(b.Gate, "@")
	_, port, _ := strings.Cut(addr, ":")
	relay := strconv.Itoa(ProxyPort)
	toGate := strings.NewReplacer("http://policyd:", "http://"+token+":", ":"+relay, ":"+port, "Port="+relay, "Port="+port)
	out := slices.Clone(b.Caches)
	for _, v := range env {
		if strings.Contains(v, "127.0.0.1") && strings.Contains(v, relay) {
			v = toGate.Replace(v)
		}
		name, _, _ := strings.Cut(v, "=")
		out = append(slices.DeleteFunc(out, func(cache string) bool { return strings.HasPrefix(cache, name+"=") }), v)
	}
	return out
}

// stage runs under the profile and becomes the command.
func stage() (int, error) {
	var p Plan
	order, err := io.ReadAll(os.NewFile(fdOrder, "the order"))
	if err != nil || json.Unmarshal(order, &p) != nil || len(p.Argv) == 0 {
		return 0, errors.New("the last stage got no command")
	}
	if err := unix.Chdir(p.Cwd); err != nil {
		return 0, fmt.Errorf("cannot enter the working directory %q: %w", p.Cwd, err)
	}
	// A descriptor that the harness leaked would reach past the profile.
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0, err
	}
	open, err := dir.Readdirnames(0)
	if err != nil {
		return 0, err
	}
	for _, name := range open {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	if _, err := unix.Write(2, []byte{ready}); err != nil {
		return 0, err
	}
	if err := unix.Dup2(fdStderr, 2); err != nil {
		return 0, err
	}
	err = start(p, func(path string, argv []string) error { return syscall.Exec(path, argv, p.Env) })
	return reportUnstarted(p.Argv[0], err), nil
}

func unstarted(complaint string) error {
	fix := "Run `policyd doctor`"
	if strings.Contains(complaint, "sandbox_apply") {
		fix = "Seatbelt does not nest, so turn the harness's own sandbox off"
	}
	return fmt.Errorf("the box could not be set up: %s. %s", strings.Join(strings.Fields(complaint), " "), fix)
}
