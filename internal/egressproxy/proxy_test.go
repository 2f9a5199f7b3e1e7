package egressproxy

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestBlockedRequestsGoNowhere(t *testing.T) {
	w := newWorld(t, nil)
	for _, tc := range []struct {
		url, want string
		refusal   bool
		headers   []string
	}{
		{api + "/denied?q", "policyd blocked GET api.example.com/denied: Not here. (rule no)\n", false, nil},
		{api + "/%64enied", "Not here.", false, nil},
		{"http://denied.example.com", "Not here.", false, nil},
		{api + "/ask", "does not allow", false, nil},
		{api + "/error", "disk full", false, nil},
		{api + "/a/../denied", "dot segment", true, nil},
		{api + "/a/%2E%2e%2fdenied", "dot segment", true, nil},
		{api + "/a/%252e%252e/denied", "dot segment", true, nil},
		{api + "/a/..;/denied", "dot segment", true, nil},
		{api + "//denied", "doubled slash", true, nil},
		{api + "/a%5cb", "backslash", true, nil},
		{api + "/a%0ab", "control", true, nil},
		{api, "not the host", true, []string{"Host", "other.example.com"}},
		{api, "not the host", true, []string{"Host", "api.example.com:8443"}},
		{api, "after it was judged", true, []string{"X-HTTP-Method-Override", "DELETE"}},
		{"http://10.0.0.1/", "10.0.0.1/32 to network.allow_private", true, nil},
		{"http://2130706433/", "plain host name", true, nil},
	} {
		reply, body := w.do("GET", tc.url, tc.headers...)
		judged, _ := w.last()
		if reply.StatusCode != 403 || !strings.Contains(body, tc.want) || strings.Count(body, "\n") != 1 || (judged.Refusal != "") != tc.refusal {
			t.Errorf("%s: %d %q, judged %+v", tc.url, reply.StatusCode, body, judged)
		}
	}
	secure := tls.Client(w.tunnel("api.example.com:443"), &tls.Config{ServerName: "other.example.com", InsecureSkipVerify: true})
	if reply := exchange(secure, "GET /", "api.example.com"); !strings.Contains(reply, "TLS server name") {
		t.Errorf("another SNI: %q", reply)
	}
	if reply := exchange(w.tunnel("api.example.com:80"), "GET http://other.example.com/", "api.example.com"); !strings.Contains(reply, "not the host") {
		t.Errorf("another URL: %q", reply)
	}
	exchange(w.tunnel("api.example.com:22"), "SSH-2.0", "")
	if judged, _ := w.last(); !strings.Contains(judged.Refusal, "neither HTTP nor TLS") {
		t.Errorf("another protocol: %+v", judged)
	}
	if reply, _ := io.ReadAll(w.connect("denied.example.com:5432")); !strings.HasPrefix(string(reply), "HTTP/1.1 403 policyd blocked CONNECT") {
		t.Errorf("a denied tunnel: %q", reply)
	}
	if len(w.outside) > 0 {
		t.Errorf("looked up or dialled %q", w.outside)
	}
}

func TestForwardsWhatWasJudged(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) { http.Redirect(rw, r, api, http.StatusFound) })
	reply, _ := w.do("GET", other+"/@a%2fb?x=1;y", "Connection", "Upgrade", "Upgrade", "h2c")
	judged, seen := w.last()
	if reply.StatusCode != 302 || judged.Token != "ticket" || judged.Session != "one" || judged.Effect.URLPath != "/@a/b" ||
		seen.RequestURI != "/@a%2fb?x=1;y" || seen.Host != "other.example.com" || seen.Header.Get("Upgrade") != "" {
		t.Errorf("%d, judged %+v, sent %+v", reply.StatusCode, judged, seen)
	}
	if want := []string{"other.example.com", "203.0.113.7:443"}; !slices.Equal(w.outside, want) {
		t.Errorf("looked up and dialled %q, want %q", w.outside, want)
	}
}

func TestAllowPrivate(t *testing.T) {
	w := newWorld(t, nil)
	for _, want := range []int{403, 200, 403} { // the last must not use the pooled connection
		w.locked(func() {
			if w.settings.AllowPrivate = nil; want == 200 {
				w.settings.AllowPrivate = prefixes("10.1.0.0/16")
			}
		})
		reply, body := w.do("GET", "https://inside.example.com")
		if judged, _ := w.last(); reply.StatusCode != want || (judged.Refusal != "") != (want == 403) {
			t.Errorf("want %d, got %d %s", want, reply.StatusCode, body)
		}
	}
}

