package pattern

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Host is a pattern for net effects: "[METHODS] host[:port][/path]".
type Host struct {
	Methods []string `json:"methods"` // empty for any
	// Name is a host, "*.domain" for every name below a domain, or "*".
	// Every name of the loopback is "localhost".
	Name string `json:"name"`
	Port int    `json:"port"` // 0 for any
	// Path is a regular expression, or empty for any.
	Path string `json:"path"`
}

var (
	hostSyntax = regexp.MustCompile(`^(?:([a-z]+)://)?(\[[0-9a-f:.]+\]|\*|(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*)\.?(?::([0-9]{1,5}))?$`)
	methods    = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "PROPFIND"}
)

func parseHost(text string) (Host, error) {
	fields := strings.Fields(text)
	if len(fields) == 0 {
		return Host{}, fmt.Errorf("net needs a host")
	}
	h := Host{Methods: strings.FieldsFunc(strings.ToUpper(strings.Join(fields[:len(fields)-1], ",")), func(r rune) bool { return r == ',' || r == '|' })}
	for _, method := range h.Methods {
		if !slices.Contains(methods, method) {
			return h, fmt.Errorf("%q in %q is not an HTTP method; write several hosts as a list", method, text)
		}
	}
	target, scheme := fields[len(fields)-1], ""
	if before, after, ok := strings.Cut(target, "://"); ok {
		scheme, target = before+"://", after
	}
	authority, urlPath, _ := strings.Cut(target, "/")
	m := hostSyntax.FindStringSubmatch(strings.ToLower(scheme + authority))
	if m == nil || strings.Contains(urlPath, "?") {
		return h, fmt.Errorf(`%q is not "[METHODS] host[:port][/path]"; a wildcard may only lead the host, as in *.example.com, and a query is never matched`, text)
	}
	h.Name = Canonical(strings.Trim(m[2], "[]"))
	if strings.HasPrefix(h.Name, "*.") && strings.Count(h.Name, ".") < 2 && h.Name != "*.internal" && h.Name != "*.test" {
		return h, fmt.Errorf(`%q covers a whole top-level domain; name a domain, or write "*" for every host`, text)
	}
	if h.Port, _ = strconv.Atoi(m[3]); h.Port > 65535 {
		return h, fmt.Errorf("%q has no valid port", text)
	}
	if urlPath == "" || urlPath == "**" {
		return h, nil
	}
	g, err := translate("/"+urlPath, true)
	h.Path = g.whole("")
	return h, err
}

// Covers reports whether the pattern could apply to some request to a canonical host and port.
func (h Host) Covers(host string, port int) bool {
	suffix, wild := strings.CutPrefix(h.Name, "*")
	return (h.Name == host || wild && strings.HasSuffix(host, suffix)) && (h.Port == 0 || h.Port == port)
}

// Canonical gives every name of the loopback as "localhost", and other hosts unchanged.
func Canonical(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil && (addr == netip.IPv6Loopback() || addr.IsUnspecified()) || host == "127.0.0.1" {
		return "localhost"
	}
	return host
}
