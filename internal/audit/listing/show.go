package listing

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/plain"
)

// Story is a record with the proxied requests and the events that belong to it.
type Story struct {
	*audit.Record
	Requests []*audit.Record `json:"requests,omitempty"`
	Events   []*audit.Record `json:"events,omitempty"`
}

// NewStory sorts a record's related records into requests and events.
func NewStory(r *audit.Record, related []*audit.Record) Story {
	s := Story{Record: r}
	for _, other := range related {
		if audit.IsEvent(other.Kind) {
			s.Events = append(s.Events, other)
		} else {
			s.Requests = append(s.Requests, other)
		}
	}
	return s
}

// Show explains the record to a person, with nothing cut short.
func (s Story) Show(w io.Writer) error {
	var lines []string
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				lines, label = append(lines, label+"\t"+plain.Line(value)), ""
			}
		}
	}
	add("Record", s.ID+" ("+s.Kind+")")
	add("Time", s.Time.Local().Format(time.DateTime+" MST"))
	add("Action", summary(s.Record))
	if s.Verdict != "" {
		add("Verdict", ruling(s.Result))
	}
	add("Reason", s.Reason)
	add("Instead", s.Instead)
	add("Approved", approver(s.Record))
	if s.Kind == string(action.KindCommand) && (s.Verdict == action.Allow || s.Approved) {
		add("Boxed", map[bool]string{true: "yes", false: "no"}[s.Boxed])
	}
	add("Widens", each(s.Widens, action.Effect.String)...)
	add("Exit", exit(s.Record))
	add("Belongs to", s.Ref)
	add("User", s.User)
	add("Harness", s.Harness)
	add("Session", s.Session)
	add("Sub-agent", s.Agent)
	add("Model", s.Model)
	add("Tool", s.Tool)
	add("Call", s.Call)
	add("Directory", s.Cwd)
	add("Workspace", s.Workspace)
	add("Revision", s.Revision)
	if len(s.Args) > 0 {
		add("Arguments", jsonText(s.Args))
	}
	if s.Detail != summary(s.Record) {
		add("Detail", s.Detail)
	}
	for i, part := range s.Parts {
		add(fmt.Sprintf("Part %d", i+1), append([]string{part.Text}, each(part.Effects, placed)...)...)
	}
	add("Matches", each(s.Matches, matched)...)
	add("Requests", each(s.Requests, brief)...)
	add("Events", each(s.Events, brief)...)
	add("Cut short", strings.Join(s.Truncated, ", "))
	return align(w, lines)
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func ruling(r action.Result) string {
	if r.Rule == "" {
		return fmt.Sprintf("%s (%s, no rule)", r.Verdict, r.Layer)
	}
	return fmt.Sprintf("%s by %s rule %s", r.Verdict, r.Layer, r.Rule)
}

func placed(e action.Effect) string {
	if e.Zone == "" {
		return "  " + e.String()
	}
	return fmt.Sprintf("  %s [%s]", e, strings.Join(append([]string{string(e.Zone)}, e.Tags...), ", "))
}

func matched(m action.Match) string {
	text := ruling(m.Result)
	if m.Layer != action.LayerBudget { // a budget is about the whole action
		text += fmt.Sprintf(" on part %d", m.Part+1)
	}
	if m.Source != "" {
		text += " (" + m.Source + ")"
	}
	if m.Lifted != "" {
		text += ", lifted by " + m.Lifted
	}
	if m.Observed {
		text += ", observed only"
	}
	return text
}

func brief(r *audit.Record) string {
	return fmt.Sprintf("%s  %s  %s  %s", r.ID, r.Time.Local().Format(time.TimeOnly), outcome(r), cmp.Or(summary(r), r.Reason))
}
