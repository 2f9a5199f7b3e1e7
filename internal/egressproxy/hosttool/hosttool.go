// Package hosttool runs one of the user's programs outside any box, to ask it for
// a secret or a setting, without running anything that a box could have planted.
package hosttool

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
	"time"
)

// MaxOutput is the most that a program may print.
const MaxOutput = 1 << 20

// Environ is a list of NAME=value, in which the last of a name wins.
type Environ []string

// Get returns the value of the first of names that is set and not empty.
func (e Environ) Get(names ...string) string {
	for _, name := range names {
		value := ""
		for _, entry := range e {
			if v, ok := strings.CutPrefix(entry, name+"="); ok {
				value = v
			}
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// Expand replaces a leading "~/" with HOME.
func (e Environ) Expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(e.Get("HOME"), rest)
	}
	return path
}

// Find returns the program's path. A name is looked for on PATH, less the
// directories that an agent may be able to write.
func (e Environ) Find(program string) (string, error) {
	if program = e.Expand(program); filepath.IsAbs(program) {
		return program, nil
	}
	for _, dir := range e.trustedPath() {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the daemon's PATH outside projects and the temp directory; give its full path", program)
}

// Command prepares argv to run in the root directory, where no project's settings apply.
func (e Environ) Command(ctx context.Context, argv ...string) (*exec.Cmd, error) {
	path, err := e.Find(argv[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = append(slices.Clone(e), "PATH="+strings.Join(e.trustedPath(), ":"))
	cmd.WaitDelay = time.Second
	return cmd, nil
}

// Output runs argv as Command does, and returns its standard output.
// Standard error is dropped: it may hold a secret.
func (e Environ) Output(ctx context.Context, argv ...string) ([]byte, error) {
	cmd, err := e.Command(ctx, argv...)
	if err != nil {
		return nil, err
	}
	var out cappedBuffer
	cmd.Stdout = &out
	err = cmd.Run()
	switch {
	case out.over:
		return nil, fmt.Errorf("%s printed more than %d bytes", argv[0], MaxOutput)
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // an agent that it left running may keep the pipe
		return out.data.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s did not finish in time", argv[0])
	}
	return nil, fmt.Errorf("%s failed: %w", argv[0], err)
}

func (e Environ) trustedPath() []string {
	home, temp := resolved(e.Get("HOME")), []string{resolved("/tmp"), resolved(os.TempDir())}
	dirs := slices.DeleteFunc(filepath.SplitList(e.Get("PATH")), func(dir string) bool {
		if !filepath.IsAbs(dir) {
			return true
		}
		for d := resolved(dir); d != "/"; d = filepath.Dir(d) {
			if slices.Contains(temp, d) || d != home && isProject(d) {
				return true
			}
		}
		return false
	})
	if len(dirs) == 0 { // an empty PATH means the current directory
		return []string{"/usr/bin", "/bin"}
	}
	return dirs
}

func isProject(dir string) bool {
	name := strings.ToLower(filepath.Base(dir))
	if name == "node_modules" || exists(dir, "pyvenv.cfg") {
		return true
	}
	// Homebrew and version managers (~/.nvm, ~/.pyenv) are git clones too.
	return exists(dir, ".git") && name[0] != '.' && name != "homebrew"
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return filepath.Clean(path)
}

type cappedBuffer struct {
	data bytes.Buffer
	over bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.over = b.data.Len()+len(p) > MaxOutput; b.over {
		return 0, bytes.ErrTooLarge
	}
	return b.data.Write(p)
}
