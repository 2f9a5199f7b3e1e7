package pattern

import (
	"fmt"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell"
)

// Command is a pattern for commands. Program, Words and the values of Options
// are regular expressions.
type Command struct {
	Program  string              `json:"program"`
	Words    []string            `json:"words"`
	Flags    []string            `json:"flags"`
	Options  map[string][]string `json:"options"`
	Wrappers []string            `json:"wrappers"`

	name    string
	needles []string
}

func parseCommand(text string) (Command, error) {
	c, err := normalise(text)
	if err != nil {
		return Command{}, err
	}
	out := Command{name: c.Program, Words: []string{}, Flags: append([]string{}, c.Flags...), Wrappers: append([]string{}, c.Wrappers...), Options: map[string][]string{}}
	convert := func(word string) string {
		g, globErr := translate(word, false)
		if globErr != nil { // a word such as "[" or "{}" means itself
			g, _ = translate(Escape(word), false)
		}
		out.needles = append(out.needles, g.needle)
		return g.whole("")
	}
	out.Program = convert(c.Program)
	// A trailing "*" adds nothing to a prefix, and must not demand one more word.
	for len(c.Words) > 0 && c.Words[len(c.Words)-1] == "*" {
		c.Words = c.Words[:len(c.Words)-1]
	}
	for _, word := range c.Words {
		out.Words = append(out.Words, convert(word))
	}
	for flag, values := range c.Options {
		for _, value := range values {
			out.Options[flag] = append(out.Options[flag], convert(value))
		}
	}
	return out, nil
}

// normalise reads a pattern as a part would be read, so "sudo apt-get update"
// is apt-get under sudo.
func normalise(text string) (action.Command, error) {
	c, err := shell.Pattern(text)
	if err != nil {
		return c, fmt.Errorf("command %q: %w", text, err)
	}
	if strings.TrimSpace(c.Program) == "" {
		return c, fmt.Errorf("command %q names no program", text)
	}
	parts, _ := shell.Analyze(text, shell.Env{})
	if len(parts) == 1 && parts[0].Command != nil && len(parts[0].Command.Wrappers) > 0 && parts[0].Command.Program != "" {
		return *parts[0].Command, nil
	}
	return c, nil
}
