package engine

import (
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/pattern"
	"github.com/policyd/policyd/internal/zone"
)

// Boundary is what the rules that are about paths and hosts alone ask of a box,
// so that they hold for programs whose effects nobody can see.
type Boundary struct {
	Hidden, ReadOnly, Readable, Writable []Region
	// Spared gives the globs that a denial makes exceptions for.
	Spared map[Region][]string
	// HostPorts are the ports of the host's loopback that a rule opens.
	HostPorts []int
}

// Region is an absolute glob, and the rule that it comes from.
type Region struct{ Pattern, Why string }

// Boundary lists the regions for a session. A box can except only paths from a
// denial, so it ignores its other exceptions, and the whole of an allow that has any.
func (p Policy) Boundary(zones *zone.Map) Boundary {
	b := Boundary{Spared: map[Region][]string{}}
	p.eachPlainRule(func(rule *pattern.Rule) {
		for _, path := range rule.When.Paths {
			regions := map[[2]bool]*[]Region{
				{true, true}: &b.Hidden, {true, false}: &b.ReadOnly, {false, true}: &b.Readable, {false, false}: &b.Writable,
			}[[2]bool{rule.Verdict == action.Deny, slices.Contains(path.Types, action.Read)}]
			for _, glob := range path.Globs(roots(zones)) {
				if path.Rest == "" && path.Tree {
					glob += "/**"
				}
				if rule.Verdict == action.Deny || len(rule.Except) == 0 {
					*regions = append(*regions, Region{glob, "rule " + rule.Name()})
				}
				if rule.Verdict == action.Deny {
					b.spare(Region{glob, "rule " + rule.Name()}, exceptedPaths(rule, path, zones))
				}
			}
		}
		for _, host := range rule.When.Hosts {
			if rule.Verdict == action.Allow && host.Name == "localhost" && host.Port != 0 {
				b.HostPorts = append(b.HostPorts, host.Port)
			}
		}
	})
	return b
}

// NamesHostPort reports whether an allow rule spells out the loopback and this port.
func (p Policy) NamesHostPort(port int) (named bool) {
	p.eachRule(func(rule *pattern.Rule) {
		for _, h := range rule.When.Hosts {
			named = named || rule.Verdict == action.Allow && h.Name == "localhost" && h.Port == port && port != 0
		}
	})
	return named
}

// spare keeps only the exceptions that all denials of one name and glob share:
// a project may give its rule the id of the user's.
func (b Boundary) spare(denial Region, globs []string) {
	if earlier, ok := b.Spared[denial]; ok {
		globs = slices.DeleteFunc(globs, func(glob string) bool { return !slices.Contains(earlier, glob) })
	}
	b.Spared[denial] = globs
}

func exceptedPaths(rule *pattern.Rule, denied pattern.Path, zones *zone.Map) (globs []string) {
	for _, except := range rule.Except {
		for _, path := range except.Paths {
			lacks := func(t action.EffectType) bool { return !slices.Contains(path.Types, t) }
			if except.Unconditional() && !slices.ContainsFunc(denied.Types, lacks) {
				globs = append(globs, path.Globs(roots(zones))...)
			}
		}
	}
	return globs
}

// Tunnels reports whether a rule lets connections to a host and port pass
// uninspected: one that allows CONNECT to it, or one that opens a port of the
// host's loopback about which no other rule or credential has anything to say.
func (p Policy) Tunnels(host string, port int) bool {
	host = pattern.Canonical(host)
	named, opened, inspected := false, false, false
	p.eachRule(func(rule *pattern.Rule) {
		for _, h := range rule.When.Hosts {
			if !h.Covers(host, port) {
				continue
			}
			plain := rule.Verdict == action.Allow && rule.When.Unconditional() && h.Path == ""
			named = named || plain && slices.Contains(h.Methods, "CONNECT")
			opened = opened || plain && len(h.Methods) == 0 && host == "localhost" && h.Port == port
			inspected = inspected || h.Path != "" || len(h.Methods) > 0 || len(rule.Except) > 0
		}
	})
	for _, c := range p.Settings().Credentials {
		inspected = inspected || c.Covers(host, port)
	}
	return named || opened && !inspected
}

// eachRule visits the YAML rules that are enforced.
func (p Policy) eachRule(visit func(*pattern.Rule)) {
	for _, s := range p.Sources() {
		if s.Revision == nil {
			continue
		}
		mayAllow, observed := p.mayAllow(s), p.observes(s.Layer)
		for _, rule := range s.Revision.Rules {
			if rule.Verdict == action.Allow && mayAllow || rule.Verdict != action.Allow && !observed {
				visit(rule)
			}
		}
	}
}

// eachPlainRule visits the enforced denials and allows that name no command or tool.
func (p Policy) eachPlainRule(visit func(*pattern.Rule)) {
	p.eachRule(func(rule *pattern.Rule) {
		if rule.Verdict != action.Ask && rule.When.Unconditional() {
			visit(rule)
		}
	})
}

// roots are where relative patterns start: each work tree, or home for a session with none.
func roots(zones *zone.Map) []string {
	if zones.Workspace.Root == "" {
		return []string{zones.Home}
	}
	return zones.Workspace.Trees
}
