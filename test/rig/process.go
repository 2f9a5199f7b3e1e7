package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every process, so that a hang fails one test and not the run.
const patience = 90 * time.Second

// Result is what a finished process left.
type Result struct {
	Stdout, Stderr string
	Exit           int // 128 plus the signal, if one ended it

	t    testing.TB
	argv []string
}

func (r Result) String() string {
	return fmt.Sprintf("%s: exit %d\nstdout: %s\nstderr: %s", clip(fmt.Sprintf("%q", r.argv)), r.Exit, clip(r.Stdout), clip(r.Stderr))
}

// OK ends the test unless the process succeeded.
func (r Result) OK() Result {
	r.t.Helper()
	if r.Exit != 0 {
		r.t.Fatal(r)
	}
	return r
}

// Want fails the test unless the process had this exit status and printed each
// of the texts, in any letter case.
func (r Result) Want(exit int, texts ...string) {
	r.t.Helper()
	output := strings.ToLower(r.Stdout + r.Stderr)
	lacks := func(text string) bool { return !strings.Contains(output, strings.ToLower(text)) }
	if r.Exit != exit || slices.ContainsFunc(texts, lacks) {
		r.t.Errorf("want exit %d and %q from %v", exit, texts, r)
	}
}

func clip(text string) string {
	const limit = 4000
	if len(text) > limit {
		return text[:limit/2] + " … " + text[len(text)-limit/2:]
	}
	return text
}

// Program finds a program on the machine's PATH.
func (m *Machine) Program(name string) string {
	m.t.Helper()
	if strings.Contains(name, "/") {
		return m.Path(name)
	}
	for _, dir := range filepath.SplitList(m.Env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	m.t.Fatalf("%s is not installed; run the tests with \"make test\"", name)
	return ""
}

// Command prepares a process in the workspace, as the machine's user.
func (m *Machine) Command(program string, args ...string) *exec.Cmd {
	m.t.Helper()
	argv := slices.Concat(m.launcher, []string{m.Program(program)}, args)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	m.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = m.Workspace, 5*time.Second
	for name, value := range m.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// A session of its own keeps the process off the developer's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if m.uid != os.Getuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(m.uid), Gid: uint32(m.gid)}
	}
	return cmd
}

// Start starts a prepared process and returns the function that waits for it.
func (m *Machine) Start(cmd *exec.Cmd) (wait func() Result) {
	m.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	m.must(cmd.Start())
	return func() Result {
		m.t.Helper()
		if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			m.t.Errorf("%s: %v", cmd.Path, err)
		}
		r := Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: cmd.ProcessState.ExitCode(), t: m.t, argv: cmd.Args}
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			r.Exit = 128 + int(status.Signal())
		}
		return r
	}
}

// Run runs a program to its end.
func (m *Machine) Run(program string, args ...string) Result {
	m.t.Helper()
	return m.Start(m.Command(program, args...))()
}

// Pipe runs a program to its end with text on its standard input.
func (m *Machine) Pipe(stdin, program string, args ...string) Result {
	m.t.Helper()
	cmd := m.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return m.Start(cmd)()
}
