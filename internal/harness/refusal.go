package harness

import (
	"fmt"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// Advice is for an agent whose call was stopped by a rule that offers no safer way.
const Advice = "Do not try to reach the same result another way. Tell the user what you need and why, or carry on with other work."

// Refusal tells an agent that what, such as "this command", was stopped, why, and what to do instead.
func Refusal(what string, r action.Result) string {
	text := "policyd stopped " + what + Cause(r)
	if r.Verdict == action.Ask {
		text += " It needs a person's approval."
	}
	if r.Instead == "" {
		return text + " " + Advice
	}
	return text + " Instead: " + Sentence(r.Instead)
}

// Cause ends a sentence with a result's rule, layer and reason.
func Cause(r action.Result) string {
	source := ""
	switch {
	case r.Rule != "":
		source = fmt.Sprintf(" (rule %s, %s layer)", r.Rule, r.Layer)
	case r.Layer != "":
		source = fmt.Sprintf(" (%s layer)", r.Layer)
	}
	if r.Reason == "" {
		return source + "."
	}
	return source + ": " + Sentence(r.Reason)
}

// Sentence gives a rule's text a full stop if it lacks one.
func Sentence(s string) string {
	if s = strings.TrimSpace(s); strings.TrimRight(s, ".!?") == s {
		return s + "."
	}
	return s
}
