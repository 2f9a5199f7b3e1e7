package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/policyd/policyd/test/rig/scratch"
)

// boxRounds is enough for a median, of trials that take up to a tenth of a second.
const boxRounds = 100

// boxRows time a boxed true. codex is the path that scripts/tool gives, or "" to leave its rows out.
func (b *bench) boxRows(codex string) (rows []row) {
	for name, files := range map[string]int{"box": 0, "box, 200,000 files": 200_000} {
		w := &workspace{bench: b, Home: *b.home}
		w.Workspace = filepath.Join(w.Dir, fmt.Sprint("files-", files))
		w.Env = append(slices.Clone(w.Env), "CLAUDE_PROJECT_DIR="+w.Workspace, "CLAUDE_CODE_SESSION_ID="+w.session())
		b.sessions = append(b.sessions, w.session())
		filled := sync.OnceValue(func() error { return w.fill(files) })
		add := func(route string, subject, baseline trial, against string, within float64) {
			rows = append(rows, row{name: name + ": " + route, subject: subject, against: against, within: within, rounds: boxRounds,
				baseline: func(round int) (time.Duration, error) {
					if err := filled(); err != nil {
						return 0, err
					}
					return baseline(round)
				}})
		}
		add("hook's path", w.redeem, w.bwrap(), "bare bwrap", 1.5)
		if codex != "" {
			add("hook's path", w.redeem, w.codex(codex), "codex sandbox", 1.0/3)
			add("policyd run", w.run, w.codex(codex), "codex sandbox", 1.0/2)
		}
	}
	slices.SortStableFunc(rows, func(x, y row) int { return len(x.name) - len(y.name) })
	return rows
}

// workspace is a repository of its own in the bench's home, with one session.
type workspace struct {
	scratch.Home
	bench *bench
}

func (w *workspace) session() string { return filepath.Base(w.Workspace) }

// fill makes the repository, and has git track its files.
func (w *workspace) fill(files int) error {
	const perDir = 100
	err := os.MkdirAll(w.Workspace, 0o700)
	for i := 0; i < files && err == nil; i++ {
		err = w.Write(fmt.Sprintf("%s/%d/%d/%d.go", w.session(), i/perDir/perDir, i/perDir, i), "")
	}
	if err == nil {
		_, err = quiet(w.Command("/bin/sh", "-c", "git init -q && git add ."))
	}
	return err
}

// quiet times a command that must succeed.
func quiet(cmd *exec.Cmd) (time.Duration, error) {
	took, said, err := timed(cmd, nil)
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd.Path, err, said)
	}
	return took, err
}

// redeem has the hook issue a ticket, and times the shell prefix as it redeems
// that. The log's count shows that no command was decided afresh.
func (w *workspace) redeem(int) (time.Duration, error) {
	w.bench.calls++
	payload, _ := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": w.session(), "cwd": w.Workspace, "permission_mode": "default",
		"tool_use_id": fmt.Sprint("toolu_", w.bench.calls), "tool_name": "Bash", "tool_input": map[string]string{"command": "true"},
	})
	if _, _, err := timed(w.Command("policyd-hook", "claude-code", "--home", w.Dir+"/.policyd"), payload); err != nil {
		return 0, err
	}
	cwdFile := fmt.Sprintf("/tmp/claude-%x-cwd", os.Getpid())
	prefix := w.Command(w.Dir+"/.policyd/bin/claude-code-shell", "shopt -u extglob 2>/dev/null || true && eval 'true' < /dev/null && pwd -P >| "+cwdFile)
	prefix.Env = slices.DeleteFunc(slices.Clone(prefix.Env), func(v string) bool { return strings.HasPrefix(v, "CLAUDE_PROJECT_DIR=") })
	took, err := quiet(prefix)
	return took, errors.Join(err, os.Remove(cwdFile))
}

// run is policyd run as people type it, which starts and ends a session each time.
func (w *workspace) run(int) (time.Duration, error) {
	w.bench.calls++
	return quiet(w.Command("policyd", "run", "--", "true"))
}

// bwrap runs true under bubblewrap alone, with the mounts that --explain lists.
func (w *workspace) bwrap() trial {
	argv := sync.OnceValues(func() ([]string, error) {
		var box struct {
			Mounts []struct{ Path, Access, Link string }
		}
		out, err := w.Policyd("run", "--explain", "--json", "--", "true")
		if err := errors.Join(err, json.Unmarshal([]byte(out), &box)); err != nil {
			return nil, err
		}
		program, err := exec.LookPath("bwrap")
		args, seal := []string{program, "--unshare-all", "--new-session", "--die-with-parent"}, []string{}
		for _, m := range box.Mounts {
			switch info, _ := os.Stat(m.Path); {
			case m.Access == "watched":
			case m.Access == "link":
				args = append(args, "--symlink", m.Link, m.Path)
			case m.Access == "private":
				args = append(args, "--bind", w.Workspace+"/.git/refs", m.Path) // any directory costs the same
			case m.Access == "write":
				args = append(args, "--bind", m.Path, m.Path)
			case m.Access == "read":
				args = append(args, "--ro-bind", m.Path, m.Path)
			case info != nil && info.IsDir():
				args, seal = append(args, "--tmpfs", m.Path), append(seal, "--remount-ro", m.Path)
			default:
				args = append(args, "--ro-bind", "/dev/null", m.Path)
			}
		}
		return slices.Concat(args, seal, []string{"--dev", "/dev", "--proc", "/proc", "--", "true"}), err
	})
	return func(int) (time.Duration, error) {
		args, err := argv()
		if err != nil {
			return 0, err
		}
		return quiet(w.Command(args[0], args[1:]...))
	}
}

// timingsCommand makes this program time a command once for each byte that it reads.
const timingsCommand = "__timings"

// codex times the native program, without npm's wrapper. It runs in a network
// namespace with no way out, which is made once so as not to count against it.
func (w *workspace) codex(tool string) trial {
	var ask io.Writer
	var answers io.Reader
	start := sync.OnceValue(func() error {
		native, _ := filepath.Glob(filepath.Join(tool, "../../node_modules/@openai/codex-*/vendor/*/bin/codex"))
		if len(native) != 1 {
			return fmt.Errorf("found no native program behind %s", tool)
		}
		cmd := w.Command("/proc/self/exe", timingsCommand, native[0], "sandbox", "--permission-profile", ":workspace", "--", "true")
		cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		}
		var askErr, answersErr error
		ask, askErr = cmd.StdinPipe()
		answers, answersErr = cmd.StdoutPipe()
		return errors.Join(askErr, answersErr, cmd.Start()) // it ends when this process does
	})
	return func(int) (took time.Duration, err error) {
		if err = start(); err == nil {
			_, _ = ask.Write([]byte{0})
			_, err = fmt.Fscanln(answers, &took)
		}
		return took, err
	}
}

func serveTimings(args []string) (handled bool) {
	if len(args) < 2 || args[0] != timingsCommand {
		return false
	}
	for {
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return true
		}
		took, err := quiet(exec.Command(args[1], args[2:]...))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return true
		}
		fmt.Println(int64(took))
	}
}
