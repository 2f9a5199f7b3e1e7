package egressproxy

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// target is a host, in its one spelling, and a port.
type target struct {
	host string
	port int
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

var (
	hostName = regexp.MustCompile(`^([a-zA-Z0-9-]{1,63}\.)*[a-zA-Z0-9-]{1,63}$`)
	// Some resolvers read 2130706433 and 0x7f.1 as addresses.
	numericName = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)$`)
	methodName  = regexp.MustCompile(`^[A-Z][A-Z-]{0,31}$`)

	loopbackNames = []string{"localhost", "127.0.0.1", "::1"}
	defaultPorts  = map[string]int{"http": 80, "https": 443}

	// Frameworks let these stand in for the method or path that was judged.
	overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}
)

// parseTarget reads host[:port]. A defaultPort of 0 makes the port required.
func parseTarget(authority string, defaultPort int) (target, error) {
	bad := refusal(fmt.Sprintf("%.100q is not a plain host name or address with a port", authority))
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port, err = net.SplitHostPort(authority + ":" + strconv.Itoa(defaultPort))
	}
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 {
		return target{}, bad
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return target{addr.Unmap().String(), int(number)}, nil
	}
	host = strings.TrimSuffix(host, ".")
	if len(host) > 253 || !hostName.MatchString(host) || numericName.MatchString(host) {
		return target{}, bad
	}
	return target{strings.ToLower(host), int(number)}, nil
}

// aliases are the names that mean host. The box's relay says "localhost" whichever
// loopback name its client dialled.
func aliases(host string) []string {
	if slices.Contains(loopbackNames, host) {
		return loopbackNames
	}
	return []string{host}
}

// checkServerName passes an absent name: upstream is sent the target's in any case.
func (t target) checkServerName(name string) error {
	if name != "" && !slices.Contains(aliases(t.host), strings.ToLower(name)) {
		return refusal(fmt.Sprintf("the TLS server name %.100q is not the host of the connection, %s", name, t))
	}
	return nil
}

// locate works out where a request goes. via is the tunnel that it came through,
// if any. With an error, the target is what is known, for the record.
func locate(r *http.Request, via *tunnel) (scheme string, to target, err error) {
	if via == nil {
		if defaultPorts[r.URL.Scheme] == 0 {
			return "", to, refusal("this is a proxy, and it takes CONNECT or a full http or https URL")
		}
		// For a full URL, net/http has put its host in place of the Host header.
		to, err = parseTarget(r.Host, defaultPorts[r.URL.Scheme])
		return r.URL.Scheme, to, err
	}
	scheme, to = "http", via.to
	if r.TLS != nil {
		scheme = "https"
		if err := to.checkServerName(r.TLS.ServerName); err != nil {
			return scheme, to, err
		}
	}
	if r.URL.Scheme != "" && r.URL.Scheme != scheme {
		return scheme, to, refusal("the URL's scheme is not that of the connection, " + scheme)
	}
	if r.Host == "" {
		return scheme, to, nil
	}
	named, err := parseTarget(r.Host, to.port)
	if err != nil || named.port != to.port || !slices.Contains(aliases(to.host), named.host) {
		return scheme, to, refusal(fmt.Sprintf("the request's host %.100q is not the host of the connection, %s", r.Host, to))
	}
	return scheme, named, nil
}

// checkPlain refuses a request that a server could read otherwise than policy did.
func checkPlain(r *http.Request) error {
	if !methodName.MatchString(r.Method) || r.Method == http.MethodConnect {
		return refusal("the method must be in capitals, and a tunnel cannot hold another CONNECT")
	}
	for _, name := range overrideHeaders {
		if slices.ContainsFunc(r.Header[name], func(value string) bool { return value != r.Method }) {
			return refusal("the " + name + " header would change the request after it was judged; leave it out")
		}
	}
	if r.URL.Opaque != "" || r.URL.Path != "" && !plainPath(r.URL.Path) {
		return refusal("the path has a dot segment, a doubled slash, a backslash or a control character; write it plainly")
	}
	return nil
}

// plainPath takes a path that has been percent-decoded once.
func plainPath(path string) bool {
	if !strings.HasPrefix(path, "/") || !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) ||
		strings.Contains(path, `\`) || strings.Contains(path, "//") {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		// Some servers decode twice, and Java's drop ";parameters" before folding dots.
		if again, err := url.PathUnescape(segment); err == nil {
			segment = again
		}
		for piece := range strings.SplitSeq(strings.ReplaceAll(segment, `\`, "/"), "/") {
			if name, _, _ := strings.Cut(piece, ";"); name == "." || name == ".." {
				return false
			}
		}
	}
	return true
}
