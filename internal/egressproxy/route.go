package egressproxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

const (
	// nextAddressAfter is how long one address has before the next is tried beside it.
	nextAddressAfter = 250 * time.Millisecond
	// Behind a corporate proxy, outside names often do not resolve at all.
	parentLookupTimeout = 2 * time.Second
	parentLookupLife    = time.Minute
)

// network is the outside world.
type network struct {
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	parent func(*url.URL) (*url.URL, error) // the corporate proxy for a URL, or nil
}

func systemNetwork(environ hosttool.Environ) network {
	parent := httpproxy.Config{
		HTTPProxy:  environ.Get("http_proxy", "HTTP_PROXY"),
		HTTPSProxy: environ.Get("https_proxy", "HTTPS_PROXY"),
		NoProxy:    environ.Get("no_proxy", "NO_PROXY"),
	}
	return network{net.DefaultResolver.LookupNetIP, (&net.Dialer{Timeout: dialTimeout}).DialContext, parent.ProxyFunc()}
}

// route is one session's way upstream under one version of the settings, so that a
// pooled connection never serves another session or outlives what permitted it.
type route struct {
	network
	proxy           *Proxy
	registries      sync.Map // of *http.Transport, for registries with an authority of their own
	version         string
	session         string
	allow           []netip.Prefix
	direct, chained *http.Transport
	vetted          sync.Map // when each host was last checked for the corporate proxy
}

func (p *Proxy) route(s *session, settings Settings) (*route, error) {
	version := fmt.Sprint(settings.AllowPrivate, p.trust.version(settings.ExtraCA))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.route != nil && s.route.version == version {
		return s.route, nil
	}
	roots, err := p.trust.roots(settings.ExtraCA)
	if err != nil {
		return nil, err
	}
	transport := func() *http.Transport {
		return &http.Transport{
			TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{MaxReadFrameSize: bufferSize}, // each frame costs a goroutine switch
			DisableCompression:     true,
			TLSHandshakeTimeout:    handshakeTimeout,
			ExpectContinueTimeout:  time.Second,
			IdleConnTimeout:        idleTimeout,
			MaxIdleConns:           128,
			MaxIdleConnsPerHost:    32,
			MaxResponseHeaderBytes: 1 << 20,
		}
	}
	r := &route{proxy: p, network: p.network, version: version, allow: settings.AllowPrivate, direct: transport(), chained: transport()}
	r.session = s.id
	r.direct.DialContext = r.dialChecked
	r.chained.DialContext = r.dial
	r.chained.Proxy = func(req *http.Request) (*url.URL, error) { return r.parent(req.URL) }
	s.route.close()
	s.route = r
	return r, nil
}

func (r *route) close() {
	if r != nil {
		r.direct.CloseIdleConnections()
		r.chained.CloseIdleConnections()
		for _, transport := range r.registries.Range {
			transport.(*http.Transport).CloseIdleConnections()
		}
	}
}

// RoundTrip sends one request and follows no redirect.
func (r *route) RoundTrip(req *http.Request) (*http.Response, error) {
	to, err := parseTarget(req.URL.Host, defaultPorts[req.URL.Scheme])
	if err != nil {
		return nil, err
	}
	parent, err := r.parentFor(req.Context(), req.URL.Scheme, to)
	switch {
	case err != nil:
		return nil, err
	case parent != nil:
		return r.trusting(r.chained, to).RoundTrip(req)
	}
	return r.trusting(r.direct, to).RoundTrip(req)
}

// resolve looks a host up once and returns the addresses that may be dialled.
func (r *route) resolve(ctx context.Context, to target) ([]netip.Addr, error) {
	if r.proxy.namedHostPort(r.session, to) {
		return literal(to.host), nil
	}
	own, err := ownAddresses()
	if err != nil {
		return nil, err
	}
	addrs := literal(to.host)
	if addrs == nil {
		if addrs, err = r.lookup(ctx, "ip", to.host); err != nil {
			return nil, err
		}
	}
	return permitted(to.host, addrs, own, r.proxy.reachable(to, addrs, own, r.allow))
}

// dialChecked dials only addresses that it has checked, never the name.
func (r *route) dialChecked(ctx context.Context, _, authority string) (net.Conn, error) {
	to, err := parseTarget(authority, 0)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := r.resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	won, lost := make(chan net.Conn), make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		conn, err := r.dial(ctx, "tcp", target{addr.String(), to.port}.String())
		if err != nil {
			lost <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			_ = conn.Close()
			lost <- ctx.Err()
		}
	}
	for next, failed := 0, 0; failed < len(addrs); {
		if next < len(addrs) {
			go attempt(addrs[next])
			next++
		}
		select {
		case conn := <-won:
			return conn, nil
		case cause := <-lost:
			err = cmp.Or(err, cause)
			failed++
		case <-time.After(nextAddressAfter):
		}
	}
	return nil, err
}

// parentFor returns the corporate proxy for a target, if there is one. That proxy resolves
// the name itself, so all that can be refused is a name seen from here to be private.
func (r *route) parentFor(ctx context.Context, scheme string, to target) (*url.URL, error) {
	parent, err := r.parent(&url.URL{Scheme: scheme, Host: to.String()})
	if parent == nil || err != nil {
		return nil, err
	}
	if at, ok := r.vetted.Load(to); ok && time.Since(at.(time.Time)) < parentLookupLife {
		return parent, nil
	}
	lookup, cancel := context.WithTimeout(ctx, parentLookupTimeout)
	defer cancel()
	if _, err := r.resolve(lookup, to); errors.As(err, new(refusal)) || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	r.vetted.Store(to, time.Now())
	return parent, nil
}

// open returns a raw connection to a target, for an uninspected tunnel.
func (r *route) open(ctx context.Context, to target) (net.Conn, error) {
	parent, err := r.parentFor(ctx, "https", to)
	if err != nil {
		return nil, err
	}
	if parent == nil {
		return r.dialChecked(ctx, "tcp", to.String())
	}
	if parent.Scheme != "http" {
		return nil, errors.New("an uninspected tunnel can be chained only to an http:// proxy")
	}
	conn, err := r.dial(ctx, "tcp", net.JoinHostPort(parent.Hostname(), cmp.Or(parent.Port(), "80")))
	if err != nil {
		return nil, err
	}
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if password, _ := parent.User.Password(); parent.User != nil {
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(parent.User.Username()+":"+password)))
	}
	defer time.AfterFunc(dialTimeout, func() { _ = conn.Close() }).Stop()
	buffered := &bufferedConn{conn, bufio.NewReader(conn)}
	_ = req.Write(conn)                                   // a failure shows in the read
	reply, err := http.ReadResponse(buffered.reader, req) //nolint:bodyclose // the body is the tunnel
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("the corporate proxy answered %d", reply.StatusCode)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return buffered, nil
}
