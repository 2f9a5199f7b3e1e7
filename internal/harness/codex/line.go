package codex

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell"
)

// line is a shell line as Codex's rules see it.
type line struct {
	// commands holds each command's leading literal words, wherever it stands.
	commands [][]string
	// plain says that it is only literal commands joined by operators, the one
	// form that Codex lets an allow rule take out of its sandbox.
	plain bool
}

func splitLine(text string) line {
	stmts, err := shell.Statements(text)
	l := line{plain: err == nil}
	if err != nil {
		l.commands = [][]string{strings.Fields(text)}
	}
	syntax.Walk(&syntax.File{Stmts: stmts}, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			words := literalWords(node.Args)
			l.commands, l.plain = append(l.commands, words), l.plain && len(words) == len(node.Args)
			if len(words) > 2 && slices.Contains([]string{"sh", "bash", "zsh"}, filepath.Base(words[0])) && (words[1] == "-c" || words[1] == "-lc") {
				l.commands = append(l.commands, splitLine(words[2]).commands...)
			}
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			l.plain = false
		}
		return true
	})
	return l
}

func literalWords(args []*syntax.Word) (words []string) {
	for _, arg := range args {
		literal := true
		syntax.Walk(arg, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Lit: // braces could expand without bound
				literal = literal && (!strings.Contains(node.Value, "{") || !slices.Contains(arg.Parts, syntax.WordPart(node)))
			case nil, *syntax.Word, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				literal = false
			}
			return literal
		})
		if !literal {
			break
		}
		fields, err := expand.Fields(&expand.Config{}, arg)
		if err != nil || len(fields) != 1 {
			break
		}
		words = append(words, fields[0])
	}
	return words
}

// gitWriters are the subcommands that are of no use with a read-only repository.
var gitWriters = strings.Fields("add am checkout cherry-pick commit fetch merge mv pull rebase reset restore revert rm stash switch")

func (l line) writesGit() bool {
	return slices.ContainsFunc(l.commands, func(words []string) bool {
		if len(words) == 0 || filepath.Base(words[0]) != "git" {
			return false
		}
		for words = words[1:]; len(words) > 2 && (words[0] == "-C" || words[0] == "-c"); {
			words = words[2:]
		}
		return len(words) > 0 && slices.Contains(gitWriters, words[0])
	})
}
