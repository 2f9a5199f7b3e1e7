package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/word"
)

// Quote is a line that Analyze, like bash, reads back as exactly argv.
// A word ends at a NUL byte, as it does for the kernel.
func Quote(argv []string) string {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		// A NUL is the only thing that bash cannot quote.
		quoted[i], _ = syntax.Quote(word.Lead(arg), syntax.LangBash)
		// The parser gives these names a grammar of their own.
		if i == 0 && quoted[i] == arg && (arg == "let" || arg == "elif" || declares(arg)) {
			quoted[i] = "'" + arg + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func declares(name string) bool {
	switch name {
	case "declare", "export", "local", "nameref", "readonly", "typeset":
		return true
	}
	return false
}
