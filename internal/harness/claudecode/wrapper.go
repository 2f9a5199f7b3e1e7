package claudecode

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper is the script in which the CLI sends a tool's command:
//
//	source SNAPSHOT 2>/dev/null || true && SET-UP && eval 'COMMAND' < /dev/null && pwd -P >| FILE
type wrapper struct {
	command string
	cwdFile string
	// inert says that everything around the command is shown to do nothing else.
	inert bool
}

var (
	cwdFileName  = regexp.MustCompile(`^claude-[0-9a-f]+-cwd$`)
	snapshotName = regexp.MustCompile(`^snapshot-(bash|zsh)-[\w-]+\.sh$`)
	plainArg     = regexp.MustCompile(`^[\w.-]*$`)
	// setupBuiltins run nothing and touch no file, given plain arguments.
	setupBuiltins = []string{":", "true", "break", "shopt", "setopt", "unalias", "unset"}
)

const (
	maxSetupBytes = 64 << 10
	maxFrames     = 2000
)

// shallowReader stops the parser, which recurses without limit, once its stack is deep.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.Reader.Read(p)
}

// parseShell gives nil for text that is not shell.
func parseShell(text string) []*syntax.Stmt {
	file, err := syntax.NewParser().Parse(shallowReader{strings.NewReader(text)}, "")
	if err != nil {
		return nil
	}
	return file.Stmts
}

// unwrap recovers the command from a wrapper.
func (s session) unwrap(text string) (wrapper, bool) {
	stmts := parseShell(text)
	if len(stmts) == 0 {
		return wrapper{}, false
	}
	last := stmts[len(stmts)-1]
	rest, pwd := splitAnd(last)
	setup, eval := splitAnd(rest)
	pwdWords, evalWords := simpleCommand(pwd), simpleCommand(eval)
	if !slices.Equal(pwdWords, []string{"pwd", "-P"}) || len(pwd.Redirs) != 1 || pwd.Redirs[0].Op != syntax.RdrClob ||
		len(evalWords) != 2 || evalWords[0] != "eval" || slices.ContainsFunc(eval.Redirs, touchesFile) ||
		eval.Pos().Offset() > maxSetupBytes {
		return wrapper{}, false
	}
	cwdFile, _ := literal(pwd.Redirs[0].Word)
	ok := filepath.IsAbs(cwdFile) && cwdFileName.MatchString(filepath.Base(cwdFile))
	inert := ok && s.inert(setup)
	if inert && len(stmts) > 1 {
		head := parseShell(s.withoutSessionEnv(text[:last.Pos().Offset()]))
		inert = len(head) > 0 && s.inert(head...)
	}
	// The parser turns CRLF into LF, so the command is read from the text itself.
	word := eval.Cmd.(*syntax.CallExpr).Args[1]
	raw, command := text[word.Pos().Offset():word.End().Offset()], evalWords[1]
	if raw != command && len(raw) >= 2 {
		command = strings.ReplaceAll(raw[1:len(raw)-1], `'"'"'`, "'")
		ok = ok && quoted(command) == raw
	}
	return wrapper{command, cwdFile, inert}, ok
}

// quoted is a word as the CLI quotes it.
func quoted(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'"
}

// withoutSessionEnv takes out the lines that the user's hooks left for the
// session's shell, which the CLI pastes into every wrapper.
func (s session) withoutSessionEnv(head string) string {
	files := s.launchValues("CLAUDE_ENV_FILE")
	dir := filepath.Join(s.trustedConfig(), "session-env", filepath.Base(s.from.Env[sessionVar]))
	entries, _ := os.ReadDir(dir) // absent unless a hook has run
	for _, entry := range entries {
		files = append(files, filepath.Join(dir, entry.Name()))
	}
	var scripts []string
	for _, file := range files {
		if data, err := readFile(file); err == nil && strings.TrimSpace(string(data)) != "" {
			scripts = append(scripts, strings.TrimSpace(string(data)))
		}
	}
	slices.SortFunc(scripts, func(a, b string) int { return len(b) - len(a) }) // one may contain another
	for _, script := range scripts {
		head = strings.Replace(head, script+"\n", ":\n", 1)
	}
	return head
}

func splitAnd(stmt *syntax.Stmt) (left, right *syntax.Stmt) {
	if inForeground(stmt) && len(stmt.Redirs) == 0 {
		if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && list.Op == syntax.AndStmt {
			return list.X, list.Y
		}
	}
	return nil, nil
}

func inForeground(stmt *syntax.Stmt) bool {
	return stmt != nil && !stmt.Background && !stmt.Coprocess && !stmt.Negated
}

// simpleCommand gives the words of a statement that is one command with nothing to expand.
func simpleCommand(stmt *syntax.Stmt) []string {
	if !inForeground(stmt) {
		return nil
	}
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 {
		return nil
	}
	return literals(call.Args)
}

