package dryrun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/pretty"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/plain"
)

// Explain shows a person a decision: the verdict, then each part with its
// effects and every rule that matched it, and its input if inputs has one.
func Explain(w io.Writer, d action.Decision, inputs []any) {
	line := func(indent int, format string, args ...any) {
		fmt.Fprintln(w, strings.Repeat("  ", indent)+plain.Line(fmt.Sprintf(format, args...)))
	}
	if d.Rule == "" {
		line(0, "%s", d.Verdict)
	} else {
		line(0, "%s: %s (%s layer)", d.Verdict, d.Rule, d.Layer)
	}
	if d.Reason != "" {
		line(1, "%s", d.Reason)
	}
	if d.Instead != "" {
		line(1, "Instead: %s", d.Instead)
	}
	if !d.Boxed && d.Verdict != action.Deny && slices.ContainsFunc(d.Parts, func(p action.Part) bool { return p.Text != "" }) {
		line(1, "It would run outside the box.")
	}
	for i, part := range d.Parts {
		fmt.Fprintln(w)
		line(0, "%d. %s", i+1, cmp.Or(plain.Clip(part.Text, 200), "the call"))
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
		if i < len(inputs) {
			var text strings.Builder
			enc := json.NewEncoder(&text)
			enc.SetEscapeHTML(false)
			_ = enc.Encode(inputs[i]) // it came from JSON's own types
			fmt.Fprint(w, "  input   ", plain.Lines(strings.TrimSpace(string(pretty.PrettyOptions([]byte(text.String()), &pretty.Options{Width: 100, Prefix: "  ", Indent: "  "})))), "\n")
		}
	}
}

func describe(c *action.Command) string {
	words := append([]string{c.Program}, c.Words...)
	for _, flag := range c.Flags {
		if values := c.Options[flag]; len(values) > 0 {
			flag += "=" + strings.Join(values, ",")
		}
		words = append(words, flag)
	}
	text := strings.Join(words, " ")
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
