package action

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// EffectType says what an effect does to its target.
type EffectType string

// The types of effect.
const (
	Read   EffectType = "read"
	Write  EffectType = "write"
	Delete EffectType = "delete"
	Net    EffectType = "net"
	// Push changes one ref of a remote. It is read from the wire, so only a request has it.
	Push EffectType = "push"
)

// Zone is the part of the machine in which a path lies.
type Zone string

// The zones.
const (
	ZoneWorkspace Zone = "workspace"
	ZoneTemp      Zone = "temp"
	ZoneHome      Zone = "home"
	ZoneSystem    Zone = "system"
	ZoneUnknown   Zone = "unknown"
)

// Ways of writing or deleting that a rule may need to tell from the plain one.
const (
	OpMode   = "mode"   // permissions, flags or ACLs change, not contents
	OpOwner  = "owner"  // owner or group changes
	OpCreate = "create" // an entry is made or touched and no contents are lost
	OpMove   = "move"   // a delete whose target lives on under another name
	OpFormat = "format" // a device is formatted, wiped or repartitioned
)

// What a push does to a ref, besides OpCreate.
const (
	OpUpdate = "update"
	OpDelete = "delete"
)

// Effect is one thing that an action does to a path or a host.
//
// Adapters and the shell analysis make effects whose Path is absolute but
// otherwise as written: ".." is not folded, since it may follow a symlink.
// Package zone then places them: it expands Glob, resolves symlinks, and fills
// in Zone and Tags.
type Effect struct {
	Type EffectType `json:"type"`
	Op   string     `json:"op,omitempty"`

	Path string `json:"path,omitempty"`
	// Link is the path as it was named, when a symlink led from there to Path.
	Link string `json:"link,omitempty"`
	Zone Zone   `json:"zone,omitempty"`
	// Tags say what is special about Path; package zone lists them.
	Tags []string `json:"tags,omitempty"`
	// Recursive effects reach everything below Path.
	Recursive bool `json:"recursive,omitempty"`
	// Contents effects reach the entries of the directory Path and spare the
	// directory itself, as "dir/*" does.
	Contents bool `json:"contents,omitempty"`
	// Filtered effects reach only some of what is below Path, as
	// "find -name x -delete" does.
	Filtered bool `json:"filtered,omitempty"`
	// Unknown is set when the target cannot be worked out. Path then holds the
	// directory that is known to lead it, if any.
	Unknown bool `json:"unknown,omitempty"`

	Host    string `json:"host,omitempty"` // lower case, without brackets
	Port    int    `json:"port,omitempty"`
	Method  string `json:"method,omitempty"`   // empty when it is not HTTP or not known
	URLPath string `json:"url_path,omitempty"` // without the query

	// Ref is the full name of the ref that a push moves from the object Old to New.
	Ref string `json:"ref,omitempty"`
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`

	// Glob marks Path as a shell pattern, with literal characters escaped by "\".
	Glob bool `json:"-"`
	// NoFollow is set when a symlink at the end of Path is itself the target,
	// as it is for rm. A trailing slash on Path overrides it.
	NoFollow bool `json:"-"`
	// IfExists is set when the word is a path only if something has that name.
	IfExists bool `json:"-"`
}

// Has reports whether the effect carries a tag.
func (e Effect) Has(tag string) bool { return slices.Contains(e.Tags, tag) }

// String is the effect as a person reads it: "delete /tmp/x (recursive)".
func (e Effect) String() string {
	if e.Type == Push {
		return fmt.Sprintf("push: %s %s (%.12s to %.12s) at %s", e.Op, e.Ref, e.Old, e.New, e.Address()+e.URLPath)
	}
	if e.Type == Net {
		if e.Host == "" {
			return "reach an unknown host"
		}
		return strings.TrimSpace("reach " + strings.TrimSpace(e.Method+" "+e.Address()+e.URLPath))
	}
	target := e.Path
	switch {
	case e.Unknown && target == "":
		target = "an unknown path"
	case e.Unknown:
		target = "an unknown path under " + target
	case e.Contents:
		target = strings.TrimSuffix(target, "/") + "/*"
	}
	if e.Recursive {
		target += " (recursive)"
	}
	return fmt.Sprintf("%s %s", e.Type, target)
}

// Address is a net effect's host, with its port unless that is HTTP's or HTTPS's.
func (e Effect) Address() string {
	if e.Port == 0 || e.Port == 80 || e.Port == 443 {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}

var schemePorts = map[string]int{"http": 80, "ws": 80, "https": 443, "wss": 443, "ftp": 21, "ssh": 22, "git": 9418}

// URLEffect is the effect of reaching a URL. One with no readable host is unknown.
func URLEffect(method, rawURL string) Effect {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Hostname() == "" {
		return Effect{Type: Net, Method: method, Unknown: true}
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = schemePorts[u.Scheme]
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return Effect{Type: Net, Method: method, Host: host, Port: port, URLPath: "/" + strings.TrimPrefix(u.Path, "/")}
}
