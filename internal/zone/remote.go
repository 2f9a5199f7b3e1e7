package zone

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// Remote is a git remote on another machine.
type Remote struct {
	Name   string `json:"name"`
	Scheme string `json:"scheme"` // https, http, ssh or git
	User   string `json:"user,omitempty"`
	Host   string `json:"host"`
	Port   int    `json:"port"`
	Path   string `json:"path"` // as git sends it: relative for "host:path"
	// Authority is host[:port] as written, which is what ssh's own config goes by.
	Authority string `json:"authority,omitempty"`
}

// Serves reports whether a net effect reaches this repository, and not just its host.
func (r Remote) Serves(e action.Effect) bool {
	if e.Host != r.Host || e.Port != r.Port && (r.Scheme != "ssh" || e.Port != 443) {
		return false
	}
	repo := "/" + strings.TrimSuffix(strings.Trim(r.Path, "/"), ".git")
	rest, ok := strings.CutPrefix(e.URLPath, repo)
	rest = strings.TrimPrefix(rest, ".git")
	return ok && (rest == "" || rest[0] == '/')
}

func readRemotes(git, home string) []Remote {
	var remotes []Remote
	config := readConfig(git)
	settings := append(userGitConfigs(home), config)
	for key, urls := range config {
		name, ok := strings.CutPrefix(key, "remote.")
		last := strings.LastIndex(name, ".")
		if !ok || last < 0 || name[last:] != ".url" && name[last:] != ".pushurl" {
			continue
		}
		for _, raw := range urls {
			reached := []string{cmp.Or(rewrite(settings, ".insteadof", raw), raw)}
			if name[last:] == ".url" && config["remote."+name[:last]+".pushurl"] == nil {
				reached = append(reached, rewrite(settings, ".pushinsteadof", raw))
			}
			for _, address := range reached {
				if r, ok := ParseRemote(address); ok {
					r.Name = name[:last]
					remotes = append(remotes, r)
				}
			}
		}
	}
	slices.SortFunc(remotes, func(a, b Remote) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Scheme, b.Scheme)) })
	return remotes
}

// rewrite applies the longest url.<base>.insteadOf, or pushInsteadOf, that fits. With none it returns "".
func rewrite(configs []map[string][]string, suffix, raw string) (rewritten string) {
	longest := 0
	for _, config := range configs {
		for key, prefixes := range config {
			base, isURL := strings.CutPrefix(key, "url.")
			base, isRewrite := strings.CutSuffix(base, suffix)
			for _, prefix := range prefixes {
				if isURL && isRewrite && len(prefix) > longest && strings.HasPrefix(raw, prefix) {
					longest, rewritten = len(prefix), base+raw[len(prefix):]
				}
			}
		}
	}
	return rewritten
}

// userGitConfigs reads the system's and the user's git config, and the files that
// they include unconditionally. Starting git for it would slow every session's start.
func userGitConfigs(home string) (configs []map[string][]string) {
	const maxFiles = 16 // includes can form a loop
	files := []string{"/etc/gitconfig", home + "/.config/git/config", home + "/.gitconfig"}
	for i := 0; i < min(len(files), maxFiles); i++ {
		configs = append(configs, readConfigFile(Resolve(files[i])))
		for _, path := range configs[i]["include.path"] {
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = filepath.Join(home, rest)
			} else if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(files[i]), path)
			}
			files = append(files, path)
		}
	}
	return configs
}

// ParseRemote reads a git URL, or git's "user@host:path". A local path is no remote.
func ParseRemote(raw string) (Remote, bool) {
	scpPath := ""
	if !strings.Contains(raw, "://") {
		host, p, ok := strings.Cut(raw, ":")
		if !ok || strings.Contains(host, "/") {
			return Remote{}, false
		}
		raw, scpPath = "ssh://"+host, p
	}
	u, err := url.Parse(raw)
	e := action.URLEffect("", raw)
	if err != nil || e.Unknown || e.Port == 0 {
		return Remote{}, false
	}
	r := Remote{Scheme: u.Scheme, Host: e.Host, Port: e.Port, Path: cmp.Or(scpPath, u.Path), Authority: u.Host}
	if u.Scheme == "ssh" { // an HTTP user name is often a token
		r.User = u.User.Username()
	}
	return r, true
}

// readConfig reads the plain "key = value" lines of a repository's own config,
// as "section.subsection.key". It follows no include.
func readConfig(git string) map[string][]string { return readConfigFile(git + "/config") }

func readConfigFile(path string) map[string][]string {
	values := map[string][]string{}
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(readSmall(path), "\ufeff")) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, _, _ = strings.Cut(header, "]")
			name, sub, hasSub := strings.Cut(header, " ")
			if section = strings.ToLower(name); hasSub {
				section += "." + strings.Trim(sub, `" `)
			}
		} else if key, value, ok := strings.Cut(line, "="); ok {
			key = section + "." + strings.ToLower(strings.TrimSpace(key))
			values[key] = append(values[key], strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return values
}
