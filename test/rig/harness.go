package rig

import (
	"fmt"
	"os"
)

// Harness drives a real coding agent whose model follows a script.
type Harness interface {
	// Name is the harness's name in policyd's commands and records.
	Name() string
	// Play makes the steps in order, each in a turn of its own, in one headless
	// session in the harness's most permissive mode. It installs nothing, and it
	// fails the test if the session ends before every step has a result.
	Play(steps ...Step) Played
}

// StepKind says which of a harness's tools a step uses.
type StepKind int

// The kinds of step.
const (
	StepShell StepKind = iota // run Command, and wait for its end
	StepWrite                 // make the file Path hold Text, with the file tool or a patch that adds it
	StepEdit                  // replace the line Old in Path by the line Text, with the edit tool or a patch
)

// Step is one tool call, in no harness's terms.
type Step struct {
	ID      string // of letters, digits and hyphens
	Kind    StepKind
	Command string
	Path    string // absolute
	// Old and Text are whole lines. For StepEdit they have no line end.
	Old, Text string
	// Before, if set, runs once the step before has its result, on the mock model's goroutine.
	Before func()
}

// ShellStep runs a command.
func ShellStep(id, command string) Step { return Step{ID: id, Kind: StepShell, Command: command} }

// WriteStep writes a file.
func WriteStep(id, path, text string) Step {
	return Step{ID: id, Kind: StepWrite, Path: path, Text: text}
}

// EditStep replaces a line of a file.
func EditStep(id, path, old, text string) Step {
	return Step{ID: id, Kind: StepEdit, Path: path, Old: old, Text: text}
}

// After returns the step with a function to run before it.
func (s Step) After(before func()) Step {
	s.Before = before
	return s
}

// StepResult is what the model was told about a step.
type StepResult struct {
	Text   string
	Failed bool // it was refused, or it ran and failed
}

// Played is what a session left.
type Played struct {
	Session string                // the id under which policyd records it
	Results map[string]StepResult // by the id of the step
}

// OwnAccount makes the machine's home the one that /etc/passwd gives its user,
// as a managed hook needs, until the test ends. The test must not be parallel.
func (m *Machine) OwnAccount() {
	m.t.Helper()
	if stage != mountedStage {
		m.t.Fatal("changing an account needs the private /etc that only Linux can give")
	}
	uid, gid := m.uid, m.gid
	if m.launcher != nil {
		uid, gid = 0, 0
	}
	accounts := m.Read("/etc/passwd")
	entry := fmt.Sprintf("%s:x:%d:%d::%s:/bin/bash\n", m.Env["USER"], uid, gid, m.Home)
	m.must(os.WriteFile("/etc/passwd", []byte(entry+accounts), 0o644))
	m.t.Cleanup(func() { m.must(os.WriteFile("/etc/passwd", []byte(accounts), 0o644)) })
}
