package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/website"
)

// namedSite serves under a made-up name, and returns its URL.
func namedSite(t *testing.T, name string, handler http.HandlerFunc) (*website.Site, string) {
	site, err := website.Serve(handler, name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(site.Close)
	return site, strings.Replace(site.URL, "localhost", name, 1)
}

// packageRegistry is on a private address, behind an authority of its own.
type packageRegistry struct {
	*website.Site
	url, caFile string
	files       map[string]string
}

func newPackageRegistry(t *testing.T, m *rig.Machine) packageRegistry {
	files := map[string]string{}
	site, url := namedSite(t, "registry.test", func(w http.ResponseWriter, r *http.Request) {
		text, ok := files[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, text)
	})
	return packageRegistry{site, url, m.Write("~/.certs/registry.pem", site.CA), files}
}

// zipped and tarred take names and contents in turn. Writing to memory cannot fail.
func zipped(files ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		f, _ := w.Create(files[i])
		_, _ = io.WriteString(f, files[i+1])
	}
	_ = w.Close()
	return out.String()
}

func tarred(files ...string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	w := tar.NewWriter(z)
	for i := 0; i < len(files); i += 2 {
		_ = w.WriteHeader(&tar.Header{Name: files[i], Mode: 0o644, Size: int64(len(files[i+1]))})
		_, _ = io.WriteString(w, files[i+1])
	}
	_, _ = w.Close(), z.Close()
	return out.String()
}

func inBox(m *rig.Machine, script string) rig.Result {
	return m.Policyd("run", "--", "sh", "-ec", script)
}

// unseen runs a script that policy cannot read, so that only the box and the proxy hold it.
func unseen(m *rig.Machine, script string) rig.Result {
	m.Write("task.sh", "#!/bin/sh -e\n"+script+"\n")
	return m.Policyd("run", "--", "./task.sh")
}

var packageManagers = map[string]func(*testing.T, *rig.Machine, packageRegistry){
	"go": func(t *testing.T, m *rig.Machine, r packageRegistry) {
		const mod = "module example.test/dep\n"
		r.files["/example.test/dep/@v/v1.0.0.info"] = `{"Version":"v1.0.0"}`
		r.files["/example.test/dep/@v/v1.0.0.mod"] = mod
		r.files["/example.test/dep/@v/v1.0.0.zip"] = zipped("example.test/dep@v1.0.0/go.mod", mod, "example.test/dep@v1.0.0/dep.go", "package dep\nconst N = 1\n")
		m.Env["PATH"] = rig.Toolchain("go") + ":" + m.Env["PATH"]
		m.Env["SSL_CERT_FILE"] = r.caFile
		m.Write("~/.config/go/env", "GOPROXY="+r.url+"\nGOSUMDB=off\n")
		m.Write("go.mod", "module app\ngo 1.21\nrequire example.test/dep v1.0.0\n")
		m.Write("app.go", "package app\nimport \"example.test/dep\"\nconst N = dep.N\n")
		inBox(m, "go mod download example.test/dep && go build -o app.a .").OK()
		m.WantFiles("app.a")
	},
	"npm": func(t *testing.T, m *rig.Machine, r packageRegistry) {
		const app = `"name":"app","version":"1.0.0","dependencies":{"dep":"1.0.0"}`
		r.files["/dep/-/dep-1.0.0.tgz"] = tarred("package/package.json", `{"name":"dep","version":"1.0.0"}`, "package/index.js", "")
		m.Write("~/.npmrc", "registry="+r.url+"/\ncafile="+r.caFile+"\n")
		m.Write("package.json", "{"+app+"}")
		m.Write("package-lock.json", `{"lockfileVersion":3,"packages":{"":{`+app+`},"node_modules/dep":{"version":"1.0.0","resolved":"`+r.url+`/dep/-/dep-1.0.0.tgz"}}}`)
		inBox(m, "npm ci").OK()
		m.WantFiles("node_modules/dep/index.js")

		other, url := namedSite(t, "other.test", http.NotFound)
		m.Write(".npmrc", "@corp:registry="+url+"/\n"+strings.TrimPrefix(r.url, "https:")+"/:_authToken=made-up\n")
		unseen(m, "npm view @corp/dep || npm publish").Want(1, "403")
		m.Log().About(`"proxy"`).About(`"PUT"`).Want("registry.test", rig.Record{Verdict: "ask"})
		m.Log().About(`"proxy"`).Want("other.test", rig.Record{Verdict: "ask"})
		if got := other.Requests(); len(got) > 0 {
			t.Errorf("a project opened a host: %v", got)
		}
	},
	"pip": func(t *testing.T, m *rig.Machine, r packageRegistry) {
		r.files["/simple/dep/"] = `<!DOCTYPE html><html><a href="/dep-1.0-py3-none-any.whl">dep</a></html>`
		r.files["/dep-1.0-py3-none-any.whl"] = zipped("dep.py", "print('imported')", "dep-1.0.dist-info/RECORD", "",
			"dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
			"dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
		m.Write("~/.config/pip/pip.conf", "[global]\nindex-url = "+r.url+"/simple\ncert = "+r.caFile+"\n")
		m.Write("app.py", "import dep\n")
		inBox(m, "python3 -m venv .venv && .venv/bin/pip install dep && .venv/bin/python app.py").Want(0, "imported")
	},
	"cargo": func(t *testing.T, m *rig.Machine, r packageRegistry) {
		crate := tarred("dep-1.0.0/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n", "dep-1.0.0/src/lib.rs", "pub const N: u8 = 1;")
		r.files["/config.json"] = `{"dl":"` + r.url + `/files"}`
		r.files["/3/d/dep"] = fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate)))
		r.files["/files/dep/1.0.0/download"] = crate
		m.Env["PATH"] = rig.Toolchain("cargo") + ":" + m.Env["PATH"]
		m.Write("~/.cargo/config.toml", fmt.Sprintf("[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+%s/'\n[http]\ncainfo = %q\n", r.url, r.caFile))
		m.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ndep = '1'\n")
		m.Write("src/lib.rs", "pub use dep::N;")
		inBox(m, "cargo build").OK()
		m.WantFiles("target/debug/libapp.rlib")
	},
}

