package pattern

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

// Subject is a part, prepared for Candidates.
type Subject struct {
	tool, command, paths, hosts string
	// above are the paths of the effects that matter to rules on what is below them.
	above  []action.Effect
	pushes bool
}

// NewSubject prepares a part of an action that uses tool.
func NewSubject(tool string, p action.Part, boxed bool) Subject {
	s := Subject{tool: strings.ToLower(tool)}
	if c := p.Command; c != nil {
		words := slices.Concat([]string{c.Program}, c.Wrappers, c.Words, c.Args)
		for _, values := range c.Options {
			words = append(words, values...)
		}
		s.command = strings.ToLower(strings.Join(words, " "))
	}
	var paths, hosts []string
	for _, e := range p.Effects {
		s.pushes = s.pushes || e.Type == action.Push
		if e.Type == action.Net {
			hosts = append(hosts, e.Host, onlyIf(e.Has("loopback"), "localhost"))
			continue
		}
		paths = append(paths, e.Path, e.Link)
		if (e.Recursive || e.Contents) && (!boxed || e.Type == action.Delete) {
			s.above = append(s.above, e)
		}
	}
	s.paths, s.hosts = strings.ToLower(strings.Join(paths, " ")), strings.Join(hosts, " ")
	return s
}

// Candidates returns the rules that might apply to a subject. It is an index and
// decides nothing: it drops a rule only when text that every match would contain
// is absent, which keeps a thousand rules nearly as quick as none.
func Candidates(rules []*Rule, s Subject, trees []string) []*Rule {
	var found []*Rule
	for _, r := range rules {
		if r.When.might(&s, trees) {
			found = append(found, r)
		}
	}
	return found
}

func (c *Condition) might(s *Subject, trees []string) bool {
	if len(c.Pushes) > 0 {
		return s.pushes
	}
	if len(c.Tools) > 0 && !slices.ContainsFunc(c.toolNeedles, func(n string) bool { return strings.Contains(s.tool, n) }) {
		return false
	}
	command := len(c.Commands) == 0
	for i := range c.Commands {
		command = command || !slices.ContainsFunc(c.Commands[i].needles, func(n string) bool { return !strings.Contains(s.command, n) })
	}
	if !command || len(c.Paths)+len(c.Hosts) == 0 {
		return command
	}
	for i := range c.Hosts {
		if s.hosts != "" && strings.Contains(s.hosts, strings.TrimPrefix(c.Hosts[i].Name, "*")) {
			return true
		}
	}
	for i := range c.Paths {
		if p := &c.Paths[i]; s.paths != "" && strings.Contains(s.paths, p.needle) || c.Loose && p.mightLieBelow(s.above, trees) {
			return true
		}
	}
	return false
}

func (p *Path) mightLieBelow(above []action.Effect, trees []string) bool {
	for _, e := range above {
		if !slices.Contains(p.Types, e.Type) {
			continue
		}
		for _, base := range p.Bases(trees) {
			if zone.Within(base, e.Path) || p.Rest != "" && zone.Within(e.Path, base) {
				return true
			}
		}
	}
	return false
}
