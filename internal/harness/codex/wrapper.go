package codex

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

const (
	rulesFile = "rules/policyd.rules"
	// callLife outlasts the hook's timeout and a dialog of Codex's own.
	callLife = time.Hour
	// noTerminal leads every command. What the model types into a terminal raises no
	// hook, and without a terminal Codex closes the command's input.
	noTerminal = `if [ -t 0 ]; then echo "policyd did not run this command: it cannot judge what is typed into a terminal. Run it without tty." >&2; exit 126; fi; `
)

var bareWord = regexp.MustCompile(`^[\w./-]+$`)

// quote uses only the forms that Codex still takes for a plain command.
func quote(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

func hookWords(site harness.Site) []string {
	return append([]string{site.Hook}, site.HookArgs(Name)...)
}

// wrapperWords lead a rewritten command. The client takes nothing after that
// command, so a rule for these words leaves the model no choice of home.
func wrapperWords(site harness.Site) []string {
	words := append(hookWords(site), "--shell")
	if !bareWord.MatchString(site.Hook) { // no rule matches a quoted program
		return append([]string{"/usr/bin/env"}, words...)
	}
	return words
}

func wrapperRule(site harness.Site) []byte {
	var pattern strings.Builder
	enc := json.NewEncoder(&pattern)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(wrapperWords(site)) // strings always encode
	return fmt.Appendf(nil, "# Written by policyd install. The wrapper leaves Codex's sandbox for policyd's box,\n"+
		"# and runs only what policyd's hook has just allowed.\nprefix_rule(pattern = %s, decision = \"allow\")\n", strings.TrimSpace(pattern.String()))
}

// wrapperInForce gives the words that Codex has a rule for, or nil.
func (a *adapter) wrapperInForce(config string) []string {
	site := a.site
	for i, dir := range []string{config, a.managed} {
		site.Managed = i == 1
		if text, _ := readFile(filepath.Join(dir, rulesFile)); string(text) == string(wrapperRule(site)) {
			return wrapperWords(site)
		}
	}
	return nil
}

type callID struct{ session, call string }

// call is what the hook learned of a shell call, kept for the wrapper.
type call struct {
	command, rewritten string
	origin, config     string
	limits             *harness.Limits
	patched            map[string]bool // the effects of a heredoc patch
	allowed            bool
	expires            time.Time
}

type calls struct {
	mu   sync.Mutex
	byID map[callID]call
}

func (c *calls) propose(id callID, proposed call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID = map[callID]call{}
	}
	now := time.Now()
	maps.DeleteFunc(c.byID, func(_ callID, old call) bool { return now.After(old.expires) })
	proposed.expires = now.Add(callLife)
	c.byID[id] = proposed
}

// settle notes a call's verdict, and returns the command that Codex is to run for it.
func (c *calls) settle(id callID, allowed bool) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.byID[id]
	if delete(c.byID, id); ok && allowed {
		found.allowed = true
		c.byID[id] = found
	}
	return found.rewritten
}

// take gives an allowed call, once.
func (c *calls) take(id callID) (call, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.byID[id]
	if found.allowed {
		delete(c.byID, id)
	}
	return found, found.allowed
}

// Script implements harness.Adapter. Codex lets the wrapper out of its sandbox
// whoever wrote the command, so it runs nothing that the hook did not allow.
func (a *adapter) Script(text string, from harness.Caller) (harness.Script, error) {
	id := callID{from.Env["CODEX_SESSION_ID"], from.Env["CODEX_TOOL_CALL_ID"]}
	c, ok := a.calls.take(id)
	if !ok || c.patched != nil || c.command != text || !filepath.IsAbs(from.Cwd) {
		return harness.Script{}, errors.New("policyd's hook has not allowed it, or the daemon has restarted since. " +
			"Run the command itself again; if that fails too, ask the user to run `policyd doctor`")
	}
	shell := from.Env["SHELL"]
	if name := filepath.Base(shell); !filepath.IsAbs(shell) || name != "bash" && name != "zsh" {
		shell = "/bin/bash"
	}
	return harness.Script{
		Action:  action.Action{Kind: action.KindCommand, Harness: Name, Session: id.session, Call: id.call, Tool: shellTool, Cwd: from.Cwd, Command: text},
		Wrapped: text, Origin: c.origin, Argv: []string{shell, "-c", noTerminal + text}, Limits: c.limits,
		Readable: []string{c.config + "/skills", c.config + "/plugins", c.config + "/packages"},
	}, nil
}
