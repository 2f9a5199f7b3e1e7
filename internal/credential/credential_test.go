package credential

import (
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestValidate(t *testing.T) {
	for want, change := range map[string]func(*Credential){
		"":            func(*Credential) {},
		"a name":      func(c *Credential) { c.Name = "" },
		"hosts must":  func(c *Credential) { c.Hosts = nil },
		`"*.com"`:     func(c *Credential) { c.Hosts = []string{"*.com"} },
		`"https://a"`: func(c *Credential) { c.Hosts = []string{"https://a"} },
		"exactly one": func(c *Credential) { c.From.Env = "X" },
		"from.file":   func(c *Credential) { c.From.File = "token" },
		"a list":      func(c *Credential) { c.From = Source{Command: []string{"gh auth token"}} },
		"scheme":      func(c *Credential) { c.Scheme = "digest" },
	} {
		c := Credential{Name: "api", Hosts: []string{"*.Example.com", "[::1]:8443"}, From: Source{File: "~/token"}}
		change(&c)
		if err := c.Validate(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestCovers(t *testing.T) {
	c := Credential{Hosts: []string{"*.example.com", "API.test:8443", "localhost:443"}}
	for host, want := range map[string]bool{
		"a.b.example.com": true, "127.0.0.1": true, "example.com": false, "badexample.com": false, "a.example.com.test": false, "api.test": false,
	} {
		if c.Covers(host, 443) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

func TestInject(t *testing.T) {
	for _, tc := range []struct {
		c                Credential
		name, sent, want string
	}{
		{Credential{Env: "T"}, "Authorization", "token PH", "token s"},
		{Credential{Env: "T"}, "Authorization", "PH", "Bearer s"},
		{Credential{Env: "T"}, "Authorization", encodeBasic("PH:x"), encodeBasic("s:x")},
		{Credential{Env: "T"}, "Authorization", "", ""},
		{Credential{Env: "T"}, "X-Api-Key", "PH", "s"},
		{Credential{Env: "T"}, "Origin", "PH", "PH"},
		{Credential{Header: "x-app"}, "X-App", "", "s"},
		{Credential{Scheme: "Basic", User: "me"}, "Authorization", "", encodeBasic("me:s")},
		{Credential{}, "Authorization", "Bearer own", "Bearer own"},
	} {
		h := http.Header{tc.name: {tc.sent}}
		if done := tc.c.Inject(h, "PH", "s"); h.Get(tc.name) != tc.want || done != (tc.sent != tc.want) {
			t.Errorf("%+v: got %q, %v", tc, h, done)
		}
	}
}

func TestSecret(t *testing.T) {
	home := t.TempDir()
	store := NewStore([]string{"HOME=" + home, "PATH=/usr/bin:/bin"})
	file := Credential{From: Source{File: "~/token"}}
	command := Credential{From: Source{Command: []string{"cat", filepath.Join(home, "token")}}, Refresh: time.Nanosecond}
	for text, want := range map[string]string{"abc\n": "abc", "\uFEFFabd\r\n\r\n": "abd", "\n": "", "a\nb": "", "\xff\xfea\x00": "", strings.Repeat("a", 1<<15): ""} {
		if err := os.WriteFile(filepath.Join(home, "token"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, c := range []Credential{file, command} {
			if got, err := store.Secret(c, nil); got != want || (err == nil) != (want != "") {
				t.Errorf("%.20q from %v: got %q, %v", text, c.From, got, err)
			}
		}
	}
}

// However a stream is cut, it comes out as the whole text would, with no secret.
func TestScrubInPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	secrets := []string{"abab/abab+cdc", "cdcdcd"}
	s := NewScrubber(secrets...)
	pieces := append([]string{"ab", "cd", "abab/", "\n", encodeBasic("me:" + secrets[0]), `abab\/abab+cdc`}, secrets...)
	for range 2000 {
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		var cuts []io.Reader
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 9))
			cuts, rest = append(cuts, strings.NewReader(rest[:n])), rest[n:]
		}
		out, err := io.ReadAll(s.Reader(io.MultiReader(cuts...)))
		if err != nil || string(out) != s.String(text) || len(out) != len(text) {
			t.Fatalf("%q gave %q, %v", text, out, err)
		}
		for _, secret := range pieces[4:] {
			if strings.Contains(string(out), secret) {
				t.Fatalf("%q leaks in %q", secret, out)
			}
		}
	}
}
