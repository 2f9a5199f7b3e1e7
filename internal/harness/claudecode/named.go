package claudecode

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/harness"
)

// runner matches the programs that run the file which they are given. Any other
// program's arguments are data, which the agent must be able to edit.
var runner = regexp.MustCompile(`^(\.|source|exec|env|nice|nohup|timeout|(ba|da|z|k|fi)?sh|pwsh|node|deno|bun|bunx|npx|tsx|ts-node|uv|uvx|poetry|python[\d.]*|ruby|perl|php|lua|go|java)$`)

// Scripts lists the files that the hooks, helpers and MCP servers of a project run.
func (a *adapter) Scripts(project string) []string {
	s := a.session(harness.Caller{}, project)
	s.starters = nil
	var scripts []string
	for _, l := range s.layers() {
		for _, groups := range at[object](l.content, "hooks") {
			for _, group := range at[[]any](groups) {
				for _, h := range at[[]any](group, "hooks") {
					if at[any](h, "args") != nil {
						scripts = append(scripts, s.scriptOf(s.argv(h))...)
					} else {
						scripts = append(scripts, s.scriptsIn(at[string](h, "command"))...)
					}
				}
			}
		}
		for _, keys := range helperKeys {
			scripts = append(scripts, s.scriptsIn(at[string](l.content, keys...))...)
		}
	}
	for _, l := range s.serverLayers() {
		servers, ok := l.content["mcpServers"].(object)
		if !ok {
			servers = l.content
		}
		for _, config := range servers {
			scripts = append(scripts, s.scriptOf(s.argv(config))...)
		}
	}
	slices.Sort(scripts)
	return slices.Compact(scripts)
}

// variable gives the values that are the same in every session.
func (s session) variable(name string) string {
	return map[string]string{projectVar: s.project, "PWD": s.project, "HOME": s.site.UserHome}[name]
}

func (s session) argv(config any) (words []string) {
	for _, word := range append([]any{at[any](config, "command")}, at[[]any](config, "args")...) {
		words = append(words, placeholder.ReplaceAllStringFunc(at[string](word), func(text string) string {
			m := placeholder.FindStringSubmatch(text)
			if value := s.variable(m[1]); value != "" {
				return value
			}
			return m[2]
		}))
	}
	return words
}

func (s session) scriptsIn(text string) (scripts []string) {
	if text == "" {
		return nil
	}
	// A substitution in a script's path is, in practice, `git rev-parse --show-toplevel` or pwd.
	config := &expand.Config{Env: expand.FuncEnviron(s.variable), CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
		_, err := io.WriteString(w, s.project)
		return err
	}, ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil }}
	for _, stmt := range parseShell(text) {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok {
				words := make([]string, len(call.Args))
				for i, arg := range call.Args {
					words[i], _ = expand.Literal(config, arg) // one that cannot be worked out names no file
				}
				scripts = append(scripts, s.scriptOf(words)...)
			}
			return true
		})
	}
	return scripts
}

// scriptOf picks the program out of a command, and the file that a runner is given.
func (s session) scriptOf(words []string) (scripts []string) {
	for i, word := range words {
		path := filepath.Clean(absolute(word, s.project, s.site.UserHome))
		info, err := os.Stat(path)
		isPath := strings.Contains(word, "/") && !strings.ContainsAny(word, "@:=*")
		switch {
		case i > 0 && word == "-c" && i+1 < len(words) && strings.HasSuffix(words[i-1], "sh"):
			return append(scripts, s.scriptsIn(words[i+1])...)
		case runner.MatchString(filepath.Base(word)):
		case word == "" || word[0] == '-':
		case err == nil && info.Mode().IsRegular() && (i > 0 || isPath), err != nil && isPath:
			return append(scripts, path)
		case i == 0, word != "run" && !strings.ContainsAny(word, "=0123456789"):
			return scripts // a program, module or package from elsewhere
		}
	}
	return scripts
}
