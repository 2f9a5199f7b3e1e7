package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/policyd/policyd/test/rig/scratch"
	"github.com/tidwall/gjson"
)

// rows lists the targets. Every call differs by its round, so no cache of verdicts could help.
func (b *bench) rows() []row {
	hook := func(name, verdict, tool, key, format string) row {
		return row{name: "hook: " + name, subject: b.hook(verdict, tool, key, format), baseline: b.empty, against: "empty Go program", within: 2}
	}
	return []row{
		hook("simple command", "allow", "Bash", "command", "git log -n %d"),
		hook("five-part command", "allow", "Bash", "command", "mkdir -p out && go test ./... 2>&1 | tee out/%d.log | grep -v '^ok' | tail -20"),
		hook("denied command", "deny", "Bash", "command", "touch ~/.policyd/%d.rego"),
		hook("file read", "allow", "Read", "file_path", b.home.Workspace+"/src/%d.go"),
	}
}

// bench is a scratch home with policyd installed for Claude Code.
type bench struct {
	home  *scratch.Home
	calls int // of the hook, each of which must leave a record
	// sessions may have boxes, which would outlive the daemon.
	sessions []string
}

func setUp(home *scratch.Home) (*bench, error) {
	build := exec.Command("go", "build", "-o", home.Dir, "github.com/policyd/policyd/test/bench/empty")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the empty program: %w\n%s", err, out)
	}
	if _, err := home.Policyd("install", "claude-code", "--yes"); err != nil {
		return nil, err
	}
	settings, err := os.ReadFile(filepath.Join(home.Dir, ".claude", "settings.json"))
	home.Env = append(home.Env, "CLAUDE_PROJECT_DIR="+home.Workspace,
		"CLAUDE_CODE_SHELL_PREFIX="+gjson.GetBytes(settings, "env.CLAUDE_CODE_SHELL_PREFIX").String())
	return &bench{home: home}, err
}

func (b *bench) empty(int) (time.Duration, error) {
	took, _, err := timed(b.home.Command(filepath.Join(b.home.Dir, "empty")), nil)
	return took, err
}

// hook is a whole PreToolUse call, from starting the process to its exit.
func (b *bench) hook(verdict, tool, key, format string) trial {
	return func(round int) (time.Duration, error) {
		b.calls++
		payload, err := json.Marshal(map[string]any{
			"hook_event_name": "PreToolUse", "session_id": "bench", "cwd": b.home.Workspace, "permission_mode": "default",
			"tool_use_id": fmt.Sprint("toolu_", b.calls), "tool_name": tool, "tool_input": map[string]string{key: fmt.Sprintf(format, round)},
		})
		if err != nil {
			return 0, err
		}
		took, reply, err := timed(b.home.Command("policyd-hook", "claude-code", "--home", b.home.Dir+"/.policyd"), payload)
		if gjson.Get(reply, "hookSpecificOutput.permissionDecision").String() != verdict {
			err = errors.Join(err, fmt.Errorf("want %s, got %q", verdict, reply))
		}
		return took, err
	}
}

func (b *bench) endSessions() (err error) {
	for _, id := range b.sessions {
		payload, _ := json.Marshal(map[string]string{"hook_event_name": "SessionEnd", "session_id": id, "cwd": b.home.Workspace})
		_, _, endErr := timed(b.home.Command("policyd-hook", "claude-code", "--home", b.home.Dir+"/.policyd"), payload)
		err = errors.Join(err, endErr)
	}
	return err
}

func (b *bench) checkLog() error {
	log, err := b.home.Policyd("log", "--format", "jsonl", "--limit", "0")
	if records := strings.Count(log, "\n"); err == nil && records != b.calls {
		return fmt.Errorf("%d calls left %d records", b.calls, records)
	}
	return err
}

// timed runs a process on pipes that are filled before it starts and read after
// it ends, so that no copying of ours pads the baseline. Input and output must
// each fit a pipe's buffer.
func timed(cmd *exec.Cmd, input []byte) (time.Duration, string, error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return 0, "", err
	}
	defer stdin.Close()
	_, err = feed.Write(input)
	if err := errors.Join(err, feed.Close()); err != nil {
		return 0, "", err
	}
	drain, stdout, err := os.Pipe()
	if err != nil {
		return 0, "", err
	}
	defer drain.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout

	start := time.Now()
	err = cmd.Run()
	took := time.Since(start)

	stdout.Close()
	output, readErr := io.ReadAll(drain)
	return took, string(output), errors.Join(err, readErr)
}
