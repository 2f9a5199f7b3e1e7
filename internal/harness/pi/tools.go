package pi

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// fileTools run in pi's own process, on one path.
var fileTools = map[string]struct {
	kind   action.Kind
	effect action.Effect
}{
	"read":  {action.KindRead, action.Effect{Type: action.Read}},
	"ls":    {action.KindRead, action.Effect{Type: action.Read}},
	"find":  {action.KindRead, action.Effect{Type: action.Read}},
	"grep":  {action.KindRead, action.Effect{Type: action.Read, Recursive: true}},
	"write": {action.KindWrite, action.Effect{Type: action.Write}},
	"edit":  {action.KindWrite, action.Effect{Type: action.Write}},
}

// codeFields hold what bash, powershell or another extension's tool would run.
var codeFields = []string{"command", "cmd", "script", "code"}

// describe fills in what a call does. Its error continues "the call".
func describe(act *action.Action, p payload) error {
	file, isFile := fileTools[p.Tool]
	switch {
	case p.Tool == "" || p.Input == nil:
		return errors.New("has no tool or no input")
	case depth(p.Input) > action.MaxNesting:
		return fmt.Errorf("is nested past the limit of %d levels", action.MaxNesting)
	case isFile && (!filepath.IsAbs(p.Path) || strings.ContainsRune(p.Path, 0)):
		return errors.New("needs a path")
	case isFile:
		file.effect.Path = p.Path
		act.Kind, act.Effects = file.kind, []action.Effect{file.effect}
		return nil
	case strings.HasPrefix(p.Tool, "mcp__"):
		act.Kind = action.KindMCP
		return nil
	}
	act.Kind = action.KindTool
	if p.Tool == "codemode" { // its script can only call tools, and each such call is judged
		return nil
	}
	for _, field := range codeFields {
		if p.Input[field] == nil {
			continue
		}
		command, ok := p.Input[field].(string)
		if !ok || len(command) > action.MaxCommandBytes {
			return fmt.Errorf("needs %s as text of at most %d MiB", field, action.MaxCommandBytes>>20)
		}
		act.Kind, act.Command, act.Outside = action.KindCommand, command, !p.Boxed
		break
	}
	return nil
}

// depth counts the levels of a JSON value.
func depth(value any) (levels int) {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			levels = max(levels, 1+depth(item))
		}
	case []any:
		for _, item := range value {
			levels = max(levels, 1+depth(item))
		}
	}
	return levels
}
