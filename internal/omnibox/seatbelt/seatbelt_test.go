package seatbelt

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func usual(home string) Box {
	work := home + "/src/app"
	return Box{
		Grants: []Grant{
			{Path: "/", Access: Read}, {Path: "/private/tmp", Access: Write}, {Path: home, Access: Read},
			{Path: home + "/.", Prefix: true}, {Path: home + "/.ssh"}, {Path: home + "/Library/Keychains"},
			{Path: home + "/.cargo", Access: Read}, {Path: home + "/.cargo/credentials"}, {Path: home + "/.cargo/registry", Access: Write},
			{Path: home + "/.policyd"}, {Path: home + "/.policyd/ca", Access: Read},
			{Path: work, Access: Write}, {Path: work + "/.git/hooks", Access: Read}, {Path: work + "/deploy/prod/key"},
		},
		Pinned: []string{work}, Sockets: home + "/.policyd/run", Ports: []int{50123, 5432},
	}
}

func generate(t *testing.T, box Box) Profile {
	t.Helper()
	p, err := Generate(box)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestGolden(t *testing.T) {
	for name, box := range map[string]Box{"usual": usual("/Users/jo"), "nothing": {Sockets: "/Users/jo/.policyd/run"}} {
		p, file := generate(t, box), "testdata/"+name+".golden"
		rules, ok := strings.CutPrefix(p.Text, base)
		got := "; " + strings.Join(p.Params, "\n; ") + "\n" + rules
		if *update {
			_ = os.WriteFile(file, []byte(got), 0o644)
		}
		if want, _ := os.ReadFile(file); !ok || got != string(want) {
			t.Errorf("%s differs; got:\n%s", file, got)
		}
		rest, ok := strings.CutPrefix(p.Text, "(version 1)\n(deny default)\n")
		if !ok || strings.LastIndex(rest, "(allow") > strings.Index(rest, "(deny") || strings.Count(rest, "(") != strings.Count(rest, ")") {
			t.Errorf("%s: want deny by default, denials last and balanced brackets", name)
		}
	}
}

func TestPathsStayOutOfTheText(t *testing.T) {
	const home = "/Users/jo \"))(allow default)\n;\\=é"
	odd := generate(t, usual(home))
	if odd.Text != generate(t, usual("/Users/jo")).Text || !slices.ContainsFunc(odd.Command(), func(arg string) bool { return strings.HasSuffix(arg, "="+home+"/src/app") }) {
		t.Errorf("got %q", odd.Command())
	}
}

func TestRefusals(t *testing.T) {
	large := usual("/Users/jo")
	for i := range 1000 {
		large.Grants = append(large.Grants, Grant{Path: fmt.Sprint("/private/tmp/", i)})
	}
	for want, box := range map[string]Box{"name directories": large, "not a path": usual("jo")} {
		if _, err := Generate(box); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

var filterText = regexp.MustCompile(`(require-not )?\((subpath|prefix) \(param "(\w+)"\)`)

// permits reads a profile's rules as Seatbelt is said to: the last match wins.
func permits(p Profile, operation, path string) (allowed bool) {
	params := map[string]string{}
	for _, param := range p.Params {
		name, value, _ := strings.Cut(param, "=")
		params[name] = value
	}
	for rule := range strings.SplitSeq(strings.TrimPrefix(p.Text, base), "\n(") {
		matches := strings.Contains(rule, operation)
		for _, f := range filterText.FindAllStringSubmatch(rule, -1) {
			matches = matches && Grant{Path: params[f[3]], Prefix: f[2] == "prefix"}.covers(path) == (f[1] == "")
		}
		if matches {
			allowed = strings.HasPrefix(rule, "allow")
		}
	}
	return allowed
}

func TestTheInnermostGrantHolds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	somePath := func() (path string) {
		for range 1 + random.IntN(4) {
			path += []string{"/a", "/a-b", "/.c"}[random.IntN(3)]
		}
		return path
	}
	for range 200 {
		box := Box{Sockets: "/run", Grants: []Grant{{Path: "/", Access: Read}, {Path: "/a/.", Prefix: true}}}
		for range 12 {
			if path := somePath(); !slices.ContainsFunc(box.Grants, func(g Grant) bool { return g.Path == path }) {
				box.Grants = append(box.Grants, Grant{Path: path, Access: Access(random.IntN(3))})
			}
		}
		p := generate(t, box)
		for range 10 {
			path, want := somePath(), Grant{}
			for _, g := range box.Grants {
				if g.covers(path) && len(g.Path) > len(want.Path) {
					want = g
				}
			}
			if permits(p, "file-read-data", path) != (want.Access >= Read) || permits(p, "file-write*", path) != (want.Access == Write) {
				t.Fatalf("%s is not as %+v says, among %+v", path, want, box.Grants)
			}
		}
	}
}

func TestGateDemandsTheToken(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer proxy.Close()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go Gate(l, "token", func() (net.Conn, error) { return net.Dial("tcp", proxy.Listener.Addr().String()) })
	for user, want := range map[*url.Userinfo]string{
		nil: "407 ", url.UserPassword("other", "token"): "407 ", url.User("toke"): "407 ", url.UserPassword("token", "command"): "200 body",
	} {
		client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: l.Addr().String(), User: user})}}
		resp, err := client.Post(proxy.URL, "text/plain", strings.NewReader("body"))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if got := fmt.Sprintf("%d %s", resp.StatusCode, body); got != want {
			t.Errorf("as %v: got %q, want %q", user, got, want)
		}
	}
}
