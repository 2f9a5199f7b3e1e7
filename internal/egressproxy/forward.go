package egressproxy

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"

	"github.com/policyd/policyd/internal/credential"
)

// forward judges one request and, if it is allowed, sends it and streams the reply.
func (g *gate) forward(w http.ResponseWriter, r *http.Request, via *tunnel) {
	token := commandToken(r)
	if via != nil {
		token = via.token
	}
	scheme, to, err := locate(r, via)
	req := g.request(token, r.Method, to, cmp.Or(r.URL.Path, "/"))
	scrubber := credential.NewScrubber()
	stop := func(w http.ResponseWriter, r *http.Request, err error) {
		status, line := g.stopped(r.Context(), req, err)
		http.Error(w, scrubber.String(line), status)
	}
	if err = cmp.Or(err, checkPlain(r)); err != nil {
		stop(w, r, err)
		return
	}

	settings := g.opts.Settings()
	covering := slices.DeleteFunc(slices.Clone(settings.Credentials), func(c credential.Credential) bool {
		return !c.Covers(to.host, to.port)
	})
	// TRACE, and IIS's TRACK, answer with the request itself.
	if scheme == "https" && r.Method != http.MethodTrace && r.Method != "TRACK" {
		req.Credentials, err = g.wanted(covering, r.Header)
	}
	if err == nil {
		err = g.admit(r.Context(), req, settings)
	}
	if err != nil {
		stop(w, r, err)
		return
	}
	ctx, done := g.track(r.Context(), req)
	defer done()
	r = r.Clone(ctx)
	route, routeErr := g.route(g.session, settings)
	secrets, err := g.inject(covering, req.Credentials, r.Header)
	if err = cmp.Or(routeErr, err); err != nil {
		stop(w, r, err)
		return
	}
	if len(secrets) > 0 {
		scrubber = credential.NewScrubber(secrets...)
		askForPlainReply(r.Header)
		w = scrubbedWriter{w, scrubber}
		defer scrubber.Header(w.Header()) // trailers
	}
	// After any other upgrade, such as h2c, further requests would pass unjudged.
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Del("Upgrade")
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	w.Header()["Content-Type"] = nil                     // keeps net/http from guessing one

	(&httputil.ReverseProxy{
		Transport:     route,
		FlushInterval: -1,
		BufferPool:    buffers,
		ErrorLog:      quiet,
		ErrorHandler:  stop,
		Rewrite: func(pr *httputil.ProxyRequest) {
			u := pr.Out.URL
			u.Scheme, u.Host, u.User, u.RawQuery = scheme, to.String(), nil, pr.In.URL.RawQuery
		},
		ModifyResponse: func(reply *http.Response) error {
			if reply.StatusCode == http.StatusSwitchingProtocols && r.Header.Get("Upgrade") == "" {
				return errors.New("the server switched protocols unasked")
			}
			if len(reply.Trailer) > 0 { // HTTP/2 allows both; HTTP/1 needs chunks for trailers
				reply.Header.Del("Content-Length")
			}
			if len(secrets) > 0 {
				if err := scrubReply(reply, scrubber); err != nil {
					return err
				}
			}
			if g.opts.Observe != nil && reply.StatusCode != http.StatusSwitchingProtocols {
				g.opts.Observe(req.Effect, reply)
			}
			return nil
		},
	}).ServeHTTP(w, r)
}

// wanted names the credentials that h calls for. It reads no secret.
func (g *gate) wanted(covering []credential.Credential, h http.Header) (names []string, err error) {
	h = h.Clone()
	for _, c := range covering {
		placeholder, err := g.session.placeholder(c.Name)
		if err != nil {
			return nil, err
		}
		// A trial, so that of two credentials for one header only the first is named.
		if c.Inject(h, placeholder, "-") {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

// inject puts the wanted credentials into h, and returns the secrets to scrub. Those
// are all of this host's, since it may repeat what an earlier request sent.
func (g *gate) inject(covering []credential.Credential, wanted []string, h http.Header) (secrets []string, err error) {
	for _, c := range covering {
		secret, recent, err := g.session.secret(g.secrets, c)
		secrets = append(secrets, recent...)
		if !slices.Contains(wanted, c.Name) {
			continue
		}
		placeholder, seedErr := g.session.placeholder(c.Name)
		if err = cmp.Or(err, seedErr); err != nil {
			return nil, err
		}
		c.Inject(h, placeholder, secret)
	}
	return secrets, nil
}

const bufferSize = 64 << 10

type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (b *bufferPool) Get() []byte    { return b.pool.Get().(*[bufferSize]byte)[:] }
func (b *bufferPool) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }
