package authoring

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/ruleset"
)

// Listing is the policy in force, in order of precedence.
type Listing struct {
	Revision string    `json:"revision"`
	Layers   []Section `json:"layers"`
	Settings []Entry   `json:"settings"`
}

// Section is one layer.
type Section struct {
	Name    string        `json:"name"`
	Dir     string        `json:"dir,omitempty"`
	Trust   engine.Trust  `json:"trust,omitempty"`
	Error   *config.Error `json:"error,omitempty"`
	Denying bool          `json:"denying,omitempty"` // no revision has loaded
	Rules   []Entry       `json:"rules,omitempty"`
	Limits  []Entry       `json:"limits,omitempty"`
	Ignored []string      `json:"ignored,omitempty"`
}

// Entry is a rule, limit or setting, and where it is written.
type Entry struct {
	Verdict action.Verdict `json:"verdict,omitempty"`
	Name    string         `json:"name"`
	Value   string         `json:"value,omitempty"`
	File    string         `json:"file,omitempty"` // empty for a setting's default
	Line    int            `json:"line,omitempty"`
	// Ignored says why a rule does not count.
	Ignored  string `json:"ignored,omitempty"`
	Observed bool   `json:"observed,omitempty"`
}

// List describes a policy, with the built-in rules around it.
func List(p engine.Policy) (Listing, error) {
	builtin := []Section{{Name: "hardline"}, {Name: "defaults"}}
	for i := range builtin {
		rules, err := builtinRules(builtin[i].Name)
		if err != nil {
			return Listing{}, err
		}
		for _, rule := range rules {
			if slices.ContainsFunc(builtin[i].Rules, func(e Entry) bool { return e.Name == rule.Name() }) {
				continue
			}
			e := entry(rule, "")
			e.Observed = i > 0 && p.Settings().Mode == config.ModeObserve
			builtin[i].Rules = append(builtin[i].Rules, e)
		}
	}
	layers := []Section{builtin[0], describe(p, p.Managed), describe(p, p.User), describe(p, p.Project), builtin[1]}
	return Listing{p.Revision(), layers, settings(p)}, nil
}

func entry(r ruleset.Rule, value string) Entry {
	return Entry{Verdict: r.Verdict, Name: r.Name(), Value: value, File: r.File, Line: r.Line}
}

func describe(p engine.Policy, s *engine.Source) Section {
	out := Section{Name: string(s.Layer), Dir: s.Dir, Trust: s.Trust, Error: s.Err, Denying: s.Revision == nil}
	if s.Project {
		out.Name = "project"
	}
	if s.Revision == nil {
		return out
	}
	out.Ignored = slices.DeleteFunc(p.Ignored(s), func(note string) bool { return s.Trust != "" && strings.HasSuffix(note, string(s.Trust)) })
	for _, rule := range s.Revision.Rules {
		text := strings.TrimPrefix(rule.Summary, string(rule.Verdict)+": ")
		if len(rule.Except) > 0 {
			text += ", with exceptions"
		}
		out.Rules = append(out.Rules, entry(rule.Rule, text))
	}
	for _, rule := range s.Revision.RegoRules() {
		out.Rules = append(out.Rules, entry(rule, "Rego"))
	}
	for i := range out.Rules {
		out.Rules[i].Ignored, out.Rules[i].Observed = p.Standing(s, out.Rules[i].Verdict)
	}
	file, lineOf := configLines(s.Revision)
	_, observed := p.Standing(s, action.Deny)
	for i, b := range s.Revision.Config.Budgets {
		var terms []string
		if b.LimitUSD > 0 {
			terms = append(terms, fmt.Sprintf("deny at $%v", b.LimitUSD))
		}
		for _, usd := range b.AskAtUSD {
			terms = append(terms, fmt.Sprintf("ask at $%v", usd))
		}
		value := strings.Join(terms, ", ") + " per " + b.Per
		out.Limits = append(out.Limits, Entry{Name: cmp.Or(b.ID, "budget"), Value: value, File: file, Line: lineOf(fmt.Sprintf("budgets[%d]", i)), Observed: observed})
	}
	for i, c := range s.Revision.Config.Caps {
		value := fmt.Sprintf("%d calls of %s per %s", c.Limit, cmp.Or(c.Tool, "any tool"), c.Per)
		out.Limits = append(out.Limits, Entry{Name: cmp.Or(c.ID, "cap"), Value: value, File: file, Line: lineOf(fmt.Sprintf("caps[%d]", i)), Observed: observed})
	}
	return out
}

