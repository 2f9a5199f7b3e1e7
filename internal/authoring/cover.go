package authoring

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/pattern"
)

// deadPatterns finds YAML rules that their own exceptions, or a stricter rule, leave nothing to do.
func deadPatterns(rules []*pattern.Rule) []*config.Error {
	var problems []*config.Error
	for _, rule := range rules {
		if covered(rule.When, rule.Except) {
			problems = append(problems, problem(rule.File, rule.Line, "`%s` can never fire: its except covers all of it", rule.Summary))
		}
		if rule.Verdict != action.Allow {
			continue
		}
		for _, deny := range rules {
			if deny.Verdict != action.Allow && !rule.Outside && len(deny.Except) == 0 && covered(rule.When, []pattern.Condition{deny.When}) {
				problems = append(problems, problem(rule.File, rule.Line,
					"`%s` can never take effect: the %s at line %d covers it, and an allow lifts only defaults; give that rule an except", rule.Summary, deny.Verdict, deny.Line))
				break
			}
		}
	}
	return problems
}

// covered reports whether all that c matches is surely matched by one of wider. In doubt it says no.
func covered(c pattern.Condition, wider []pattern.Condition) bool {
	wider = slices.DeleteFunc(slices.Clone(wider), func(w pattern.Condition) bool { return len(w.Pushes) > 0 })
	for _, command := range choices(c.Commands) {
		for _, tool := range choices(c.Tools) {
			var paths []pattern.Path
			var hosts []pattern.Host
			whole := false
			for _, w := range wider {
				if admits(w.Commands, command, commandCovers) && admits(w.Tools, tool, func(a, b string) bool { return strings.EqualFold(a, b) }) {
					paths, hosts, whole = append(paths, w.Paths...), append(hosts, w.Hosts...), whole || len(w.Paths)+len(w.Hosts) == 0
				}
			}
			if !whole && (len(c.Paths)+len(c.Hosts) == 0 || !eachCovered(c.Paths, paths, pathCovers) || !eachCovered(c.Hosts, hosts, hostCovers)) {
				return false
			}
		}
	}
	return true
}

// choices gives each pattern of a key on its own, or one empty choice for a key that is absent.
func choices[T any](patterns []T) [][]T {
	if len(patterns) == 0 {
		return [][]T{nil}
	}
	return slices.Collect(slices.Chunk(patterns, 1))
}

// admits compares one key of two conditions, in which no pattern means anything.
func admits[T any](wide, narrow []T, covers func(a, b T) bool) bool {
	return len(wide) == 0 || len(narrow) > 0 && eachCovered(narrow, wide, covers)
}

func eachCovered[T any](narrow, wide []T, covers func(a, b T) bool) bool {
	return !slices.ContainsFunc(narrow, func(b T) bool { return !slices.ContainsFunc(wide, func(a T) bool { return covers(a, b) }) })
}

func same[T comparable](a, b T) bool { return a == b }

func commandCovers(a, b pattern.Command) bool {
	for flag, values := range a.Options {
		if !eachCovered(values, b.Options[flag], same) {
			return false
		}
	}
	return a.Program == b.Program && len(a.Words) <= len(b.Words) && slices.Equal(a.Words, b.Words[:len(a.Words)]) &&
		eachCovered(a.Flags, b.Flags, same) && eachCovered(a.Wrappers, b.Wrappers, same)
}

func pathCovers(a, b pattern.Path) bool {
	above := a.Rest == "" && (a.Base == "" || strings.HasPrefix(b.Base+"/", strings.TrimSuffix(a.Base, "/")+"/"))
	return a.Relative == b.Relative && eachCovered(b.Types, a.Types, same) && (a.Regex == b.Regex || above)
}

func hostCovers(a, b pattern.Host) bool {
	return a.Covers(b.Name, b.Port) && admits(a.Methods, b.Methods, same) && (a.Path == "" || a.Path == b.Path)
}
