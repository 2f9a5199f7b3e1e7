package program

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// This file guesses at what a program without a row might run.

// grave holds the programs whose words can amount to a hardline command, or hide one.
var grave = spread(map[string]bool{
	`rm find chmod chown chgrp dd mkfs newfs wipefs shred blkdiscard diskutil kill pkill killall shutdown reboot halt poweroff
	systemctl policyd sudo doas sh bash zsh dash`: true,
})

// takesData holds the programs without a row that never run their words on this machine.
var takesData = spread(map[string]bool{
	`man info tldr help whatis apropos whereis type hash trap declare typeset readonly alias history complete compgen shellcheck shfmt explainshell
	ag ack ugrep fzf pgrep ps tr seq expr yes logger say notify-send figlet cowsay banner wall write mail print read
	pytest py.test unittest jest vitest mocha ava playwright cypress rspec phpunit ctest bats tox mvn gradle gradlew dotnet
	make just rake task hg svn jj glab jira claude codex gemini pi llm ollama aider adb simctl last vagrant multipass lxc incus`: true,
})

// dataFlags are those whose value is by custom a message or a filter.
var dataFlags = strings.Fields(`-m -t -k -g -q -p --message --title --body --text --description --comment --prompt --reason --label
	--name --grep --filter --pattern --query --search --match --testNamePattern -run`)

func isGrave(name string) bool {
	name = name[strings.LastIndexByte(name, '/')+1:]
	return grave[name] || strings.HasPrefix(name, "mkfs.") || strings.HasPrefix(name, "newfs_")
}

// guess takes the words from a grave program's name on for a command, and a
// word that begins with such a name for shell text. A name alone, as in
// "vm reboot", is taken for a subcommand. A program named by a pattern may be
// any that matches it.
func (c *call) guess(name word.Word) {
	if takesData[c.Command.Program] || len(c.Runs) > 0 {
		return
	}
	if name.Pattern != "" {
		for _, known := range slices.Sorted(maps.Keys(grave)) {
			c.Budget.Spend(len(name.Pattern))
			if matches, _ := path.Match(path.Base(name.Pattern), known); matches {
				c.Guesses = append(c.Guesses, Run{Argv: slices.Concat([]word.Word{word.Of(known)}, c.args), Dir: c.Dir})
			}
		}
	}
	found := false
	for i, w := range c.args {
		switch first, _, spaced := strings.Cut(strings.TrimSpace(w.Text), " "); {
		case !isGrave(first):
		case !spaced && !found && i+1 < len(c.args):
			c.Guesses, found = append(c.Guesses, Run{Argv: c.args[i:], Dir: c.Dir}), true
		case spaced && (i == 0 || !slices.Contains(dataFlags, c.args[i-1].Text)):
			c.Guesses = append(c.Guesses, Run{Script: w.Text, IsScript: true, Dir: c.Dir, Argv: []word.Word{word.Of("sh")}})
		}
	}
}
