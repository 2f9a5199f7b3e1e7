// Package credential says where a secret comes from, how it is sent, and how it
// is kept out of what comes back.
package credential

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// The ways of writing a secret into a header.
const (
	Bearer = "bearer"
	Basic  = "basic"
	Raw    = "raw"
)

// Source is where a secret is kept. Exactly one field is set.
type Source struct {
	File    string   `yaml:"file" json:"file,omitempty"`       // absolute, or starting with "~/"
	Env     string   `yaml:"env" json:"env,omitempty"`         // a variable of the launching environment
	Command []string `yaml:"command" json:"command,omitempty"` // prints the secret; run without a shell
}

// Credential is a secret that the proxy sends to some hosts on a box's behalf.
type Credential struct {
	Name string `yaml:"name" json:"name"`
	// Hosts are host[:port]. "*.x.y" covers every name below x.y, and not x.y.
	Hosts []string `yaml:"hosts" json:"hosts"`
	// Env is the variable that holds the placeholder in a box. Without one, the
	// proxy adds Header to each request that lacks it.
	Env string `yaml:"env" json:"env,omitempty"`
	// Header defaults to Authorization.
	Header string `yaml:"header" json:"header,omitempty"`
	// Scheme defaults to Bearer in Authorization, and to Raw in any other header.
	Scheme string `yaml:"scheme" json:"scheme,omitempty"`
	// User goes with Basic. Without one, the secret is "user:password".
	User string `yaml:"user" json:"user,omitempty"`
	From Source `yaml:"from" json:"from"`
	// Refresh is how long a command's output is used. Files are read each time.
	Refresh time.Duration `yaml:"refresh" json:"refresh,omitempty"`
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	hostPattern  = regexp.MustCompile(`^(\*\.[a-z0-9-]+\.)?[a-z0-9-]+(\.[a-z0-9-]+)*$`)
)

// Validate reports the first thing that is wrong with c.
func (c Credential) Validate() error {
	if c.Name == "" {
		return errors.New("a credential needs a name")
	}
	if err := c.check(); err != nil {
		return fmt.Errorf("credential %q: %w", c.Name, err)
	}
	return nil
}

func (c Credential) check() error {
	for _, pattern := range c.Hosts {
		if _, _, ok := splitPattern(pattern); !ok {
			return fmt.Errorf("host %q must look like api.example.com, api.example.com:8443 or *.example.com", pattern)
		}
	}
	switch scheme := c.scheme(); {
	case len(c.Hosts) == 0:
		return errors.New("hosts must name where it may be sent")
	case c.Env != "" && !variableName.MatchString(c.Env):
		return fmt.Errorf("env %q is not a variable's name", c.Env)
	case !httpguts.ValidHeaderFieldName(c.header()):
		return fmt.Errorf("header %q is not a header's name", c.Header)
	case scheme != Bearer && scheme != Basic && scheme != Raw:
		return fmt.Errorf("scheme %q must be bearer, basic or raw", c.Scheme)
	case c.User != "" && scheme != Basic:
		return errors.New("user needs scheme: basic")
	case strings.Contains(c.User, ":"):
		return errors.New("user cannot hold a colon")
	case c.Refresh < 0:
		return errors.New("refresh cannot be negative")
	}
	return c.From.check()
}

func (s Source) check() error {
	given := 0
	for _, set := range []bool{s.File != "", s.Env != "", len(s.Command) > 0} {
		if set {
			given++
		}
	}
	switch {
	case given != 1:
		return errors.New("from needs exactly one of file, env and command")
	case s.File != "" && !rooted(s.File):
		return fmt.Errorf("from.file %q must start with / or ~/", s.File)
	case s.Env != "" && !variableName.MatchString(s.Env):
		return errors.New("from.env must be a variable's name, without $")
	case len(s.Command) > 0 && !rooted(s.Command[0]) && (s.Command[0] == "" || strings.ContainsAny(s.Command[0], "/ ")):
		return errors.New("from.command must be a list that starts with a program's name or full path, such as [gh, auth, token]")
	}
	return nil
}

func rooted(path string) bool { return filepath.IsAbs(path) || strings.HasPrefix(path, "~/") }

// Covers reports whether c may be sent to host, which is in lower case, on port.
func (c Credential) Covers(host string, port int) bool {
	for _, pattern := range c.Hosts {
		h, p, ok := splitPattern(pattern)
		if !ok || p != 0 && p != port {
			continue
		}
		suffix, wild := strings.CutPrefix(h, "*")
		if h == host || wild && strings.HasSuffix(host, suffix) || p != 0 && isLoopback(h) && isLoopback(host) {
			return true
		}
	}
	return false
}

func isLoopback(host string) bool { return host == "localhost" || host == "127.0.0.1" || host == "::1" }

// splitPattern gives port 0 when the pattern names none.
func splitPattern(pattern string) (host string, port int, ok bool) {
	host = strings.ToLower(pattern)
	if h, p, err := net.SplitHostPort(host); err == nil {
		n, err := strconv.ParseUint(p, 10, 16)
		if err != nil || n == 0 {
			return "", 0, false
		}
		host, port = h, int(n)
	}
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return addr.Unmap().String(), port, true
	}
	host = strings.TrimSuffix(host, ".")
	return host, port, hostPattern.MatchString(host)
}
