package pattern

import (
	"fmt"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// Push is a pattern for push effects: "[OPS] ref".
type Push struct {
	Ops []string `json:"ops"`
	// Ref is a regular expression for a ref's full name.
	Ref string `json:"ref"`
}

var pushOps = []string{action.OpCreate, action.OpUpdate, action.OpDelete}

func parsePush(text string) (Push, error) {
	words := strings.Fields(text)
	if len(words) == 0 {
		return Push{}, fmt.Errorf("push needs a branch or a ref")
	}
	ref := words[len(words)-1]
	p := Push{Ops: strings.FieldsFunc(strings.ToLower(strings.Join(words[:len(words)-1], ",")), func(r rune) bool { return r == ',' || r == '|' })}
	for _, op := range p.Ops {
		if !slices.Contains(pushOps, op) {
			return p, fmt.Errorf("%q in %q is not create, update or delete; write several refs as a list", op, text)
		}
	}
	if len(p.Ops) == 0 {
		p.Ops = pushOps
	}
	if slices.Contains(pushOps, ref) {
		return p, fmt.Errorf(`%q names no ref; write "%s *" for every branch, or refs/heads/%[2]s for a branch of that name`, text, ref)
	}
	if !strings.HasPrefix(ref, "refs/") {
		ref = "refs/heads/" + ref
	}
	// As in git's own refspecs, a star crosses slashes.
	g, err := translate(ref, false)
	p.Ref = g.whole("")
	return p, err
}
