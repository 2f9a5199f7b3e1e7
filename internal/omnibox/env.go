package omnibox

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	secretName = regexp.MustCompile(`(?i)SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE|LICENSE|SIGNING)_?KEY|CONNECTION_?STRING` +
		`|TOKEN($|_)|(^|_)(PASS|AUTH|COOKIE|JWT|WEBHOOK)($|_)|_(KEY|PAT|PWD|DSN)$|^(OP_SESSION_|BW_SESSION$)`)
	// secretValue finds a URL with a password, a private key, or a well-known token.
	secretValue = regexp.MustCompile(`://[^/@\s:]*:[^/@\s]+@|PRIVATE KEY-----|^(gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA)[\w-]{16,}$`)
)

// hostServices lead to sockets that a box cannot reach; a tool that finds none
// falls back instead of failing.
var hostServices = []string{
	"SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS", "GIT_ASKPASS", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS",
	"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "TMUX", "STY", "KRB5CCNAME",
	"VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE",
}

// optionLists are the variables that SetEnv adds to, so that a caller's heap size, say, is kept.
var optionLists = []string{"JAVA_TOOL_OPTIONS", "NODE_OPTIONS"}

// environment is the command's: the caller's without its secrets, then SetEnv.
func environment(job Job) []string {
	var env []string
	at := map[string]int{}
	for i, v := range slices.Concat(job.Env, job.SetEnv) {
		name, value, ok := strings.Cut(v, "=")
		if !ok || i < len(job.Env) && !keeps(job.KeepEnv, name) && looksSecret(name, value) {
			continue
		}
		if j, seen := at[name]; seen {
			if i >= len(job.Env) && slices.Contains(optionLists, name) {
				v = env[j] + " " + value
			}
			env[j] = v
			continue
		}
		at[name] = len(env)
		env = append(env, v)
	}
	return env
}

func keeps(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

func looksSecret(name, value string) bool {
	return slices.Contains(hostServices, name) || secretName.MatchString(name) ||
		!strings.HasSuffix(name, "PATH") && name != "LS_COLORS" && secretValue.MatchString(value)
}
