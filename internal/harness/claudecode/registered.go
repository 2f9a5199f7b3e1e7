package claudecode

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// helperKeys are the settings, other than hooks, that hold a shell command.
var helperKeys = [][]string{
	{"statusLine", "command"}, {"subagentStatusLine", "command"}, {"fileSuggestion", "command"},
	{"apiKeyHelper"}, {"awsAuthRefresh"}, {"awsCredentialExport"}, {"gcpAuthRefresh"}, {"otelHeadersHelper"},
}

// placeholder is ${NAME} or ${NAME:-default} in an MCP server's command.
var placeholder = regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}`)

// registered names the file that lists text as one of the CLI's own commands,
// and says whether it is an MCP server's.
func (s session) registered(text string) (file string, server bool) {
	settings := s.layers()
	pluginHooks, pluginServers := s.pluginLayers(settings)
	for _, l := range slices.Concat(settings, pluginHooks) {
		if listsCommand(l.content, text) {
			return l.name, false
		}
	}
	stmts := parseShell(text)
	if len(stmts) != 1 || len(stmts[0].Redirs) > 0 {
		return "", false
	}
	words := simpleCommand(stmts[0])
	for _, l := range slices.Concat(pluginServers, s.serverLayers()) {
		// A plugin's file may leave out the outer key.
		servers, ok := l.content["mcpServers"].(object)
		if !ok {
			servers = l.content
		}
		for _, config := range servers {
			if s.startsServer(config, words) {
				return l.name, true
			}
		}
	}
	return "", false
}

// listsCommand compares exactly: the CLI leaves a hook's ${...} to the shell.
func listsCommand(settings object, text string) bool {
	for _, groups := range at[object](settings, "hooks") {
		for _, group := range at[[]any](groups) {
			for _, h := range at[[]any](group, "hooks") {
				if at[string](h, "command") == text && at[any](h, "args") == nil {
					return true
				}
			}
		}
	}
	return slices.ContainsFunc(helperKeys, func(keys []string) bool { return at[string](settings, keys...) == text })
}

func (s session) serverLayers() []layer {
	state := s.fileLayer(s.stateFile())
	layers := append(s.flagLayers(s.commandLine(), "--mcp-config"),
		s.fileLayer(s.managed+"/managed-mcp.json"), layer{state.name, at[object](state.content, "mcpServers")})
	for dir := s.project; ; dir = filepath.Dir(dir) {
		layers = append(layers, s.fileLayer(filepath.Join(dir, ".mcp.json")),
			layer{state.name, at[object](state.content, "projects", dir, "mcpServers")})
		if dir == filepath.Dir(dir) {
			return layers
		}
	}
}

func (s session) startsServer(config any, words []string) bool {
	want := append([]any{at[any](config, "command")}, at[[]any](config, "args")...)
	return slices.EqualFunc(want, words, func(template any, word string) bool {
		return is[string](template) && s.expandsTo(at[string](template), word)
	})
}

// expandsTo allows each reading of a placeholder, because the server's
// environment has variables that the CLI lacked when it expanded them.
func (s session) expandsTo(template, word string) bool {
	m := placeholder.FindStringSubmatchIndex(template)
	if m == nil {
		return template == word
	}
	name := template[m[2]:m[3]]
	readings := append(s.launchValues(name), template[m[0]:m[1]])
	if value, ok := s.from.Env[name]; ok {
		readings = append(readings, value)
	}
	if m[4] >= 0 {
		readings = append(readings, template[m[4]:m[5]])
	}
	slices.Sort(readings)
	return slices.ContainsFunc(slices.Compact(readings), func(value string) bool {
		rest, ok := strings.CutPrefix(word, template[:m[0]]+value)
		return ok && s.expandsTo(template[m[1]:], rest)
	})
}

// pluginLayers reads the plugin that the caller claims to belong to, if it is enabled.
func (s session) pluginLayers(settings []layer) (hooks, servers []layer) {
	root := absOrEmpty(s.from.Env["CLAUDE_PLUGIN_ROOT"])
	if root == "" || !s.pluginEnabled(root, settings) {
		return nil, nil
	}
	manifest := s.fileLayer(root + "/.claude-plugin/plugin.json")
	// A manifest's entry is inline, a file's name, or a list of either.
	read := func(key, usual string) []layer {
		layers := []layer{s.fileLayer(filepath.Join(root, usual))}
		for _, entry := range append([]any{manifest.content[key]}, at[[]any](manifest.content, key)...) {
			switch entry := entry.(type) {
			case string:
				layers = append(layers, s.fileLayer(filepath.Join(root, entry)))
			case object:
				layers = append(layers, layer{manifest.name, object{key: entry}}, layer{manifest.name, entry})
			}
		}
		return layers
	}
	return read("hooks", "hooks/hooks.json"), read("mcpServers", ".mcp.json")
}

func (s session) pluginEnabled(root string, settings []layer) bool {
	for _, dir := range flagValues(s.commandLine(), "--plugin-dir") {
		if sameFile(absolute(dir, s.project, s.site.UserHome), root) {
			return true
		}
	}
	plugins := s.config + "/plugins"
	for id, installs := range at[object](s.files.load(plugins+"/installed_plugins.json"), "plugins") {
		if switchedOn(settings, "enabledPlugins", id) == "" {
			continue
		}
		// A running session keeps the version that it began with, beside the new one.
		if slices.ContainsFunc(at[[]any](installs), func(install any) bool {
			path := absOrEmpty(at[string](install, "installPath"))
			return path == root || within(path, plugins+"/cache") && filepath.Dir(path) == filepath.Dir(root)
		}) {
			return true
		}
		// A plugin of a marketplace on this machine runs from where it lies.
		name, market, _ := strings.Cut(id, "@")
		place := at[string](s.files.load(plugins+"/known_marketplaces.json"), market, "installLocation")
		for _, entry := range at[[]any](s.files.load(place+"/.claude-plugin/marketplace.json"), "plugins") {
			if source := at[string](entry, "source"); at[string](entry, "name") == name && source != "" && filepath.Join(place, source) == root {
				return true
			}
		}
	}
	return false
}
