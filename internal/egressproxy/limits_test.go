package egressproxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipes serves a proxy on connections in memory, so that a test can use a fake clock.
func pipes(t *testing.T) (dial func() net.Conn) {
	p := New(Options{Dir: t.TempDir(), Judge: &world{TB: t}})
	t.Cleanup(p.Close)
	l := pipeListener{&connQueue{ctx: p.ctx, conns: make(chan net.Conn)}}
	go p.Serve(l, "one")
	return func() net.Conn {
		client, server := net.Pipe()
		t.Cleanup(func() { _ = client.Close() })
		l.push(server)
		return client
	}
}

type pipeListener struct{ *connQueue }

func (pipeListener) Close() error   { return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestStalledHandshakesAreClosed(t *testing.T) {
	const connect = "CONNECT api.example.com:443 HTTP/1.1\r\nHost: x\r\n\r\n"
	for _, sent := range []string{"", "GET http://api.example.com/ HTTP/1.1\r\nHost", connect, connect + "\x16\x03\x01\x01\x00", connect + "GET / HT"} {
		synctest.Test(t, func(t *testing.T) {
			conn, start := pipes(t)(), time.Now()
			_, _ = io.WriteString(conn, sent)
			if _, _ = io.ReadAll(conn); time.Since(start).Truncate(time.Second) != handshakeTimeout {
				t.Errorf("%q was closed after %v", sent, time.Since(start))
			}
		})
	}
}

func TestConnectionsPastTheLimitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := pipes(t)
		first := dial()
		for range maxConnections - 1 {
			dial()
		}
		extra := dial()
		_ = extra.SetDeadline(time.Now().Add(time.Second))
		if _, err := extra.Write([]byte("G")); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("a connection past the limit was read: %v", err)
		}
		_ = first.Close()
		_ = extra.SetDeadline(time.Now().Add(time.Second))
		if reply := exchange(extra, "GET http://denied.example.com/", "x"); !strings.Contains(reply, "403") {
			t.Errorf("once there was room: %q", reply)
		}
	})
}

func TestHeaderLimit(t *testing.T) {
	w := newWorld(t, nil)
	for _, url := range []string{other, "http://other.example.com"} {
		for size, want := range map[int]int{maxHeaderBytes / 2: http.StatusOK, 2 * maxHeaderBytes: http.StatusRequestHeaderFieldsTooLarge} {
			if reply := w.open("GET", url, nil, "X-Big", strings.Repeat("a", size)); reply.StatusCode != want {
				t.Errorf("%s with %d bytes: %d", url, size, reply.StatusCode)
			}
		}
	}
}

func TestHTTP2OnBothSides(t *testing.T) {
	w := newWorld(t, nil)
	w.client.Transport.(*http.Transport).ForceAttemptHTTP2 = true
	reply, _ := w.do("GET", other)
	if _, seen := w.last(); reply.ProtoMajor != 2 || seen.ProtoMajor != 2 {
		t.Errorf("%s to the proxy, %s from it", reply.Proto, seen.Proto)
	}
}

func TestCorporateProxyTunnels(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		conn, _, _ := rw.(http.Hijacker).Hijack()
		_, _ = io.WriteString(conn, established+r.Method+" "+r.RequestURI+" "+r.Header.Get("Proxy-Authorization"))
		_ = conn.Close()
	})
	w.opts.Environ = append(w.opts.Environ, "https_proxy=http://me:pw@corp.test:3128")
	w.start()
	if got, _ := io.ReadAll(w.tunnel("db.example.com:5432")); string(got) != "CONNECT db.example.com:5432 Basic bWU6cHc=" {
		t.Errorf("got %q", got)
	}
}

// What a tool's settings say of its registry holds for that host and port alone.
func TestOwnRegistry(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Registry = func(host string, port int) ([]string, bool) {
		if host == "inside.example.com" && port == 443 {
			return []string{"~/upstream.pem"}, true
		}
		return nil, false
	}
	w.settings.ExtraCA = ""
	w.start()
	for url, want := range map[string]int{"https://inside.example.com": 200, "https://inside.example.com:8443": 403, other: 502} {
		if reply, body := w.do("GET", url); reply.StatusCode != want {
			t.Errorf("%s: %d %s", url, reply.StatusCode, body)
		}
	}
	for addr, want := range map[string]int{"10.0.0.1": 1, "::1": 1, "169.254.169.254": 0, "100.100.100.200": 0, "fd00:ec2::254": 0, "fe80::1": 0, "0.0.0.0": 0} {
		if got := w.proxy.reachable(target{"inside.example.com", 443}, []netip.Addr{netip.MustParseAddr(addr)}, nil, nil); len(got) != want {
			t.Errorf("a registry at %s opens %v", addr, got)
		}
	}
}