func literals(words []*syntax.Word) []string {
	values := make([]string, len(words))
	for i, word := range words {
		var ok bool
		if values[i], ok = literal(word); !ok {
			return nil
		}
	}
	return values
}

// literal reads a word in the CLI's own quoting: bare, or in single quotes with "'" for a quote.
func literal(word *syntax.Word) (string, bool) {
	var b strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value := strings.TrimPrefix(part.Value, `\`) // as in \builtin
			if strings.ContainsAny(value, `\*?[{~$`) {
				return "", false
			}
			b.WriteString(value)
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			if part.Dollar || len(part.Parts) != 1 || (&syntax.Word{Parts: part.Parts}).Lit() != "'" {
				return "", false
			}
			b.WriteByte('\'')
		default:
			return "", false
		}
	}
	return b.String(), true
}

func touchesFile(r *syntax.Redirect) bool {
	target := r.Word.Lit()
	quiet := (r.Op == syntax.RdrIn || r.Op == syntax.RdrOut) && target == os.DevNull || r.Op == syntax.DplOut && target == "1"
	return !quiet || r.N != nil && r.N.Value != "2"
}

// inert reports whether set-up does no more than load the snapshot and tidy the
// shell. It goes by syntax rather than by text, which changes between releases.
func (s session) inert(stmts ...*syntax.Stmt) bool {
	ok := true
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if call, isCall := node.(*syntax.CallExpr); isCall && s.setsUpRmGuard(call) {
				return false
			}
			ok = ok && s.inertNode(node)
			return ok
		})
	}
	return ok
}

func (s session) inertNode(node syntax.Node) bool {
	switch n := node.(type) {
	case nil, *syntax.Block, *syntax.Subshell, *syntax.CaseClause, *syntax.CaseItem, *syntax.WhileClause,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.BinaryArithm:
		return true
	case *syntax.Stmt:
		return inForeground(n)
	case *syntax.BinaryCmd:
		return n.Op == syntax.AndStmt || n.Op == syntax.OrStmt
	case *syntax.Redirect:
		return !touchesFile(n)
	case *syntax.CallExpr:
		return len(n.Args) == 0 || len(n.Assigns) == 0 && s.inertCall(literals(n.Args))
	case *syntax.DeclClause:
		return n.Variant.Value == "export"
	case *syntax.Assign:
		return inertAssign(n)
	case *syntax.ParamExp:
		return !n.Excl && n.Index == nil && n.Slice == nil && (n.Exp == nil || n.Exp.Op != syntax.OtherParamOps &&
			n.Exp.Op != syntax.AssignUnset && n.Exp.Op != syntax.AssignUnsetOrNull)
	case *syntax.ArithmExp:
		// Arithmetic runs any code in a variable's value, so only lengths may be compared.
		cmp, ok := n.X.(*syntax.BinaryArithm)
		return ok && cmp.Op == syntax.Lss && isLength(cmp.X) && isLength(cmp.Y)
	}
	return false
}

func (s session) inertCall(words []string) bool {
	if len(words) > 0 && words[0] == "builtin" {
		words = words[1:]
	}
	switch {
	case len(words) == 0:
		return false
	case words[0] == "source":
		return len(words) == 2 && filepath.Dir(words[1]) == s.trustedConfig()+"/shell-snapshots" &&
			snapshotName.MatchString(filepath.Base(words[1]))
	case words[0] == "test":
		return len(words) == 3 && words[1] == "-x"
	case words[0] == "eval" && len(words) == 2:
		stmts := parseShell(words[1])
		return len(stmts) > 0 && s.inert(stmts...)
	}
	return slices.Contains(setupBuiltins, words[0]) &&
		!slices.ContainsFunc(words[1:], func(arg string) bool { return !plainArg.MatchString(arg) })
}

func inertAssign(a *syntax.Assign) bool {
	if a.Name == nil || a.Index != nil || a.Array != nil || a.Append {
		return false
	}
	switch name := a.Name.Value; {
	case isSizeVar(name):
		return a.Value != nil && isLength(a.Value)
	case name == "PATH": // plugins' directories go at its end
		return a.Value != nil && strings.HasPrefix(printed(a.Value), `"${PATH:+$PATH:}"`)
	default:
		return name == "LD_LIBRARY_PATH" || strings.HasPrefix(name, "__cc_")
	}
}

// printed is a word's text, or empty if it has none.
func printed(word *syntax.Word) string {
	var b strings.Builder
	if syntax.NewPrinter().Print(&b, word) != nil {
		return ""
	}
	return b.String()
}

func isSizeVar(name string) bool {
	return strings.HasPrefix(name, "__cc_") && strings.HasSuffix(name, "_size") && plainArg.MatchString(name)
}

func isLength(expr syntax.ArithmExpr) bool {
	word, ok := expr.(*syntax.Word)
	if !ok || len(word.Parts) != 1 {
		return false
	}
	param, ok := word.Parts[0].(*syntax.ParamExp)
	return ok && param.Length || isSizeVar(word.Lit())
}
