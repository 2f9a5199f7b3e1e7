package ruleset

import (
	"cmp"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Finding is one member of a deny, ask or allow set.
type Finding struct {
	Rule
	Reason, Instead string
	// Effect is the index of the effect that it is about, or -1.
	Effect int
	value  ast.Value
}

func readFinding(rule Rule, value ast.Value) (Finding, error) {
	f := Finding{Rule: rule, Effect: -1, value: value}
	switch v := value.(type) {
	case ast.String:
		f.Reason = string(v)
	case ast.Object:
		// "msg" is conftest's name for the reason.
		f.ID, f.Reason, f.Instead = f.Text("id"), cmp.Or(f.Text("reason"), f.Text("msg")), f.Text("instead")
		f.Effect = f.Index("effect")
	default:
		return f, fmt.Errorf("%s: %s holds %v, which is neither a reason nor an object with one", rule.Source(), rule.Verdict, value)
	}
	return f, nil
}

// Text returns a string field of the finding, or "".
func (f Finding) Text(key string) string { return field(f.value, key) }

// Flag reports whether a field of the finding is true.
func (f Finding) Flag(key string) bool { return get(f.value, key) == ast.Boolean(true) }

// Index returns a whole-number field of the finding, or -1.
func (f Finding) Index(key string) int {
	if n, ok := get(f.value, key).(ast.Number); ok {
		if i, ok := n.Int(); ok {
			return i
		}
	}
	return -1
}

func field(object ast.Value, key string) string {
	text, _ := get(object, key).(ast.String)
	return string(text)
}

func get(value ast.Value, key string) ast.Value {
	if object, ok := value.(ast.Object); ok {
		if term := object.Get(ast.InternedTerm(key)); term != nil {
			return term.Value
		}
	}
	return nil
}
