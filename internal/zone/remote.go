package zone

import (
	"cmp"
	"net/url"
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

func readRemotes(git string) []Remote {
	var remotes []Remote
	for key, urls := range readConfig(git) {
		name, ok := strings.CutPrefix(key, "remote.")
		last := strings.LastIndex(name, ".")
		if !ok || last < 0 || name[last:] != ".url" && name[last:] != ".pushurl" {
			continue
		}
		for _, raw := range urls {
			if r, ok := ParseRemote(raw); ok {
				r.Name = name[:last]
				remotes = append(remotes, r)
			}
		}
	}
	slices.SortFunc(remotes, func(a, b Remote) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Scheme, b.Scheme)) })
	return remotes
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
	r := Remote{Scheme: u.Scheme, Host: e.Host, Port: e.Port, Path: cmp.Or(scpPath, u.Path)}
	if u.Scheme == "ssh" { // an HTTP user name is often a token
		r.User = u.User.Username()
	}
	return r, true
}

// readConfig reads the plain "key = value" lines of a repository's own config,
// as "section.subsection.key". It follows no include.
func readConfig(git string) map[string][]string {
	values := map[string][]string{}
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(readSmall(git+"/config"), "\ufeff")) {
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
