// Package egressproxy is the only way out of a box.
//
// It ends the client's TLS with its own authority, has a Judge decide and record
// each request, swaps placeholders for credentials, and scrubs those from the
// reply. It holds no policy. What it refuses by itself is what would make a
// verdict untrue: names that disagree, a path with two readings, and a name that
// leads to a private address.
package egressproxy

import (
	"context"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/credential"
	"github.com/policyd/policyd/internal/zone"
)

const (
	maxConnections   = 512 // for each listener; more wait their turn
	maxHeaderBytes   = 64 << 10
	handshakeTimeout = 10 * time.Second
	dialTimeout      = 30 * time.Second
	idleTimeout      = 90 * time.Second
)

// Options are fixed for the life of a proxy.
type Options struct {
	// Dir holds the authority's key and the sessions' seeds. No box may see it.
	Dir string
	// BundleDir receives the public certificates. Boxes see it, read-only, at the same path.
	BundleDir string
	// Environ is the daemon's: PATH, HOME, a corporate proxy, SSL_CERT_FILE.
	Environ []string
	Judge   Judge
	// Settings is called for each request.
	Settings func() Settings
	// HostPort, if set, says whether a rule names a port of the host's loopback,
	// which then needs no AllowPrivate. Each request is judged all the same.
	HostPort func(session string, port int) bool
	// Remotes, if set, returns the git remotes that a session began with.
	Remotes func(session string) []zone.Remote
	// Observe, if set, sees each reply before the client does. It may wrap the body.
	Observe func(action.Effect, *http.Response)
	// Registry, if set, says whether the user's own tool settings name host:port as a
	// package registry, and which PEM files they verify it with.
	Registry func(host string, port int) (caFiles []string, ok bool)
	Log      zerolog.Logger
}

// Settings are the parts of the configuration that may change while a proxy runs.
type Settings struct {
	Credentials  []credential.Credential
	AllowPrivate []netip.Prefix
	ExtraCA      string // the path of a PEM file
}

// Request is what a Judge is asked.
type Request struct {
	Session string
	// Token is the command's, from Proxy-Authorization. Not every client sends it.
	Token string
	// Effect's URLPath is percent-decoded, and has no query.
	Effect action.Effect
	// Pushes are the ref updates of a git push.
	Pushes []action.Effect
	// Credentials names those that would be injected.
	Credentials []string
	// Refusal is set when the proxy itself refuses, so that it is recorded; the
	// answer is then ignored. A name is resolved only once it is allowed, so one
	// that leads to a private address is put twice, the second time with Refusal.
	Refusal string
}

// Judge is policy, as the proxy sees it.
type Judge interface {
	// Request decides and durably records one request. Nothing is sent upstream, and
	// no name is resolved, before it allows. An error or an ask is a denial.
	Request(ctx context.Context, r Request) (action.Result, error)
	// Tunnel says, without recording, whether an explicit rule passes host:port
	// uninspected. If so the proxy calls Request with the method CONNECT and splices.
	Tunnel(session, host string, port int) bool
}

// Proxy serves every session's boxes.
type Proxy struct {
	opts    Options
	secrets *credential.Store
	trust   *trust
	network network
	flights sync.Map // *Request to its context.CancelFunc

	ctx  context.Context
	stop context.CancelFunc

	mu       sync.Mutex
	sessions map[string]*session
}

// New returns a proxy. It touches no file until it is used.
func New(opts Options) *Proxy {
	if opts.Settings == nil {
		opts.Settings = func() Settings { return Settings{} }
	}
	if opts.Registry == nil {
		opts.Registry = func(string, int) ([]string, bool) { return nil, false }
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Proxy{
		opts:     opts,
		secrets:  credential.NewStore(opts.Environ),
		trust:    newTrust(opts),
		network:  systemNetwork(opts.Environ),
		ctx:      ctx,
		stop:     stop,
		sessions: map[string]*session{},
	}
}

// Close closes every listener and connection. Placeholders stay valid for the
// next proxy that is given the same Dir.
func (p *Proxy) Close() { p.stop() }

// Recheck cuts off each running request, stream and tunnel for which allowed says
// no. Call it when policy changes; new requests are judged afresh anyway.
func (p *Proxy) Recheck(allowed func(Request) bool) {
	for request, cancel := range p.flights.Range {
		if !allowed(*request.(*Request)) {
			cancel.(context.CancelFunc)()
		}
	}
}

// track makes an allowed request known to Recheck until done is called.
func (p *Proxy) track(ctx context.Context, r Request) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	p.flights.Store(&r, cancel)
	return ctx, func() {
		p.flights.Delete(&r)
		cancel()
	}
}
