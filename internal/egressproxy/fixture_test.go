package egressproxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/credential"
	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

const (
	secret = "sk-live/0123456789abcdef"
	// httptest's certificate covers these names.
	api   = "https://api.example.com"
	other = "https://other.example.com"
)

// world is a proxy, its judge, and a made-up network in which every dial reaches
// one of the test's own servers.
type world struct {
	testing.TB
	opts   Options
	proxy  *Proxy
	addr   string
	env    hosttool.Environ
	client *http.Client

	secure, plain *httptest.Server

	mu       sync.Mutex
	settings Settings
	judged   []Request
	outside  []string // each lookup and dial
	seen     []*http.Request
}

func newWorld(t testing.TB, handler http.HandlerFunc) *world {
	w, dir := &world{TB: t}, t.TempDir()
	record := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.locked(func() { w.seen = append(w.seen, r.Clone(context.Background())) })
		if handler != nil {
			handler(rw, r)
		}
	})
	w.secure, w.plain = httptest.NewUnstartedServer(record), httptest.NewServer(record)
	w.secure.EnableHTTP2, w.secure.Config.ErrorLog = true, quiet
	w.secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	w.secure.StartTLS()
	t.Cleanup(w.secure.Close)
	t.Cleanup(w.plain.Close)
	w.must(os.WriteFile(dir+"/upstream.pem", append([]byte("\uFEFF"), certificatePEM(w.secure.Certificate().Raw)...), 0o600))
	w.must(os.WriteFile(dir+"/token", []byte(secret+"\r\n"), 0o600))
	w.settings = Settings{ExtraCA: "~/upstream.pem", Credentials: []credential.Credential{
		{Name: "api", Hosts: []string{"api.example.com"}, Env: "TOKEN", From: credential.Source{File: "~/token"}},
		{Name: "lost", Hosts: []string{"api.example.com"}, Env: "LOST", From: credential.Source{File: "~/missing"}},
		{Name: "var", Hosts: []string{"var.example.com"}, From: credential.Source{Env: "SOURCE"}},
	}}
	w.opts = Options{
		Dir: filepath.Join(dir, "private"), BundleDir: filepath.Join(dir, "public"), Environ: []string{"HOME=" + dir}, Judge: w,
		Settings: func() (s Settings) { w.locked(func() { s = w.settings }); return s },
	}
	w.start()
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) start() {
	w.proxy = New(w.opts)
	w.Cleanup(w.proxy.Close)
	w.proxy.network.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		w.locked(func() { w.outside = append(w.outside, host) })
		if host == "inside.example.com" {
			return []netip.Addr{netip.MustParseAddr("10.1.2.3")}, nil
		}
		return []netip.Addr{netip.MustParseAddr("10.9.9.9"), netip.MustParseAddr("203.0.113.7")}, nil
	}
	w.proxy.network.dial = func(_ context.Context, _, addr string) (net.Conn, error) {
		w.locked(func() { w.outside = append(w.outside, addr) })
		if strings.HasSuffix(addr, "443") {
			return net.Dial("tcp", w.secure.Listener.Addr().String())
		}
		return net.Dial("tcp", w.plain.Listener.Addr().String())
	}
	w.join("one")
}

// join makes the client one of session's.
func (w *world) join(session string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	go w.proxy.Serve(l, session)
	w.addr = l.Addr().String()
	w.env, err = w.proxy.Env(session, "ticket", w.addr, []string{"SOURCE=from-the-launcher"})
	w.must(err)
	proxy, err := url.Parse(w.env.Get("HTTPS_PROXY"))
	w.must(err)
	ours, err := os.ReadFile(w.env.Get("NODE_EXTRA_CA_CERTS"))
	w.must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ours)
	w.client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (w *world) Request(_ context.Context, r Request) (action.Result, error) {
	w.locked(func() { w.judged = append(w.judged, r) })
	switch {
	case r.Effect.URLPath == "/denied", r.Effect.Host == "denied.example.com":
		return action.Result{Verdict: action.Deny, Reason: "Not\nhere.", Rule: "no"}, nil
	case r.Effect.URLPath == "/ask":
		return action.Result{Verdict: action.Ask}, nil
	case r.Effect.URLPath == "/error":
		return action.Result{Verdict: action.Allow}, errors.New("disk full")
	}
	return action.Result{Verdict: action.Allow}, nil
}

func (w *world) Tunnel(_, _ string, port int) bool { return port == 5432 }

// open sends a request with headers given as name, value.
func (w *world) open(method, url string, body io.Reader, headers ...string) *http.Response {
	w.Helper()
	req, err := http.NewRequest(method, url, body)
	w.must(err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	reply, err := w.client.Do(req)
	w.must(err)
	w.Cleanup(func() { _ = reply.Body.Close() })
	return reply
}

func (w *world) do(method, url string, headers ...string) (*http.Response, string) {
	w.Helper()
	reply := w.open(method, url, nil, headers...)
	body, err := io.ReadAll(reply.Body)
	w.must(err)
	return reply, string(body)
}

func (w *world) last() (judged Request, seen *http.Request) {
	w.locked(func() {
		if judged = w.judged[len(w.judged)-1]; len(w.seen) > 0 {
			seen = w.seen[len(w.seen)-1]
		}
	})
	return judged, seen
}

// connect returns a connection on which CONNECT has been sent.
func (w *world) connect(to string) net.Conn {
	conn, err := net.Dial("tcp", w.addr)
	w.must(err)
	w.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "CONNECT "+to+" HTTP/1.1\r\nHost: x\r\n\r\n")
	w.must(err)
	return conn
}

func (w *world) tunnel(to string) net.Conn {
	w.Helper()
	conn, answer := w.connect(to), make([]byte, len(established))
	if _, err := io.ReadFull(conn, answer); string(answer) != established {
		w.Fatalf("CONNECT %s: %q, %v", to, answer, err)
	}
	return conn
}

func exchange(conn net.Conn, request, host string) string {
	_, _ = io.WriteString(conn, request+" HTTP/1.1\r\nHost: "+host+"\r\nConnection: close\r\n\r\n")
	reply, _ := io.ReadAll(conn)
	return string(reply)
}
