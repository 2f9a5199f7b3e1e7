package egressproxy

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

var masked = strings.Repeat("*", len(secret))

func TestWhereAPlaceholderCounts(t *testing.T) {
	w := newWorld(t, nil)
	placeholder := w.env.Get("TOKEN")
	expect := func(why, method, url, want string) {
		t.Helper()
		reply, body := w.do(method, url, "Authorization", "Bearer "+placeholder)
		judged, seen := w.last()
		if reply.StatusCode != 200 || seen.Header.Get("Authorization") != "Bearer "+want || (len(judged.Credentials) == 1) != (want == secret) {
			t.Errorf("%s: %s, judged %+v, sent %v", why, body, judged, seen.Header)
		}
	}
	expect("its host", "GET", api, secret)
	expect("another host", "GET", other, placeholder)
	expect("no TLS", "GET", "http://api.example.com", placeholder)
	expect("TRACE", "TRACE", api, placeholder)
	w.join("two")
	expect("another session", "GET", api, placeholder)
	w.proxy.Close()
	w.start()
	expect("after a restart", "GET", api, secret)
	w.proxy.EndSession("one")
	w.join("one")
	expect("after its session", "GET", api, placeholder)
}

func TestSources(t *testing.T) {
	w := newWorld(t, nil)
	bundle, err := os.ReadFile(w.env.Get("SSL_CERT_FILE"))
	if given := fmt.Sprint(w.env, string(bundle)); err != nil || strings.Contains(given, secret) || strings.Contains(given, "launcher") || strings.Contains(given, "PRIVATE KEY") {
		t.Errorf("a box is given a secret, or %v", err)
	}
	reply, body := w.do("GET", api, "X-Api-Key", w.env.Get("LOST"))
	if _, seen := w.last(); reply.StatusCode != 502 || !strings.Contains(body, "missing: no such file") || seen != nil {
		t.Errorf("a missing file: %d %s", reply.StatusCode, body)
	}
	w.do("GET", "https://var.example.com")
	if _, seen := w.last(); seen.Header.Get("Authorization") != "Bearer from-the-launcher" {
		t.Errorf("from.env: sent %v", seen.Header)
	}
	w.locked(func() { w.settings.ExtraCA, w.seen = "", nil })
	reply, body = w.do("GET", api, "Authorization", w.env.Get("TOKEN"))
	if _, seen := w.last(); reply.StatusCode != 502 || !strings.Contains(body, "network.extra_ca") || seen != nil {
		t.Errorf("an unverified server: %d %s", reply.StatusCode, body)
	}
}

func TestRepliesAreScrubbed(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("X-Echo", secret)
		switch r.URL.Path {
		case "/gzip":
			rw.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(rw)
			_, _ = io.WriteString(zip, secret)
			_ = zip.Close()
		case "/brotli":
			rw.Header().Set("Content-Encoding", "br")
			_, _ = io.WriteString(rw, secret)
		case "/trailer":
			rw.Header().Set("Trailer", "X-Late")
			_, _ = io.WriteString(rw, secret)
			rw.Header().Set("X-Late", secret)
		case "/hint":
			rw.WriteHeader(http.StatusEarlyHints)
		default:
			http.ServeContent(rw, r, "", time.Time{}, strings.NewReader(secret))
		}
	})
	for _, path := range []string{"/gzip", "/trailer", "/range"} {
		reply, body := w.do("GET", api+path, "Range", "bytes=0-9")
		if body != masked || reply.Header.Get("X-Echo") != masked || path == "/trailer" && reply.Trailer.Get("X-Late") != masked {
			t.Errorf("%s: %q %v %v", path, body, reply.Header, reply.Trailer)
		}
	}
	if reply, body := w.do("GET", api+"/brotli"); reply.StatusCode != 502 || strings.Contains(body, secret) {
		t.Errorf("an unknown encoding: %d %q", reply.StatusCode, body)
	}
	if reply := exchange(w.tunnel("api.example.com:80"), "GET /hint", "api.example.com"); !strings.Contains(reply, " 103 ") || strings.Contains(reply, secret) {
		t.Errorf("an interim reply: %q", reply)
	}
}

// Each line is answered before the next is sent, so any buffering would deadlock.
func TestStreamsBothWays(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		flush := rw.(http.Flusher).Flush
		flush()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); flush() {
			_, _ = io.WriteString(rw, lines.Text()+secret[:5])
			flush()
			_, _ = io.WriteString(rw, secret[5:]+"\n")
		}
	})
	upload, send := io.Pipe()
	defer func() { _ = send.Close() }()
	events := bufio.NewReader(w.open("POST", api, upload).Body)
	for range 3 {
		_, _ = io.WriteString(send, "data: \n")
		if line, err := events.ReadString('\n'); line != "data: "+masked+"\n" {
			t.Fatalf("got %q, %v", line, err)
		}
	}
}

func TestWebSocket(t *testing.T) {
	frame := func(text string) string { return "\x81" + string(rune(len(text))) + text }
	w := newWorld(t, func(rw http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := rw.(http.Hijacker).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"+frame(secret+secret[:2]))
		_, _ = buffered.ReadByte()
	})
	socket := w.open("GET", api, nil, "Connection", "Upgrade", "Upgrade", "websocket").Body
	want := frame(masked + secret[:2])
	got := make([]byte, len(want))
	if _, err := io.ReadFull(socket, got); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}
