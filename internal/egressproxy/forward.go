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
	"github.com/policyd/policyd/internal/gitremote"
)

// forward judges one request and, if it is allowed, sends it and streams the reply.
func (g *gate) forward(w http.ResponseWriter, r *http.Request, via *tunnel) {
	token := commandToken(r)
	if via != nil {
		token = cmp.Or(via.token, token)
	}
	scheme, to, err := locate(r, via)
	req := g.request(token, r.Method, to, cmp.Or(r.URL.Path, "/"))
	scrubber := credential.NewScrubber()
	var git gitRequest
	stop := func(w http.ResponseWriter, r *http.Request, err error) {
		status, line := g.stopped(r.Context(), req, err)
		if line = scrubber.String(line); !errors.As(err, new(denial)) || !gitremote.Refuse(w, r, git.push, line) {
			http.Error(w, line, status)
		}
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
		git, err = g.readGit(r, scheme, &req, &settings)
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
	route, routeErr := g.route(g.routes(git), settings)
	secrets, err := g.inject(covering, req.Credentials, r.Header)
	if err = cmp.Or(routeErr, err); err != nil {
		stop(w, r, err)
		return
	}
	if secrets = append(secrets, git.signIn(r.Header)...); len(secrets) > 0 {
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
			if git.isRemote && reply.StatusCode == http.StatusUnauthorized {
				g.git.logins.Forget(git.remote)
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

const bufferSize = 256 << 10

type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (b *bufferPool) Get() []byte    { return b.pool.Get().(*[bufferSize]byte)[:] }
func (b *bufferPool) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }
