// Package dryrun decides actions with no daemon and no record, for policyd check.
package dryrun

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/ruleset"
	"github.com/policyd/policyd/internal/wire"
	"github.com/policyd/policyd/internal/zone"
)

// Checker answers as a new session in one directory would be answered.
type Checker struct {
	Policy   engine.Policy
	question engine.Question
	cwd      string
}

// New loads the policy in force in cwd, and changes nothing.
func New(dir home.Dir, cwd string) (*Checker, error) {
	cwd, err := filepath.Abs(cwd)
	if err != nil {
		return nil, err
	}
	machine, err := engine.ThisMachine(dir, wire.DaemonEnviron())
	if err != nil {
		return nil, err
	}
	workspace := zone.FindWorkspace(cwd, machine.Home())
	policy := engine.New(engine.Options{Home: dir, Managed: home.Managed(), UserHome: machine.Home(), ReadOnly: true}).Policy(workspace.Root)
	return &Checker{policy, machine.Question(policy, workspace), cwd}, nil
}

// Draft loads one directory's policy with nothing but the built-in rules around it,
// so that its tests give the same answers on every machine. A project's is taken as
// trusted; any other is judged in an imagined workspace, ~/project.
func Draft(dir home.Dir, draft engine.Source) (*Checker, error) {
	machine, err := engine.ThisMachine(dir, wire.DaemonEnviron())
	if err != nil {
		return nil, err
	}
	none := &engine.Source{Layer: action.LayerUser, Revision: &engine.Revision{Config: new(config.File)}}
	policy, root := engine.Policy{Managed: none, User: none, Project: none}, filepath.Join(machine.Home(), "project")
	workspace := zone.Workspace{Root: root, Trees: []string{root}}
	switch {
	case draft.Project:
		draft.Trust, root = engine.Trusted, filepath.Dir(draft.Dir)
		policy.Project, workspace = &draft, zone.FindWorkspace(root, machine.Home())
	case draft.Layer == action.LayerManaged:
		policy.Managed = &draft
	default:
		policy.User = &draft
	}
	return &Checker{policy, machine.Question(policy, workspace), root}, nil
}

// Case is a command, or a file tool and its path.
type Case struct {
	Command *string `json:"command" yaml:"command"`
	Tool    string  `json:"tool" yaml:"tool"`
	Path    string  `json:"path" yaml:"path"`
}

// fileTools says what each tool that a case may name does to its path.
var fileTools = map[string]struct {
	name   string
	kind   action.Kind
	effect action.Effect
}{
	"read":  {"Read", action.KindRead, action.Effect{Type: action.Read}},
	"grep":  {"Grep", action.KindRead, action.Effect{Type: action.Read, Recursive: true}},
	"write": {"Write", action.KindWrite, action.Effect{Type: action.Write}},
	"edit":  {"Edit", action.KindWrite, action.Effect{Type: action.Write}},
}

// Question puts a case in the engine's terms.
func (c *Checker) Question(k Case) (engine.Question, error) {
	q := c.question
	q.Action = action.Action{Harness: "check", Cwd: c.cwd}
	if k.Command != nil {
		q.Action.Kind, q.Action.Tool, q.Action.Command = action.KindCommand, "Bash", *k.Command
		q.Action.Args = map[string]any{"command": *k.Command}
		return q, nil
	}
	tool, known := fileTools[strings.ToLower(k.Tool)]
	if !known || k.Path == "" {
		return q, fmt.Errorf(`a case needs a "command", or a "path" and a "tool" that is Read, Write, Edit or Grep`)
	}
	path := k.Path
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || rest[0] == '/') {
		path = q.Zones.Home + rest
	} else if !filepath.IsAbs(path) {
		path = c.cwd + "/" + path
	}
	tool.effect.Path = path
	q.Action.Kind, q.Action.Tool, q.Action.Effects = tool.kind, tool.name, []action.Effect{tool.effect}
	q.Action.Args = map[string]any{"file_path": path}
	return q, nil
}

// Check decides a case.
func (c *Checker) Check(ctx context.Context, k Case) (action.Decision, error) {
	q, err := c.Question(k)
	if err != nil {
		return action.Decision{}, err
	}
	return c.Policy.Decide(ctx, q), nil
}

// Inputs returns what Rego was given for each part of a case's decision.
func (c *Checker) Inputs(k Case, d action.Decision) ([]any, error) {
	q, err := c.Question(k)
	if err != nil {
		return nil, err
	}
	scene := c.Policy.Scene(q)
	// A line that had to leave the box was judged again, as one outside it.
	if scene.Boxed && !d.Boxed {
		scene.Boxed, scene.Outside = false, true
	}
	inputs, err := ruleset.NewInputs(scene)
	all := make([]any, len(d.Parts))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = ast.JSON(inputs.Of(d.Parts[i]))
	}
	return all, err
}
