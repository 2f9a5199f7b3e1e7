package claudecode

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/harness"
)

const (
	configVar  = "CLAUDE_CONFIG_DIR"
	projectVar = "CLAUDE_PROJECT_DIR"
	sessionVar = "CLAUDE_CODE_SESSION_ID"
	execVar    = "CLAUDE_CODE_EXECPATH"
	prefixVar  = "CLAUDE_CODE_SHELL_PREFIX"
)

// session is the set-up of the CLI behind one call: where its settings are and
// how it was started.
type session struct {
	*adapter
	from    harness.Caller
	config  string // the CLI's configuration directory
	project string
	// starters are the process ids that may be the CLI, nearest first.
	starters []int
}

func (a *adapter) session(from harness.Caller, cwd string) session {
	return session{
		adapter:  a,
		from:     from,
		config:   cmp.Or(absOrEmpty(from.Env[configVar]), defaultConfig(a.site)),
		project:  cmp.Or(absOrEmpty(from.Env[projectVar]), cwd),
		starters: []int{from.Parent},
	}
}

func defaultConfig(site harness.Site) string { return filepath.Join(site.UserHome, ".claude") }

func (s session) userFile() string { return s.config + "/settings.json" }

// stateFile holds the user's MCP servers, among much else.
func (s session) stateFile() string {
	return cmp.Or(absOrEmpty(s.from.Env[configVar]), s.site.UserHome) + "/.claude.json"
}

// layer is one source of settings. Its content is nil if there is none.
type layer struct {
	name    string // a path, or the flag that gave it inline
	content object
}

func (s session) fileLayer(path string) layer { return layer{path, s.files.load(path)} }

// managedLayers lists the administrator's files, strongest first.
func (s session) managedLayers() []layer {
	var layers []layer
	dropIns, _ := os.ReadDir(s.managed + "/managed-settings.d") // usually absent
	for _, entry := range slices.Backward(dropIns) {
		if strings.HasSuffix(entry.Name(), ".json") {
			layers = append(layers, s.fileLayer(s.managed+"/managed-settings.d/"+entry.Name()))
		}
	}
	return append(layers, s.fileLayer(s.managed+"/managed-settings.json"))
}

// layers lists the sources of settings, strongest first.
func (s session) layers() []layer {
	args := s.commandLine()
	layers := append(s.managedLayers(), s.flagLayers(args, "--settings")...)
	sources := flagValues(args, "--setting-sources")
	for _, scope := range [][2]string{
		{"local", s.project + "/.claude/settings.local.json"},
		{"project", s.project + "/.claude/settings.json"},
		{"user", s.userFile()},
	} {
		if len(sources) == 0 || strings.Contains(sources[0], scope[0]) {
			layers = append(layers, s.fileLayer(scope[1]))
		}
	}
	return layers
}

func (s session) commandLine() []string {
	var args []string
	for _, pid := range s.starters {
		args = append(append(args, processArgs(pid)...), "-")
	}
	return args
}

// flagLayers reads a flag whose values are JSON or the names of JSON files.
func (s session) flagLayers(args []string, flag string) []layer {
	var layers []layer
	for _, value := range flagValues(args, flag) {
		if content, err := decode([]byte(value)); err == nil {
			layers = append(layers, layer{flag, content})
		} else {
			layers = append(layers, s.fileLayer(absolute(value, s.project, s.site.UserHome)))
		}
	}
	return layers
}

func flagValues(args []string, flag string) []string {
	var values []string
	open := false
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			values = append(values, value)
		}
		if strings.HasPrefix(arg, "-") {
			open = arg == flag
		} else if open {
			values = append(values, arg)
			open = flag == "--mcp-config" // the one that takes a list
		}
	}
	return values
}

// switchedOn names the layer that turns a setting on, or is empty if it is off.
func switchedOn(layers []layer, keys ...string) string {
	for _, l := range layers {
		if on, ok := at[any](l.content, keys...).(bool); ok {
			if on {
				return l.name
			}
			break
		}
	}
	return ""
}