// No machine here has a config.yaml.
func TestPackageManagersInTheBox(t *testing.T) {
	t.Parallel()
	for name, test := range packageManagers {
		for _, layout := range []string{"ordinary", "root"} {
			t.Run(name+"/"+layout, func(t *testing.T) {
				m := machine(t, layouts[layout]...)
				r := newPackageRegistry(t, m)
				test(t, m, r)
				m.Log().About(`"proxy"`).Want("registry.test", rig.Record{Verdict: "allow"})
				for _, got := range r.Requests() {
					if got.Method != http.MethodGet && !strings.HasPrefix(got.Path, "/-/npm/v1/security/") {
						t.Errorf("the registry was sent %s %s", got.Method, got.Path)
					}
				}
			})
		}
	}
}

func TestHTTPSClientsInTheBox(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"space in home", "root"} {
		t.Run(layout, func(t *testing.T) {
			m := machine(t, layouts[layout]...)
			site, url := namedSite(t, "site.test", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "served", r.URL.Path) })
			m.Write("~/ca.pem", site.CA)
			m.Configure("rules: [{allow: {net: GET site.test}}]\nnetwork: {allow_private: [127.0.0.1], extra_ca: ~/ca.pem}\n")
			m.Write("get.js", `const local = require("http").createServer((_, reply) => reply.end("local")).listen(0, "127.0.0.1", async () => {
	for (const url of ["http://127.0.0.1:" + local.address().port, process.argv[2]]) console.log(await (await fetch(url)).text(), process.title);
	process.exit();
})`)
			m.Write("Get.java", `class Get { public static void main(String[] args) throws Exception {
	java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out);
	System.out.println(System.getProperty("mine"));
}}`)
			m.Env["JAVA_TOOL_OPTIONS"], m.Env["NODE_OPTIONS"] = "-Dmine=kept -XX:TieredStopAtLevel=1", "--title=kept"
			m.Env["OPENSSL_CONF"] = os.DevNull // conda's Node would look where it was installed
			for name, client := range map[string]struct{ command, also string }{
				"curl":        {"curl -sS", ""},
				"wget":        {"wget -O-", ""},
				"node":        {rig.Toolchain("node") + "/node get.js", "local kept"},
				"system-node": {"node get.js", "local kept"},
				"java":        {"java Get.java", "\nkept"},
			} {
				inBox(m, client.command+" "+url+"/"+name).Want(0, "served /"+name, client.also)
			}
		})
	}
}
