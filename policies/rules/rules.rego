# METADATA
# description: |
#   Evaluates the rules of a config.yaml. The input is a part's, with "rules"
#   (compiled by internal/pattern), "trees" (where relative paths start) and
#   "sure_words" (the command's words, less those that may be a flag's value).
# entrypoint: true
package policyd.rules

deny contains hit if {
	some hit in hits
	hit.verdict == "deny"
}

ask contains hit if {
	some hit in hits
	hit.verdict == "ask"
}

allow contains hit if {
	some hit in hits
	hit.verdict == "allow"
}

# "effect" is -1 for a rule that names no path or host. "named" is false for one
# that matches only by the tool, a wrapper or an effect.
hits contains {"verdict": rule.verdict, "rule": r, "effect": i, "named": names_command(rule.when)} if {
	some r, rule in input.rules
	some i in reached(rule.when)
	not excepted(rule, i)
}

# Deleting a directory deletes what a rule protects below it.
hits contains {"verdict": rule.verdict, "rule": r, "effect": i} if {
	some [r, rule, pattern, i, effect] in recursive_effects
	effect.type == "delete"
	not effect.filtered
	pattern.rest == ""
	some base in bases(pattern)
	within(base, effect.path)
}

# With no box to hide it or keep it read-only, a path below a recursive effect is
# within reach. "search" has the daemon look whether the wildcards match anything there.
hits contains {"verdict": "ask", "rule": r, "effect": i, "above": true, "search": search} if {
	not input.boxed
	some [r, _, pattern, i, effect] in recursive_effects
	some base in bases(pattern)
	search := pattern.rest != ""
	overlaps(base, effect.path, search)
}

recursive_effects contains [r, rule, pattern, i, effect] if {
	some i, effect in input.effects
	true in {effect.recursive, effect.contents}
	not effect.unknown
	some r, rule in input.rules
	rule.verdict != "allow"
	applies(rule.when)
	some pattern in rule.when.paths
	effect.type in pattern.types
	not excepted(rule, i)
}

overlaps(base, path, _) if within(base, path)

overlaps(base, path, true) if within(path, base)

excepted(rule, i) if {
	some exception in rule.except
	some j in reached(exception)
	j in {i, -1}
}

# An allow does not cover a whole directory when some of it is excepted.
excepted(rule, i) if {
	rule.verdict == "allow"
	effect := input.effects[i]
	true in {effect.recursive, effect.contents}
	some exception in rule.except
	applies(exception)
	some pattern in exception.paths
	effect.type in pattern.types
	some base in bases(pattern)
	overlaps(base, effect.path, pattern.rest != "")
}

# A path or host excepts a command only if the command touches nothing else in that way.
excepted(rule, -1) if {
	some exception in rule.except
	covered := reached(exception)
	count(covered) > 0
	types := {type | some pattern in exception.paths; some type in pattern.types} | {"net" | some _ in exception.hosts}
	covered == {i | some i, effect in input.effects; effect.type in types}
}

# The indexes of the effects that a condition matches, or -1 for the part as a whole.
reached(condition) := {-1} if {
	condition.paths == []
	condition.hosts == []
	not condition.pushes
	applies(condition)
} else := {i | some i, effect in input.effects; effect_matches(condition, effect)} if {
	applies(condition)
}

applies(condition) if {
	tool_matches(condition.tools)
	any_command_matches(condition)
}

tool_matches([])

tool_matches(patterns) if {
	some pattern in patterns
	regex.match(pattern, input.tool)
}
