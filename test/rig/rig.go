// Package rig runs the real policyd, and real agents, on pretend machines.
//
// A test package calls Main from its TestMain. On Linux its tests then run in
// namespaces of their own: the network is loopback alone, /etc and /tmp are
// private copies, and no process outlives the run. Each test calls New for a
// Machine: a scratch home with a git workspace and an empty environment.
package rig

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// stageVar carries the stage's path into the re-executed test binary.
const stageVar = "POLICYD_RIG_STAGE"

// stage is the directory that holds one run's programs, in bin, and homes.
var stage string

// Main builds policyd, fetches the named tools or toolchains, runs the
// package's tests in isolation, and exits.
func Main(m *testing.M, tools ...string) {
	status, err := run(m, tools)
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		status = 1
	}
	os.Exit(status)
}

func run(m *testing.M, tools []string) (int, error) {
	if stage = os.Getenv(stageVar); stage != "" {
		// These tests mostly wait, so more can run at once than there are cores. -parallel overrides this.
		if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.NumCPU())); err != nil {
			return 0, err
		}
		return resume(m)
	}
	// Temp is writable in a box, so homes must lie elsewhere.
	cache, err := os.UserCacheDir()
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return 0, err
	}
	if stage, err = os.MkdirTemp(cache, "policyd-test-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(stage)
	if err := furnish(tools); err != nil {
		return 0, err
	}
	return isolate(m)
}

// furnish puts the product and the tools in the stage's bin.
func furnish(tools []string) error {
	bin := filepath.Join(stage, "bin")
	for _, dir := range []string{bin, filepath.Join(stage, "home")} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.Chmod(stage, 0o755); err != nil {
		return err
	}
	root, err := checkout()
	if err != nil {
		return err
	}
	build := exec.Command("go", "build", "-ldflags=-w", "-o", bin, "./cmd/policyd", "./cmd/policyd-hook")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building policyd: %w\n%s", err, out)
	}
	for _, name := range tools {
		if _, ok := toolchains[name]; ok {
			if err := linkToolchain(root, name); err != nil {
				return err
			}
			continue
		}
		fetch := exec.Command(filepath.Join(root, "scripts", "tool"), name)
		fetch.Stderr = os.Stderr
		out, err := fetch.Output()
		if err != nil {
			return fmt.Errorf("scripts/tool %s: %w", name, err)
		}
		if err := place(strings.TrimSpace(string(out)), filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}

// checkout finds the root of the module from the test's directory.
func checkout() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		} else if dir == "/" {
			return "", fmt.Errorf("the test is not inside a module: %w", err)
		}
	}
	return "", err
}

// place makes a program appear at another path. Claude Code is 300 MB, so it is
// copied only where a hard link cannot reach.
func place(program, path string) error {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return err
	}
	if os.Link(program, path) == nil {
		return nil
	}
	return copyFile(program, path, 0o755)
}

func copyFile(from, to string, mode os.FileMode) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer dst.Close()
	_, err = io.Copy(dst, src)
	return err
}
