package registry

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// The real go, npm and pip are asked, about settings that name hosts nobody dials.
func TestRegistries(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	write(t, home+"/.npmrc", "registry=https://npm.test/repo/\r\n@corp:registry=https://corp.test/\r\n//npm.test/:_authToken=hunter2\r\n")
	write(t, home+"/.pip/pip.conf", "[global]\nindex-url = https://me:hunter2@py.test/simple\n")
	write(t, project+"/.npmrc", "registry=https://project.test/\n")
	write(t, project+"/package.json", "{}")
	t.Chdir(project)
	s := New([]string{
		"PATH=" + os.Getenv("PATH"), "GOPROXY=https://go.test:8443|second.test,direct", "GOSUMDB=name.test+key https://sum.test",
	}, home)
	expect := func(request, want string) {
		t.Helper()
		method, url, _ := strings.Cut(request, " ")
		if got, ok := s.Allows(action.URLEffect(method, url)); got != want || ok != (want != "") {
			t.Errorf("%s belongs to %q, want %q", request, got, want)
		}
	}
	for request, want := range map[string]string{
		"GET https://project.test/x":       "",
		"GET https://go.test:8443/m/@v/v1": "go",
		"GET https://go.test/m":            "",
		"HEAD https://second.test/m":       "go",
		"GET https://sum.test/latest":      "go",
		"GET https://npm.test/repo/a":      "npm",
		"GET https://corp.test/@corp/a":    "npm",
		"PUT https://npm.test/repo/a":      "",
		"CONNECT https://npm.test":         "",
		"GET https://py.test/simple/a/":    "pip",
		"POST https://py.test/legacy/":     "",

		"POST https://npm.test/repo/-/npm/v1/security/advisories/bulk":   "npm",
		"POST https://npm.test/repo/a/-/npm/v1/security/advisories/bulk": "",
	} {
		expect(request, want)
	}

	want := []string{"PIP_INDEX_URL=https://py.test/simple", "npm_config_@corp:registry=https://corp.test/", "npm_config_registry=https://npm.test/repo/"}
	if got := s.Env(); !slices.Equal(got, want) {
		t.Errorf("Env() = %q", got)
	}

	observe := func(url string, status int, header http.Header, body string) {
		t.Helper()
		reply := &http.Response{
			StatusCode: status, Header: header, ContentLength: -1,
			Body: io.NopCloser(strings.NewReader(body)), Request: httptest.NewRequest(http.MethodGet, url, nil),
		}
		s.Observe(action.URLEffect("GET", url), reply)
		if got, _ := io.ReadAll(reply.Body); string(got) != body {
			t.Errorf("the body of %s changed", url)
		}
	}
	versions := func(host string) string {
		return `{"versions":{"1":{"tarball":"https://publisher.test/","dist":{"tarball":"https://` + host + `/a.tgz"}}}}`
	}
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zip, versions("tarballs.test"))
	_ = zip.Close()
	observe("https://npm.test/repo/a", 200, http.Header{"Content-Encoding": {"gzip"}}, zipped.String())
	observe("https://npm.test/repo/a/1.0.0", 200, nil, versions("publisher.test"))
	observe("https://py.test/simple/a/", 200, nil, `<a href="https://wheels.test/a.whl#sha256=0">a</a>`)
	observe("https://py.test/simple/b/", 200, nil, `{"files":[{"url":"https://json.test/b.whl"}]}`)
	observe("https://py.test/project/a/", 200, nil, `<a href="https://publisher.test/a.whl">a</a>`)
	observe("https://second.test/m.zip", 302, http.Header{"Location": {"https://storage.test/go/m.zip?sig=1"}}, "")
	observe("https://stranger.test/", 302, http.Header{"Location": {"https://publisher.test/"}}, "")
	for request, want := range map[string]string{
		"GET https://tarballs.test/b.tgz":   "npm",
		"PUT https://tarballs.test/b.tgz":   "",
		"GET https://wheels.test/b.whl":     "pip",
		"GET https://json.test/b.whl":       "pip",
		"GET https://storage.test/go/m.zip": "go",
		"GET https://storage.test/other":    "",
		"GET https://publisher.test/":       "",
	} {
		expect(request, want)
	}
	for host, want := range map[string]bool{"npm.test": true, "py.test": true, "go.test": false, "tarballs.test": false, "storage.test": false, "project.test": false} {
		if _, got := s.Configured(host, 443); got != want {
			t.Errorf("Configured(%s) = %t", host, got)
		}
	}
}

func TestSettingsFiles(t *testing.T) {
	home := t.TempDir()
	environ := []string{"HOME=" + home}
	write(t, home+"/.cargo/config.toml", "\uFEFF[source.crates-io]\r\nreplace-with = 'm'\r\n# x = 'sparse+https://old.test/'\r\n[source.m]\r\nregistry = 'sparse+https://crates.test/'\r\n")
	write(t, home+"/.m2/settings.xml", "<settings><mirrors><mirror><mirrorOf>*</mirrorOf><url>https://m2.test</url></mirror></mirrors></settings>")
	write(t, home+"/.config/uv/uv.toml", "[[index]]\nurl = \"https://uv.test/simple\"\ndefault = true\n")
	for want, got := range map[string][]string{
		"https://crates.test/": readCargo("", environ), "https://m2.test": readMaven("", environ), "https://uv.test/simple": readUV("", environ),
	} {
		if strings.Join(got, "") != want {
			t.Errorf("got %q, want %s alone", got, want)
		}
	}
}
