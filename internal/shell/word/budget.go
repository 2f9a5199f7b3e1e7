package word

import "fmt"

// MaxExpansion bounds the text that the analysis of one line may make, in
// bytes. Every word and every statement visited counts a few dozen bytes too.
const MaxExpansion = 32 << 20

// LimitError says that a line is past one of the stated limits.
type LimitError struct {
	What string // what was counted
	Max  int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the command has more than %d %s; split it up, or put it in a script file", e.Max, e.What)
}

// Budget counts the work done on one line.
type Budget struct{ spent int }

// Spend counts n bytes. Past MaxExpansion it panics with a *LimitError, which
// package shell returns as an error.
func (b *Budget) Spend(n int) {
	if b.spent += n; b.spent > MaxExpansion {
		panic(&LimitError{What: "bytes once expanded", Max: MaxExpansion})
	}
}
