// Package launch carries out a plan that package omnibox made: it starts one
// command, boxed or bare, and stays as its parent. It also holds the two
// programs that run inside a box, the relay and the last stage before the command.
//
// policyd-hook links it, so it imports nothing that is slow to start.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ProxyPort is where the relay listens on the loopback of every box.
const ProxyPort = 18473

// The sockets in a session's directory, which no command can see.
const (
	// ProxySocket is served by the daemon.
	ProxySocket = "proxy.sock"
	// ControlSocket is served by the relay. It takes a line of the host ports to
	// forward, answers with an empty line, and counts that as activity.
	ControlSocket = "relay.sock"
)

// Other lines that ControlSocket takes begin with one of these words.
const (
	ControlListening = "listening" // answered with the ports of the session's servers
	ControlDial      = "dial"      // and a port: the connection then leads to that server
	ControlIdle      = "idle"      // and a duration: the session's new idle time
)

// Plan says how to start one command.
type Plan struct {
	Argv []string `json:"argv"`
	Env  []string `json:"env"`
	Cwd  string   `json:"cwd"`
	// Box is nil only when Outside is set, so an empty plan runs nothing.
	Box     *Box `json:"box,omitempty"`
	Outside bool `json:"outside,omitempty"`

	report func(symptoms []string)
	// terminals has the digit of each stream that is to be the box's own terminal.
	terminals string
}

// Box is the way into a session's computer.
type Box struct {
	// Enter is the command line that joins the session and ends in bwrap.
	Enter []string `json:"enter"`
	// Args are bwrap's namespace and mount options.
	Args []string `json:"args"`
	// Hook is the program that runs the last stage.
	Hook    string `json:"hook"`
	Seccomp []byte `json:"seccomp"`
	// Landlock has the last stage refuse sockets made outside the session.
	// Without it, Seccomp forbids unix sockets.
	Landlock bool `json:"landlock,omitempty"`
	// Inodes are the directories as the daemon saw them. One that a running
	// process has swapped since then stops the command.
	Inodes map[string]uint64 `json:"inodes,omitempty"`

	// On macOS, Enter is sandbox-exec's command line, Gate is the session's proxy as
	// token@host:port, and Caches are the variables that lead to its own caches.
	Gate   string   `json:"gate,omitempty"`
	Caches []string `json:"caches,omitempty"`
}

// Bare is the plan for a command that was approved to run outside the box.
func Bare(argv, env []string, cwd string) Plan {
	return Plan{Argv: argv, Env: env, Cwd: cwd, Outside: true}
}

// Run starts the command on this process's streams, passes signals on, and
// returns its exit status as a shell would: 128 plus a fatal signal's number,
// 127 for a missing program. After an error the command has not run.
func Run(p Plan) (exit int, err error) { return Watch(p, func([]string) {}) }

// Watch is Run, and reports the lines of a boxed command's output that have a Symptom.
func Watch(p Plan, report func(symptoms []string)) (exit int, err error) {
	p.report = report
	if len(p.Argv) == 0 || (p.Box == nil && !p.Outside) {
		return notRun, errors.New("the daemon sent no plan for this command; run `policyd stop`, so that a daemon of this version starts")
	}
	signals := catchSignals()
	defer close(signals)
	defer signal.Stop(signals)
	if p.Box != nil {
		return runBoxed(p, signals)
	}
	return runBare(p, signals)
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH} {
		if !signal.Ignored(s) { // under nohup, the command inherits the indifference
			signal.Notify(signals, s)
		}
	}
	return signals
}

// Exit statuses that shells agree on.
const (
	notRun   = 126
	notFound = 127
)

func runBare(p Plan, signals <-chan os.Signal) (int, error) {
	if _, err := os.Stat(p.Cwd); err != nil && p.Cwd != "" {
		return notRun, fmt.Errorf("cannot enter the working directory: %w; change to one that exists", err)
	}
	attr := &syscall.ProcAttr{Dir: p.Cwd, Env: p.Env, Files: []uintptr{0, 1, 2}}
	var pid int
	if err := start(p, func(path string, argv []string) (err error) {
		pid, err = syscall.ForkExec(path, argv, attr)
		return err
	}); err != nil {
		return reportUnstarted(p.Argv[0], err), nil
	}
	go func() {
		for s := range signals {
			if !terminalDelivers(s) {
				_ = unix.Kill(pid, s.(syscall.Signal))
			}
		}
	}()
	return wait(pid), nil
}

// terminalDelivers reports whether a child in our process group has had s already.
func terminalDelivers(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT && s != unix.SIGWINCH {
		return false
	}
	group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// start finds the program on the command's own PATH, as execvp does.
func start(p Plan, exec func(path string, argv []string) error) error {
	try := func(path string) error {
		err := exec(path, p.Argv)
		if errors.Is(err, unix.ENOEXEC) {
			return exec("/bin/sh", append([]string{"sh", path}, p.Argv[1:]...))
		}
		return err
	}
	if strings.Contains(p.Argv[0], "/") {
		return try(p.Argv[0])
	}
	dirs := "/usr/local/bin:/usr/bin:/bin"
	for _, v := range p.Env {
		if value, ok := strings.CutPrefix(v, "PATH="); ok {
			dirs = value
		}
	}
	for _, dir := range filepath.SplitList(dirs) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(p.Cwd, dir)
		}
		path := filepath.Join(dir, p.Argv[0])
		if info, err := os.Stat(path); err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return try(path)
		}
	}
	return fs.ErrNotExist
}

func reportUnstarted(program string, err error) int {
	if errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "policyd: %q: command not found\n", program)
		return notFound
	}
	fmt.Fprintf(os.Stderr, "policyd: %q: %v\n", program, err)
	return notRun
}

func wait(pid int) int { return waitThrough(pid, func(syscall.Signal) {}) }

// waitThrough waits for a child to end, and calls stopped each time that it stops.
func waitThrough(pid int, stopped func(syscall.Signal)) int {
	var status syscall.WaitStatus
	for {
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 1
		case status.Stopped():
			stopped(status.StopSignal())
		case status.Signaled():
			return 128 + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}
