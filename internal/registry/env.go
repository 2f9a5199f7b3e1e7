package registry

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	npmRegistryKey = regexp.MustCompile(`^(@[\w.-]+:)?registry$`)
	userInfo       = regexp.MustCompile(`://[^/\s]*@`)
)

// carried lists the settings files that a box hides, in rising order of precedence,
// and which of their keys a variable can stand in for.
var carried = []struct {
	files    []string
	keys     *regexp.Regexp
	variable func(key string) string
}{
	{
		[]string{"~/.config/go/env", "~/Library/Application Support/go/env"},
		regexp.MustCompile(`^GO(PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB)$`),
		func(key string) string { return key },
	},
	{[]string{"~/.npmrc"}, npmRegistryKey, func(key string) string { return "npm_config_" + key }},
	{
		[]string{"~/.pip/pip.conf", "~/.config/pip/pip.conf", "~/Library/Application Support/pip/pip.conf"},
		regexp.MustCompile(`^(extra[-_])?index[-_]url$`),
		func(key string) string { return "PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_")) },
	},
}

// Env returns the variables that keep a boxed tool on the user's registries while
// its settings file is hidden, less any user name and password. They are defaults:
// a command's own variables should win. Env runs no tool, so it is quick.
func (s *Set) Env() []string {
	env := map[string]string{}
	for _, row := range carried {
		for _, file := range row.files {
			for key, value := range settings(readFile(s.environ, file)) {
				// A value that is built from variables may hold a token.
				if row.keys.MatchString(key) && value != "" && !strings.Contains(value, "${") {
					name := row.variable(key)
					value = cmp.Or(s.environ.Get(name, strings.ToUpper(name)), value)
					env[name] = name + "=" + userInfo.ReplaceAllString(value, "://")
				}
			}
		}
	}
	return slices.Sorted(maps.Values(env))
}
