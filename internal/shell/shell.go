// Package shell works out what a command line would do, without running anything.
package shell

import (
	"errors"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// Env is what is known of the shell before the line runs.
type Env struct{ Cwd, Home, User, Temp string }

// LimitError says that a line is past one of the stated limits.
type LimitError = word.LimitError

// Analyze splits a line into its parts. So far it reads none, so every line asks.
func Analyze(line string, _ Env) ([]action.Part, error) {
	return []action.Part{{Text: line, Command: &action.Command{Traits: []string{action.TraitUnparsed}}}}, nil
}

// Pattern normalises a rule's command pattern as a part would be.
func Pattern(string) (action.Command, error) {
	return action.Command{}, errors.New("command patterns cannot be read yet")
}
