// Package authoring helps a person write policy: it starts, lists, lints, tests
// and trusts a directory of it, always through the loader that the daemon uses.
package authoring

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/zone"
)

const projectDir = ".policyd"

// Site says where a user's policy lives.
type Site struct {
	Home              home.Dir
	Managed, UserHome string
}

// Dirs returns the policy directory that an argument names, which for a project's
// root is its .policyd. With no argument it returns those that apply here.
func (s Site) Dirs(args []string) ([]string, error) {
	if len(args) == 0 {
		project, err := s.projectOf(".")
		return slices.DeleteFunc(slices.Compact([]string{s.Managed, string(s.Home), project}), func(dir string) bool { return !isDir(dir) }), err
	}
	dir, err := filepath.Abs(args[0])
	if err != nil || !isDir(dir) {
		return nil, fmt.Errorf("%s is not a directory", args[0])
	}
	if inner := filepath.Join(dir, projectDir); isDir(inner) {
		dir = inner
	}
	return []string{dir}, nil
}

// projectOf names the policy directory of the workspace that holds dir, or "" if it has none.
func (s Site) projectOf(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if filepath.Base(dir) == projectDir {
		dir = filepath.Dir(dir)
	}
	root := zone.FindWorkspace(dir, s.UserHome).Root
	if root == "" {
		return "", err
	}
	return filepath.Join(root, projectDir), err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (s Site) isHome(dir string) bool { return zone.Resolve(dir) == zone.Resolve(string(s.Home)) }

// load compiles a directory as it stands, with no last good revision to fall back on.
func (s Site) load(dir string) (engine.Source, error) {
	draft := engine.Source{Layer: action.LayerUser, Dir: dir, Project: filepath.Base(dir) == projectDir && !s.isHome(dir)}
	if dir == s.Managed {
		draft.Layer = action.LayerManaged
	}
	files, err := engine.ReadFiles(dir)
	if err == nil {
		draft.Revision, err = engine.Compile(files, s.UserHome)
	}
	return draft, err
}

// located gives an error a place, which is file unless it has one.
func located(file string, err error) *config.Error {
	fault := &config.Error{File: file, Message: err.Error()}
	errors.As(err, &fault)
	return fault
}

func problem(file string, line int, format string, args ...any) *config.Error {
	return &config.Error{File: file, Line: line, Message: fmt.Sprintf(format, args...)}
}

// say prints one line, in which a policy's own text cannot drive the terminal.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, plain.Line(fmt.Sprintf(format, args...)))
}
