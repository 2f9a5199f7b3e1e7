package wire

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
)

// The variables that the daemon gets. It needs them to find programs, a
// corporate proxy, each package manager's registry and the SSH agent.
var (
	daemonVariables = []string{
		"HOME", "USER", "LOGNAME", "PATH", "TMPDIR", "TZ", "LANG", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "SSH_AUTH_SOCK",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"GOPROXY", "GOSUMDB", "GOPRIVATE", "NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "CARGO_HOME",
		"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL",
		"NPM_CONFIG_CAFILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CARGO_HTTP_CAINFO",
		"GH_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS", // where gh and the keyring keep a token
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", // the settings to protect
	}
)

// savedEnviron is the user's environment as install saw it.
type savedEnviron struct {
	Format int      `json:"format"`
	Env    []string `json:"env"`
}

func (c Client) environPath() string { return c.Home.State() + "/environ.json" }

// DaemonEnviron is this process's environment, less all that the daemon does not need.
func DaemonEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(daemonVariables, strings.ToUpper(name))
	})
}

// SaveEnviron keeps this process's variables for daemons that a hook starts.
// A harness lets a repository set any variable of a hook, PATH and HOME included.
func (c Client) SaveEnviron() error {
	if err := c.Home.Make(); err != nil {
		return err
	}
	data, _ := json.Marshal(savedEnviron{1, DaemonEnviron()})
	if err := os.WriteFile(c.environPath()+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(c.environPath()+".new", c.environPath())
}

func (c Client) environ() []string {
	var saved savedEnviron
	if data, err := os.ReadFile(c.environPath()); c.FromHarness && err == nil && json.Unmarshal(data, &saved) == nil && len(saved.Env) > 0 {
		return saved.Env
	}
	// Never nil, which would mean "inherit everything".
	return append([]string{}, DaemonEnviron()...)
}
