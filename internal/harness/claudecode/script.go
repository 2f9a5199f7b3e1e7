package claudecode

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

// hookShell is the shell in which the CLI runs hooks.
const hookShell = "/bin/sh"

// shellNeeds are the entries of the configuration directory that commands read.
var shellNeeds = []string{"shell-snapshots", "skills", "plugins", "session-env", rmGuardDir}

// Script implements harness.Adapter.
func (a *adapter) Script(text string, from harness.Caller) (harness.Script, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return harness.Script{}, errors.New("the shell prefix was given no command")
	case len(text) > action.MaxCommandBytes:
		return harness.Script{}, fmt.Errorf("the command is over the limit of %d MiB", action.MaxCommandBytes>>20)
	case !filepath.IsAbs(from.Cwd):
		return harness.Script{}, errors.New("the shell prefix has no working directory")
	}
	s := a.session(from, from.Cwd)
	// A shell may stand between the CLI and the prefix.
	s.starters = append(s.starters, processParent(from.Parent))
	script := harness.Script{
		Action: action.Action{
			Kind: action.KindCommand, Harness: Name, Tool: "Bash", Command: text, Cwd: from.Cwd,
			Session: cmp.Or(from.Env[sessionVar], fmt.Sprintf("%s-%d", Name, from.Parent)),
		},
		Argv: []string{toolShell(from.Env), "-c", text},
	}
	// A hook always has the project directory, and its text may be a skill's
	// work, so it cannot add set-up of its own to a tool's command.
	if w, ok := s.unwrap(text); ok && (w.inert || from.Env[projectVar] == "") {
		if script.Wrapped = w.command; w.inert {
			script.Action.Command = w.command
		}
		script.Writable = s.tempDir(filepath.Dir(w.cwdFile))
	} else {
		// The CLI sets the project directory for hooks and servers alone. In a
		// tool's environment it could only be a repository's claim.
		if origin := absOrEmpty(from.Env[projectVar]); origin != "" && from.Env[execVar] == "" {
			script.Origin, script.Argv[0] = origin, hookShell
		}
		if file, server := s.registered(text); file != "" {
			if server { // so that the CLI's signals reach the server itself
				text = "exec " + text
			}
			script.Registered, script.Argv = file, []string{hookShell, "-c", text}
			return script, nil
		}
	}
	script.Readable = s.readable()
	return script, nil
}

// toolShell is the bash or zsh that the CLI chose, which it passes on as SHELL.
func toolShell(env map[string]string) string {
	shell := absOrEmpty(env["SHELL"])
	if name := filepath.Base(shell); strings.Contains(name, "bash") || strings.Contains(name, "zsh") {
		return shell
	}
	return "/bin/bash"
}

// readable trusts a variable only where something else bears it out: the
// configuration directory by an installation, the binary by the running CLI.
func (s session) readable() []string {
	var paths []string
	for _, name := range shellNeeds {
		path := filepath.Join(s.trustedConfig(), name)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	// The snapshot turns grep and find into calls to the CLI's binary.
	if binary := absOrEmpty(s.from.Env[execVar]); binary != "" {
		for _, pid := range s.starters {
			if program := processProgram(pid); sameFile(program, binary) {
				if real, err := filepath.EvalSymlinks(program); err == nil {
					return append(paths, real)
				}
			}
		}
	}
	return paths
}

func (s session) trustedConfig() string {
	if fallback := defaultConfig(s.site); s.config != fallback && !installedIn(s.site, s.config) {
		return fallback
	}
	return s.config
}

// tempDir passes the directory of the CLI's cwd file if it is the usual one, or
// one that the user chose: at the CLI's launch, or in their own settings.
func (s session) tempDir(dir string) []string {
	if dir == "/tmp" || dir == "/private/tmp" {
		return []string{dir}
	}
	real, err := filepath.EvalSymlinks(dir)
	home, _ := filepath.EvalSymlinks(s.site.UserHome)
	if err != nil || within(home, real) {
		return nil
	}
	settings := s.files.load(s.trustedConfig() + "/settings.json")
	for _, name := range []string{"CLAUDE_CODE_TMPDIR", "TMPDIR"} {
		chosen := append(s.launchValues(name), at[string](settings, "env", name))
		if slices.ContainsFunc(chosen, func(path string) bool { return absOrEmpty(path) == dir }) {
			return []string{dir}
		}
	}
	return nil
}

// launchValues gives a variable as it was when the CLI started, before any settings.
func (s session) launchValues(name string) []string {
	for _, pid := range s.starters {
		env := processEnv(pid)
		// The shell between the CLI and the prefix has the CLI's id, and its settings.
		if slices.Contains(env, "CLAUDE_PID="+s.from.Env["CLAUDE_PID"]) {
			continue
		}
		for _, entry := range env {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return []string{value}
			}
		}
		break
	}
	return nil
}

// within reports whether a clean path is dir or lies below it.
func within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
