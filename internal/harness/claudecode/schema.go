package claudecode

import (
	"maps"
	"math"
	"slices"
)

// check reports whether the CLI accepts a value.
type check func(any) bool

// settingChecks covers the common keys of a settings file. One bad value makes
// the CLI drop the whole file without a word, hook and prefix included.
var settingChecks = map[string]check{
	"$schema":                    is[string],
	"alwaysThinkingEnabled":      is[bool],
	"apiKeyHelper":               is[string],
	"cleanupPeriodDays":          func(v any) bool { return positive(v) && at[float64](v) == math.Trunc(at[float64](v)) },
	"disableAllHooks":            is[bool],
	"disabledMcpjsonServers":     texts,
	"enableAllProjectMcpServers": is[bool],
	"enabledMcpjsonServers":      texts,
	"enabledPlugins":             mapOf(func(v any) bool { return is[bool](v) || texts(v) }),
	"env":                        is[object],
	"includeCoAuthoredBy":        is[bool],
	"language":                   is[string],
	"model":                      is[string],
	"outputStyle":                is[string],
	"respectGitignore":           is[bool],
	"spinnerTipsEnabled":         is[bool],
	"attribution": func(v any) bool {
		return is[bool](v) || fields(map[string]check{"commit": is[string], "pr": is[string]})(v)
	},
	"sandbox": fields(map[string]check{"enabled": is[bool], "excludedCommands": texts}),
	"statusLine": fields(map[string]check{
		"type": oneOf("command"), "command": is[string], "padding": is[float64],
	}, "type", "command"),
	"permissions": fields(map[string]check{
		"allow": is[[]any], "ask": is[[]any], "deny": is[[]any], "additionalDirectories": texts, "defaultMode": is[string],
	}),
	// Under any other event, the CLI skips a bad entry and keeps the file.
	"hooks": fields(map[string]check{preToolUse: hookGroups, "PermissionRequest": hookGroups}),
}

var hookGroups = listOf(fields(map[string]check{
	"matcher": is[string],
	"hooks": listOf(fields(map[string]check{
		"type": is[string], "command": is[string], "args": texts, "timeout": positive,
		"async": is[bool], "onFailure": oneOf("block", "continue"),
	}, "type")),
}, "hooks"))

var texts = listOf(is[string])

// rejectedKey names a key whose value the CLI would reject, or is empty.
func rejectedKey(settings object) string {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if ok := settingChecks[key]; ok != nil && !ok(settings[key]) {
			return key
		}
	}
	return ""
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func positive(v any) bool { return at[float64](v) > 0 }

func oneOf(values ...string) check {
	return func(v any) bool { return slices.Contains(values, at[string](v)) }
}

func listOf(ok check) check {
	return func(v any) bool {
		return is[[]any](v) && !slices.ContainsFunc(at[[]any](v), func(item any) bool { return !ok(item) })
	}
}

func mapOf(ok check) check {
	return func(v any) bool { return is[object](v) && listOf(ok)(slices.Collect(maps.Values(at[object](v)))) }
}

func fields(checks map[string]check, required ...string) check {
	return func(v any) bool {
		o, isObject := v.(object)
		for key, value := range o {
			if ok := checks[key]; ok != nil && !ok(value) {
				return false
			}
		}
		return isObject && !slices.ContainsFunc(required, func(key string) bool { return o[key] == nil })
	}
}