func TestClassify(t *testing.T) {
	for addr, want := range map[string]string{
		"8.8.8.8": "", "2606:4700::1": "", "64:ff9b::808:808": "", "203.0.113.9": "local", "127.9.0.1": "loopback", "::ffff:127.0.0.1": "loopback",
		"64:ff9b::a9fe:a9fe": "cloud metadata", "168.63.129.16": "cloud metadata", "2002:a00:1::": "private", "100.64.0.1": "private",
		"fe80::1%eth0": "link-local", "0.0.0.0": "reserved", "::": "reserved", "::7f00:1": "reserved", "2001::1": "reserved", "ff02::1": "multicast",
	} {
		if got := classify(netip.MustParseAddr(addr), []netip.Addr{netip.MustParseAddr("203.0.113.9")}); got != want {
			t.Errorf("%s is %q, want %q", addr, got, want)
		}
	}
}

func TestLoopbackNamesAreOne(t *testing.T) {
	w := newWorld(t, nil)
	w.locked(func() { w.settings.AllowPrivate = prefixes("127.0.0.0/8") })
	config := w.client.Transport.(*http.Transport).TLSClientConfig.Clone()
	config.ServerName = "127.0.0.1"
	for _, reply := range []string{
		exchange(tls.Client(w.tunnel("localhost:8443"), config), "GET /", "127.0.0.1:8443"),
		exchange(w.tunnel("localhost:8080"), "GET /", "localhost:8080"),
	} {
		if !strings.HasPrefix(reply, "HTTP/1.1 200") {
			t.Errorf("got %q", reply)
		}
	}
}

func TestUninspectedTunnel(t *testing.T) {
	w := newWorld(t, nil)
	reply := exchange(w.tunnel("db.example.com:5432"), "GET /denied", "anything")
	if judged, _ := w.last(); !strings.HasPrefix(reply, "HTTP/1.1 200") || judged.Effect.Method != "CONNECT" {
		t.Errorf("%q, judged %+v", reply, judged)
	}
	for _, cut := range []func(){func() { w.proxy.Recheck(func(Request) bool { return false }) }, func() { w.proxy.EndSession("one") }} {
		conn := w.tunnel("db.example.com:5432")
		cut()
		if n, err := conn.Read(make([]byte, 1)); err == nil {
			t.Errorf("read %d bytes from a closed tunnel", n)
		}
	}
}

func TestCorporateProxy(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Environ = append(w.opts.Environ, "http_proxy=http://me:pw@corp.test:3128")
	w.start()
	w.do("GET", "http://other.example.com/x")
	if _, seen := w.last(); seen.RequestURI != "http://other.example.com/x" ||
		seen.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" || !slices.Contains(w.outside, "corp.test:3128") {
		t.Errorf("sent %+v by way of %q", seen, w.outside)
	}
	if reply, _ := w.do("GET", "http://inside.example.com"); reply.StatusCode != 403 {
		t.Errorf("a private name got %d", reply.StatusCode)
	}
}

func TestRealClients(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+secret {
			_, _ = io.WriteString(rw, "welcome")
		}
	})
	header := "Authorization: Bearer " + w.env.Get("TOKEN")
	for _, argv := range [][]string{
		{"curl", "-qsS", "--http1.1", "-H", header, api},
		{"curl", "-qsS", "--http2", "-H", header, api},
		{"python3", "-c", `import os,sys,urllib.request as u
print(u.urlopen(u.Request(sys.argv[1],headers={"Authorization":"Bearer "+os.environ["TOKEN"]})).read())`, api},
	} {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, w.env...)
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "welcome") {
			t.Fatalf("%s: %v: %s", argv[0], err, out)
		}
		if judged, _ := w.last(); judged.Token != "ticket" {
			t.Errorf("%s sent no token", argv[0])
		}
	}
}

func BenchmarkDownload(b *testing.B) {
	const size = 256 << 20
	w := newWorld(b, func(rw http.ResponseWriter, _ *http.Request) {
		for chunk, sent := make([]byte, 1<<16), 0; sent < size; sent += len(chunk) {
			_, _ = rw.Write(chunk)
		}
	})
	for _, way := range []struct {
		name, url string
		client    *http.Client
	}{{"direct", w.secure.URL, w.secure.Client()}, {"proxied", other, w.client}, {"scrubbed", api, w.client}} {
		b.Run(way.name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				reply, err := way.client.Get(way.url)
				if err != nil {
					b.Fatal(err)
				}
				if n, err := io.Copy(io.Discard, reply.Body); n != size {
					b.Fatal(n, err)
				}
				_ = reply.Body.Close()
			}
		})
	}
}
