package engine

import (
	"slices"

	"github.com/policyd/policyd/internal/pattern"
)

// HostRules lists the enforced YAML rules that name hosts, in the order of their layers.
func (p Policy) HostRules() (rules []*pattern.Rule) {
	p.eachRule(func(rule *pattern.Rule) { rules = append(rules, rule) })
	return slices.DeleteFunc(rules, func(rule *pattern.Rule) bool { return len(rule.When.Hosts) == 0 })
}