// configLines returns the name of a revision's config, and a function that gives the line of a key in it, or 0.
func configLines(r *engine.Revision) (string, func(key string) int) {
	if r != nil {
		for name, text := range r.Files {
			if isRego(name) {
				continue
			}
			if doc, _ := config.Decode(name, text, new(config.File)); doc != nil {
				return name, func(key string) int { return config.LineOf(doc, "$.%s", key) }
			}
		}
	}
	return "", func(string) int { return 0 }
}

func settings(p engine.Policy) []Entry {
	s := p.Settings()
	var credentials []string
	for _, c := range s.Credentials {
		credentials = append(credentials, c.Name+" for "+strings.Join(c.Hosts, " "))
	}
	userAllows, _ := p.Standing(p.User, action.Allow)
	_, managedObserves := p.Standing(p.Managed, action.Deny)
	entries := []Entry{
		{Name: "mode", Value: s.Mode},
		{Name: "ask", Value: s.Ask},
		{Name: "box.mode", Value: s.Box.Mode},
		{Name: "box.publish", Value: strings.Trim(fmt.Sprint(s.Box.Publish), "[]")},
		{Name: "box.idle", Value: s.Box.Idle},
		{Name: "box.keep_env", Value: strings.Join(s.Box.KeepEnv, ", ")},
		{Name: "network.allow_private", Value: strings.Join(s.Network.AllowPrivate, ", ")},
		{Name: "network.extra_ca", Value: s.Network.ExtraCA},
		{Name: "credentials", Value: strings.Join(credentials, ", ")},
		{Name: "user_allow_rules", Value: fmt.Sprint(userAllows == "")},
	}
	for _, source := range []*engine.Source{p.User, p.Managed} {
		file, lineOf := configLines(source.Revision)
		for i, e := range entries {
			ignored := source == p.User && e.Name == "user_allow_rules" || source == p.Managed && e.Name == "mode" && managedObserves
			if line := lineOf(e.Name); line > 0 && !ignored {
				entries[i].File, entries[i].Line = file, line
			}
		}
	}
	return entries
}

// Print shows the report to a person.
func (l Listing) Print(w io.Writer) {
	for _, s := range l.Layers {
		title := strings.TrimSpace(s.Name + "  " + s.Dir)
		if s.Trust != "" {
			title += "  (" + string(s.Trust) + ")"
		}
		say(w, "%s", title)
		switch {
		case s.Denying:
			say(w, "  error: %v; every action is denied until it is mended", s.Error)
		case s.Error != nil:
			say(w, "  error: %v; the last good revision stays in force", s.Error)
		case len(s.Rules)+len(s.Limits) == 0:
			say(w, "  no rules")
		}
		printEntries(w, s.Rules)
		printEntries(w, s.Limits)
		for _, note := range s.Ignored {
			say(w, "  note: %s", note)
		}
		say(w, "")
	}
	say(w, "settings")
	printEntries(w, l.Settings)
}

func printEntries(w io.Writer, entries []Entry) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	for _, e := range entries {
		place := "default"
		if e.File != "" {
			place = fmt.Sprintf("%s:%d", e.File, e.Line)
		}
		if e.Ignored != "" {
			place += "  (ignored)"
		} else if e.Observed {
			place += "  (only observed)"
		}
		fmt.Fprintf(table, "  %s\v%s\v%s\n", plain.Line(strings.TrimSpace(fmt.Sprintf("%-5s %s", e.Verdict, e.Name))), plain.Line(e.Value), plain.Line(place))
	}
	_ = table.Flush()
}
