package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/website"
	"github.com/tidwall/gjson"
)

// corporateProxy tunnels to the site, whatever port is asked for, if the host and password are right.
func corporateProxy(t *testing.T, host string, site *website.Site) (url string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.URL.Hostname() != host || r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := net.Dial("tcp", site.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client); upstream.Close() }()
		_, _ = io.Copy(client, upstream)
		client.Close()
	}))
	t.Cleanup(proxy.Close)
	return "http://me:pw@" + proxy.Listener.Addr().String()
}

// The real gh reaches a stand-in for GitHub through a corporate proxy, with the company's authority.
func TestGHPreset(t *testing.T) {
	m := machine(t)
	const token, mine = "gho_madeUpForThisTest", "# mine\nask: dialog # keep\n"
	site, _ := namedSite(t, "api.github.com", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"known": %t, "echo": %q}`, r.Header.Get("Authorization") == "token "+token, r.Header.Get("Authorization"))
	})
	m.Env["HTTPS_PROXY"], m.Env["SSL_CERT_FILE"] = corporateProxy(t, "api.github.com", site), m.Write("~/corp.pem", site.CA)
	m.Write("~/.config/gh/config.yml", "version: \"1\"\n")
	m.Write("~/.config/gh/hosts.yml", fmt.Sprintf("github.com:\n  user: dev\n  oauth_token: %[1]s\n  users:\n    dev:\n      oauth_token: %[1]s\n", token))
	m.Configure(mine)

	m.Policyd("install", "claude-code", "--yes").Want(0, "--preset gh")
	if got := m.Read("~/.policyd/config.yaml"); got != mine {
		t.Errorf("changed without consent: %q", got)
	}
	term := m.Terminal("policyd", "install", "claude-code")
	term.Await("[y/N]")
	term.Press("y", "Enter")
	m.Await("the preset", func() bool { return m.Read("~/.policyd/config.yaml") == mine+"presets: [gh]\n" })
	m.Configure(mine)
	m.Policyd("install", "claude-code", "--preset", "gh").OK()

	m.Policyd("run", "gh", "api", "user").Want(0, `"known": true`)
	out := unseen(m, "gh api graphql -f query={viewer}; gh auth token; cat ~/.config/gh/hosts.yml || env")
	if out.Want(0, `"known": true`, "policyd_"); strings.Contains(out.Stdout, token) || strings.Contains(out.Stdout, "me:pw") {
		t.Errorf("the box saw a secret: %v", out)
	}
	command := m.Log().Want("gh api user", rig.Record{Verdict: "allow", Tool: "run"})
	request := m.Log().Want(`"/user"`, rig.Record{Verdict: "allow", Tool: "proxy"})
	if gjson.Get(request.Line, "ref").Str != command.ID || gjson.Get(request.Line, "credentials").Raw != `["gh"]` || len(m.Log().About(token).Records) > 0 {
		t.Errorf("want a link to %s, the credential's name and no token: %s", command.ID, request.Line)
	}
}

func TestNewPolicyClosesAStream(t *testing.T) {
	m := machine(t)
	const config = "network: {allow_private: [127.0.0.1], extra_ca: ~/ca.pem}\nrules:\n- {allow: {net: site.test}}\n"
	release := make(chan struct{})
	site, url := namedSite(t, "site.test", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		select {
		case <-release:
			fmt.Fprintln(w, "last")
		case <-r.Context().Done():
		}
	})
	m.Write("~/ca.pem", site.CA)
	m.Configure(config)
	stream := func(name string) func() rig.Result {
		wait := m.Start(m.Command("policyd", "run", "curl", "-sN", "-o", name, url+"/"+name))
		m.Await("the stream", func() bool { return m.Exists(name) })
		return wait
	}
	cut, kept := stream("cut"), stream("kept")
	m.Configure(config + "- {deny: {net: site.test/cut}}\n")
	if r := cut(); r.Exit == 0 || r.Exit > 128 {
		t.Errorf("the forbidden stream was not cut: %v", r)
	}
	close(release)
	if kept().OK(); m.Read("kept") != "first\nlast\n" {
		t.Errorf("the allowed stream got %q", m.Read("kept"))
	}
}

func TestPlaceholderHasOneHostAndSession(t *testing.T) {
	m := machine(t)
	const secret = "made-up-secret-0123"
	tell := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "secret=%t", r.Header.Get("X-Api-Key") == secret)
	}
	own, ownURL := namedSite(t, "site.test", tell)
	other, otherURL := namedSite(t, "other.test", tell)
	m.Write("~/ca.pem", own.CA+other.CA)
	m.Write("~/.secrets/api", secret)
	m.Configure(`network: {allow_private: [127.0.0.1], extra_ca: ~/ca.pem}
rules: [{allow: {net: [site.test, other.test]}}]
credentials: [{name: api, hosts: [site.test], env: API, header: x-api-key, from: {file: ~/.secrets/api}}]`)
	m.Write("call.sh", "#!/bin/sh\n[ -e first ] || echo $API >first\ncurl -sS -H \"x-api-key: $(cat first)\" $1\n")
	call := func(session, url string) rig.Result { return m.Policyd("run", "--session", session, "./call.sh", url) }
	call("one", ownURL).Want(0, "secret=true")
	call("one", otherURL).Want(0, "secret=false")
	call("two", ownURL).Want(0, "secret=false")
	call("one", ownURL).Want(0, "secret=true")
	m.GuardedClaude().Hook(m.JSON(map[string]string{"hook_event_name": "SessionEnd", "session_id": "one", "cwd": m.Workspace}))().OK()
	call("one", ownURL).Want(0, "secret=false")
}
