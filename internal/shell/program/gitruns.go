package program

import (
	"slices"
	"strconv"
	"strings"

	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// This file finds the commands that git is told to run. git stays a part beside them.

// gitCommandKeys are the settings whose value git gives to a shell, each with
// the variable that says the same.
var gitCommandKeys = [][2]string{
	{"core.sshcommand", "GIT_SSH_COMMAND"}, {"core.pager", "GIT_PAGER"}, {"core.editor", "GIT_EDITOR"},
	{"sequence.editor", "GIT_SEQUENCE_EDITOR"}, {"diff.external", "GIT_EXTERNAL_DIFF"}, {"core.fsmonitor", ""},
}

var (
	foreachFlags = runnerFlags("q,quiet recursive")
	gitExecFlags = map[string]flags.Spec{
		"rebase":        gnu("x,exec= X,strategy-option= s,strategy= onto="),
		"difftool":      exact("x,extcmd,exec="),
		"filter-branch": exact("setup,env-filter,tree-filter,index-filter,parent-filter,msg-filter,commit-filter,exec="),
	}
)

// gitRuns takes the directory in which git started, before any -C.
func (c *call) gitRuns(start string) {
	var p flags.Parsed
	programs["git"].flags.Parse(&p, c.args)
	if len(p.Words) == 0 {
		return
	}
	settings := c.gitSettings(&p)
	for _, key := range gitCommandKeys {
		for _, text := range [...]string{settings[key[0]], c.Getenv(key[1])} {
			if text != "" && word.Known(text) {
				c.script(Run{Script: text})
			}
		}
	}
	verb, rest := p.Words[0].Text, p.Words[1:]
	alias := settings["alias."+strings.ToLower(verb)]
	switch spec, execs := gitExecFlags[verb]; {
	case execs:
		var own flags.Parsed
		spec.Parse(&own, rest)
		for _, text := range own.Values("--exec") {
			c.script(Run{Script: text.Text})
		}
	case verb == "bisect" && len(rest) > 0 && rest[0].Text == "run":
		c.wrap(Run{Argv: rest[1:]})
	case verb == "submodule":
		c.gitForeach(rest)
	case strings.HasPrefix(alias, "!"):
		c.script(Run{Script: alias[1:] + ` "$@"`, Argv: p.Words})
	case alias != "" && !strings.HasPrefix(alias+" ", verb+" "):
		argv := slices.Concat([]word.Word{word.Of("git")}, c.args[:len(c.args)-len(p.Words)])
		for field := range strings.FieldsSeq(alias) {
			argv = append(argv, word.Of(strings.Trim(field, `'"`)))
		}
		c.Runs = append(c.Runs, Run{Argv: append(argv, rest...), Dir: start, Stdin: c.stdin})
	}
	c.Wrapper = false
}

// gitSettings is the configuration that the line gives, by lower-case key.
func (c *call) gitSettings(p *flags.Parsed) map[string]string {
	settings := map[string]string{}
	for i := 0; ; i++ {
		key := c.Getenv("GIT_CONFIG_KEY_" + strconv.Itoa(i))
		if key == "" {
			break
		}
		c.Budget.Spend(64)
		settings[strings.ToLower(key)] = c.Getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))
	}
	for pair := range strings.SplitSeq(c.Getenv("GIT_CONFIG_PARAMETERS"), "' '") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			settings[strings.ToLower(strings.Trim(key, "'"))] = strings.Trim(value, "'")
		}
	}
	for _, f := range p.Flags {
		switch key, value, _ := strings.Cut(f.Value.Text, "="); f.Name {
		case "-c":
			settings[strings.ToLower(key)] = value
		case "--config-env":
			settings[strings.ToLower(key)] = c.Getenv(value)
		}
	}
	return settings
}

// gitForeach runs a command in each submodule: as shell text if it is one word.
func (c *call) gitForeach(args []word.Word) {
	var outer, inner flags.Parsed
	if foreachFlags.Parse(&outer, args); len(outer.Words) == 0 || outer.Words[0].Text != "foreach" {
		return
	}
	foreachFlags.Parse(&inner, outer.Words[1:])
	own := c.Dir
	// Like mktemp's template, this name stands in for the real ones.
	c.chdir(word.Of("SUBMODULE"))
	if len(inner.Words) == 1 {
		c.script(Run{Script: inner.Words[0].Text})
	} else {
		c.wrap(Run{Argv: inner.Words})
	}
	c.Dir = own
}
