package gitremote

import (
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

func remote(t *testing.T, url string) []zone.Remote {
	r, ok := zone.ParseRemote(url)
	if !ok {
		t.Fatalf("%s is no remote", url)
	}
	return []zone.Remote{r}
}

func TestFindCall(t *testing.T) {
	for _, c := range []struct {
		url, args string
		want      bool
	}{
		{"git@h:a/b.git", "git@h|git-upload-pack 'a/b.git'", true},
		{"ssh://h:2222/~me/it's!", `-o|SendEnv=GIT_PROTOCOL|-4|-p|2222|h|git-receive-pack '~me/it'\''s'\!''`, true},
		{"git@h:a/b.git", "root@h|git-upload-pack 'a/b.git'", false},
		{"git@h:a/b.git", "-p|22|git@h|git-upload-pack 'a/b.git'", false},
		{"git@h:a/b.git", "-o|User=x|git@h|git-upload-pack 'a/b.git'", false},
		{"git@h:a/b.git", "git@h|git-upload-pack 'a/b.git'; true", false},
		{"git@h:a/b.git", "git@h|git-upload-pack 'a/c.git'", false},
		{"ssh://-v/a", "-v|git-upload-pack '/a'", false},
		{"ssh://$x@h/a", "$x@h|git-upload-pack '/a'", false},
		{"h:--help", "h|git-upload-pack '--help'", false},
		{"https://h/a", "h|git-upload-pack '/a'", false},
	} {
		if _, _, err := FindCall(remote(t, c.url), strings.Split(c.args, "|")); (err == nil) != c.want {
			t.Errorf("%s with %s: %v", c.url, c.args, err)
		}
	}
}

func TestEndpoint(t *testing.T) {
	for request, want := range map[string]bool{
		"GET https://h/a/b.git/info/refs": true, "POST https://h/a/b/git-receive-pack": true, "POST https://h/a/b.git/info/lfs/objects/batch": true,
		"GET http://h:443/a/b.git/info/refs": false, "GET https://h:444/a/b.git/info/refs": false, "GET https://h/a/bc.git/info/refs": false,
		"PUT https://h/a/b.git/info/refs": false, "POST https://h/a/b/settings": false, "GET https://h/a/b/c/info/refs": false,
	} {
		method, url, _ := strings.Cut(request, " ")
		scheme, _, _ := strings.Cut(url, ":")
		if _, got := Endpoint(remote(t, "https://h/a/b.git"), scheme, action.URLEffect(method, url)); got != want {
			t.Errorf("%s: %v", request, got)
		}
	}
}
