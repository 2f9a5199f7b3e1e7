package claudecode

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/policyd/policyd/internal/action"
)

// fileTools are the tools that act on the one path in a field of their input.
var fileTools = map[string]struct {
	kind   action.Kind
	field  string
	effect action.Effect
	search bool // the path defaults to the current directory
}{
	"Read":         {action.KindRead, "file_path", action.Effect{Type: action.Read}, false},
	"Glob":         {action.KindRead, "path", action.Effect{Type: action.Read}, true},
	"Grep":         {action.KindRead, "path", action.Effect{Type: action.Read, Recursive: true}, true},
	"Write":        {action.KindWrite, "file_path", action.Effect{Type: action.Write}, false},
	"Edit":         {action.KindWrite, "file_path", action.Effect{Type: action.Write}, false},
	"MultiEdit":    {action.KindWrite, "file_path", action.Effect{Type: action.Write}, false},
	"NotebookEdit": {action.KindWrite, "notebook_path", action.Effect{Type: action.Write}, false},
}

// prefixedTools are the tools whose commands go through the shell prefix.
var prefixedTools = map[string]bool{"Bash": true, "Monitor": true}

// codeFields are the input fields that show an unfamiliar tool to be running something.
var codeFields = []string{"command", "cmd", "script", "code"}

// describeCall fills in what a tool call does. Its error continues "the payload".
func describeCall(act *action.Action, input map[string]any, home string) error {
	switch {
	case act.Tool == "":
		return errors.New("has no tool_name")
	case input == nil:
		return errors.New("has no tool_input")
	case deeperThan(input, action.MaxNesting):
		return fmt.Errorf("has a tool_input nested past the limit of %d levels", action.MaxNesting)
	}
	act.Args = input
	if _, ok := fileTools[act.Tool]; ok {
		return describeFile(act, home)
	}
	switch {
	case act.Tool == "Monitor" && input["ws"] != nil:
		ws, _ := input["ws"].(map[string]any)
		if err := describeFetch(act, ws); err != nil || input["command"] == nil {
			return err
		}
		return describeCommand(act, "command")
	case prefixedTools[act.Tool]:
		return describeCommand(act, "command")
	case act.Tool == "WebFetch":
		return describeFetch(act, input)
	case strings.HasPrefix(act.Tool, "mcp__"):
		act.Kind = action.KindMCP
		return nil
	}
	act.Kind = action.KindTool
	if act.Tool == "Workflow" { // its script only starts agents, whose calls are hooked
		return nil
	}
	for _, field := range codeFields {
		if input[field] != nil {
			return describeCommand(act, field)
		}
	}
	return nil
}

func describeCommand(act *action.Action, field string) error {
	command, ok := act.Args[field].(string)
	if !ok {
		return badField(act, field, "text")
	}
	if len(command) > action.MaxCommandBytes {
		return fmt.Errorf("has a command over the limit of %d MiB", action.MaxCommandBytes>>20)
	}
	const outsideField = "dangerouslyDisableSandbox"
	outside, ok := act.Args[outsideField].(bool)
	if !ok && act.Args[outsideField] != nil {
		return badField(act, outsideField, "true or false")
	}
	// Nothing leads any other tool's command into the box.
	act.Kind, act.Command, act.Outside = action.KindCommand, command, outside || !prefixedTools[act.Tool]
	return nil
}

func describeFetch(act *action.Action, input map[string]any) error {
	url, _ := input["url"].(string)
	if url == "" {
		return badField(act, "url", "a URL")
	}
	act.Kind, act.Effects = action.KindFetch, []action.Effect{action.URLEffect(http.MethodGet, url)}
	return nil
}

func describeFile(act *action.Action, home string) error {
	tool := fileTools[act.Tool]
	path, ok := act.Args[tool.field].(string)
	omitted := tool.search && (ok || act.Args[tool.field] == nil)
	if path == "" && !omitted || strings.ContainsRune(path, 0) {
		return badField(act, tool.field, "a path")
	}
	path = absolute(path, act.Cwd, home)
	if pattern, ok := act.Args["pattern"].(string); ok && act.Tool == "Glob" {
		base, _ := doublestar.SplitPattern(pattern)
		path = absolute(base, path, home)
	}
	act.Kind = tool.kind
	// The CLI folds ".." by text and the kernel folds it after following
	// symlinks, so a path that has one is judged both ways.
	effect := tool.effect
	effect.Path = filepath.Clean(path)
	act.Effects = []action.Effect{effect}
	if strings.Contains(path+"/", "/../") {
		effect.Path = path
		act.Effects = append(act.Effects, effect)
	}
	return nil
}

// absolute reads a path as the CLI's file tools do, but leaves ".." in it.
func absolute(path, cwd, home string) string {
	switch path = strings.TrimSpace(path); {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return home + path[1:]
	case filepath.IsAbs(path):
		return path
	}
	return cwd + "/" + path
}

func badField(act *action.Action, field, want string) error {
	return fmt.Errorf("for %.80q needs %s as %s in tool_input", act.Tool, want, field)
}

func deeperThan(v any, levels int) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, item := range v {
			if levels == 0 || deeperThan(item, levels-1) {
				return true
			}
		}
	case []any:
		for _, item := range v {
			if levels == 0 || deeperThan(item, levels-1) {
				return true
			}
		}
	}
	return false
}
