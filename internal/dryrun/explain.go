package dryrun

import (
	"fmt"
	"io"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/plain"
)

// Explain shows a person a decision: the verdict, then each part with its
// effects and every rule that matched it.
func Explain(w io.Writer, d action.Decision) {
	line := func(indent int, format string, args ...any) {
		fmt.Fprintln(w, strings.Repeat("  ", indent)+plain.Line(fmt.Sprintf(format, args...)))
	}
	if d.Rule == "" {
		line(0, "%s", d.Verdict)
	} else {
		line(0, "%s: %s (%s layer)", d.Verdict, d.Rule, d.Layer)
		line(1, "%s", d.Reason)
	}
	if d.Instead != "" {
		line(1, "Instead: %s", d.Instead)
	}
	if !d.Boxed && d.Verdict != action.Deny {
		line(1, "It would run outside the box.")
	}
	for i, part := range d.Parts {
		fmt.Fprintln(w)
		line(0, "%d. %s", i+1, plain.Clip(part.Text, 200))
		if c := part.Command; c != nil {
			line(1, "runs    %s", describe(c))
		}
		for _, e := range part.Effects {
			where := strings.Join(append([]string{string(e.Zone)}, e.Tags...), " ")
			line(1, "effect  %s%s", e, bracket(where))
		}
		for _, m := range d.Matches {
			if m.Part == i {
				line(1, "%-7s %s, %s layer%s%s", m.Verdict, m.Rule, m.Layer, bracket(m.Source), setAside(m))
			}
		}
	}
}

func describe(c *action.Command) string {
	text := strings.Join(append(append([]string{c.Program}, c.Words...), c.Flags...), " ")
	if len(c.Wrappers) > 0 {
		text += ", under " + strings.Join(c.Wrappers, " and ")
	}
	return plain.Clip(text, 200) + bracket(strings.Join(c.Traits, " "))
}

func setAside(m action.Match) string {
	switch {
	case m.Lifted != "":
		return ", lifted by " + m.Lifted
	case m.Observed:
		return ", only observed"
	}
	return ""
}

func bracket(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return "  [" + text + "]"
}
