package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/budget"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

var errRequest = errors.New("bad request")

const (
	defaultHarness = "grpc"
	maxNameBytes   = 256
	maxPathBytes   = 4096
)

// targetOf lists well-known tools, in lower case, with the field that says what
// each acts on. Judged by name alone, they would pass every command and path rule.
var targetOf = map[string]string{
	"bash": "command", "sh": "command", "shell": "command", "exec_command": "command", "monitor": "command",
	"read": "read_path", "grep": "read_path",
	"write": "write_path", "edit": "write_path", "multiedit": "write_path", "notebookedit": "write_path", "apply_patch": "write_path",
	"webfetch": "url",
}

// proposed is the action in a request, and the directory in which its session began.
func proposed(req *pb.EvaluateRequest) (a action.Action, origin string, err error) {
	a = action.Action{
		Harness: cmp.Or(req.GetHarness(), defaultHarness), Session: req.GetSession(), Agent: req.GetAgent(),
		Call: req.GetCall(), Model: req.GetModel(), Tool: req.GetTool(), Cwd: req.GetCwd(), Args: req.GetArgs().AsMap(),
	}
	origin = cmp.Or(req.GetWorkspace(), a.Cwd)
	err = cmp.Or(
		checkNames(map[string]string{
			"session": a.Session, "harness": a.Harness, "tool": a.Tool, "agent": a.Agent,
			"call": a.Call, "model": a.Model, "method": req.GetMethod(),
		}),
		checkDir("cwd", a.Cwd),
		checkDir("workspace", origin),
		checkNesting(a.Args, 1),
	)
	if err == nil {
		err = aim(&a, req)
	}
	return a, origin, err
}

// aim sets an action's kind and effects from the request's target.
func aim(a *action.Action, req *pb.EvaluateRequest) error {
	switch target := req.GetTarget().(type) {
	case *pb.EvaluateRequest_Command:
		if len(target.Command) > action.MaxCommandBytes {
			return fmt.Errorf("command is %d bytes, over the limit of 1 MiB", len(target.Command))
		}
		if strings.TrimSpace(target.Command) == "" {
			return errors.New("command is empty")
		}
		a.Kind, a.Tool, a.Command, a.Outside = action.KindCommand, cmp.Or(a.Tool, "Bash"), target.Command, req.GetOutside()
	case *pb.EvaluateRequest_ReadPath:
		a.Kind, a.Tool = action.KindRead, cmp.Or(a.Tool, "Read")
		return aimAtFile(a, action.Read, "read_path", target.ReadPath)
	case *pb.EvaluateRequest_WritePath:
		a.Kind, a.Tool = action.KindWrite, cmp.Or(a.Tool, "Write")
		return aimAtFile(a, action.Write, "write_path", target.WritePath)
	case *pb.EvaluateRequest_Url:
		effect := action.URLEffect(strings.ToUpper(cmp.Or(req.GetMethod(), "GET")), target.Url)
		if effect.Unknown {
			return errors.New("url needs a scheme and a host, as in https://example.com/")
		}
		a.Kind, a.Tool, a.Effects = action.KindFetch, cmp.Or(a.Tool, "WebFetch"), []action.Effect{effect}
	default:
		switch field := targetOf[strings.ToLower(a.Tool)]; {
		case a.Tool == "":
			return errors.New("give a command, read_path, write_path, url or tool")
		case field != "":
			return fmt.Errorf("tool %s needs the field %s; args are not analysed", a.Tool, field)
		case strings.HasPrefix(a.Tool, "mcp__"):
			a.Kind = action.KindMCP
		default:
			a.Kind = action.KindTool
		}
	}
	return nil
}

func aimAtFile(a *action.Action, does action.EffectType, field, path string) error {
	if err := checkPath(field, path); err != nil {
		return err
	}
	if strings.HasPrefix(path, "~") {
		return fmt.Errorf("%s starts with ~; expand it, or write ./~ for a file of that name", field)
	}
	if !filepath.IsAbs(path) {
		// Join would fold "..", which may follow a symlink.
		path = strings.TrimSuffix(a.Cwd, "/") + "/" + path
	}
	a.Effects = []action.Effect{{Type: does, Path: path}}
	return nil
}

// reported is the usage in a request. Package budget checks its amounts.
func reported(req *pb.ReportUsageRequest) (budget.Usage, error) {
	u := budget.Usage{
		Session: req.GetSession(), RequestID: req.GetRequestId(), Harness: cmp.Or(req.GetHarness(), defaultHarness),
		Agent: req.GetAgent(), Model: req.GetModel(), InputTokens: req.GetInputTokens(), OutputTokens: req.GetOutputTokens(),
	}
	switch cost := req.GetCost().(type) {
	case *pb.ReportUsageRequest_CostUsd:
		u.CostUSD = &cost.CostUsd
	case *pb.ReportUsageRequest_CostMicros:
		u.CostMicros = &cost.CostMicros
	}
	return u, checkNames(map[string]string{
		"session": u.Session, "request_id": u.RequestID, "harness": u.Harness, "agent": u.Agent, "model": u.Model,
	})
}

func checkNames(fields map[string]string) error {
	if fields["session"] == "" {
		return errors.New("session is required")
	}
	for field, name := range fields {
		if len(name) > maxNameBytes {
			return fmt.Errorf("%s is longer than %d bytes", field, maxNameBytes)
		}
	}
	return nil
}

func checkDir(field, path string) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%s must be an absolute path", field)
	}
	return checkPath(field, path)
}

func checkPath(field, path string) error {
	if path == "" || len(path) > maxPathBytes || strings.ContainsRune(path, 0) {
		return fmt.Errorf("%s must be a path of 1 to %d bytes with no NUL", field, maxPathBytes)
	}
	return nil
}

func checkNesting(value any, depth int) error {
	var items []any
	switch v := value.(type) {
	case map[string]any:
		items = slices.Collect(maps.Values(v))
	case []any:
		items = v
	default:
		return nil
	}
	if depth > action.MaxNesting {
		return fmt.Errorf("args are nested more than %d levels deep", action.MaxNesting)
	}
	for _, item := range items {
		if err := checkNesting(item, depth+1); err != nil {
			return err
		}
	}
	return nil
}
