package daemon

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/omnibox"
	"github.com/policyd/policyd/internal/pattern"
)

func regions(from []engine.Region) []omnibox.Rule {
	rules := make([]omnibox.Rule, len(from))
	for i, r := range from {
		rules[i] = omnibox.Rule(r)
	}
	return rules
}

func literals(why string, paths ...string) []omnibox.Rule {
	rules := make([]omnibox.Rule, len(paths))
	for i, path := range paths {
		rules[i] = omnibox.Rule{Pattern: pattern.Escape(path), Why: why}
	}
	return rules
}

// withDefaults returns env with those of defaults that it does not set.
func withDefaults(env, defaults []string) []string {
	env = slices.Clone(env)
	for _, pair := range defaults {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(env, func(set string) bool { return len(set) > len(name) && strings.EqualFold(set[:len(name)+1], name+"=") }) {
			env = append(env, pair)
		}
	}
	return env
}
