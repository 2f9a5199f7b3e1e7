package shell

import "mvdan.cc/sh/v3/syntax"

// Statements parses a line as bash, within the limits that keep a deeply nested
// one from exhausting the stack. With a fault it gives the statements before it.
func Statements(text string) (stmts []*syntax.Stmt, err error) {
	defer func() {
		if limit, ok := recover().(*LimitError); ok { // parseAs lets no other panic out
			err = limit
		}
	}()
	return parseAs(syntax.LangBash, text)
}
