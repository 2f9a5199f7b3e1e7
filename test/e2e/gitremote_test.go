package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/website"
)

const (
	gitPassword = "made-up-git-password"
	pushRules   = `rules:
  - {id: no-main, deny: {push: main}, reason: Open a pull request.}
  - {id: keep-branches, deny: {push: "delete *"}}
  - {id: keep-tags, deny: {push: "update,delete refs/tags/*"}}
`
)

// forge is a machine whose origin is ~/.forge/repo.git, which no box can see.
// ~/.forge/other.git is on the same server, and is no remote.
type forge struct {
	*rig.Machine
	t *testing.T
	// base is the URL of ~/.forge, config what policyd needs to trust it, and key the file with the secret.
	base, config, key string
	site              *website.Site
}

func newForge(t *testing.T) *forge {
	f := &forge{Machine: machine(t), t: t}
	f.Run("sh", "-ec", `git branch old; git tag v1; git clone -q --bare . ~/.forge/repo.git; git clone -q --bare . ~/.forge/other.git
		git commit -q --allow-empty -m Second`).OK()
	return f
}

func httpsForge(t *testing.T) *forge {
	f := newForge(t)
	backend := &cgi.Handler{Path: f.Program("git"), Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + f.Path("~/.forge"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev", "HOME=" + f.Path("~/.forge"),
	}}
	f.Write("~/.forge/.gitconfig", "[safe]\ndirectory = *\n")
	site, err := website.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Query().Has("echo"):
			fmt.Fprintf(w, "saw [%s] [%s]\n", r.Header.Get("Authorization"), password)
		case password != gitPassword:
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			w.WriteHeader(http.StatusUnauthorized)
		default: // package cgi takes no chunks
			body, _ := io.ReadAll(r.Body)
			r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
			backend.ServeHTTP(w, r)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(site.Close)
	f.site, f.base, f.config = site, site.URL, "network: {extra_ca: "+f.Write("~/ca.pem", site.CA)+"}\n"
	f.key = f.Write("~/.git-credentials", "https://dev:"+gitPassword+"@"+site.Host+"\n")
	f.Run("git", "config", "--global", "credential.helper", "store").OK()
	f.Run("git", "remote", "add", "origin", f.base+"/repo.git").OK()
	return f
}

// sshForge names its server by an alias of the user's git config.
func sshForge(t *testing.T) *forge {
	f := newForge(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	f.Mkdir("~/.ssh")
	f.Run("sh", "-ec", `for key in ~/.ssh/forge ~/.forge/host; do ssh-keygen -q -t ed25519 -N '' -f "$key"; done`).OK()
	f.key = f.Path("~/.ssh/forge")
	server := f.Write("~/.forge/sshd_config", fmt.Sprintf("HostKey %s\nAuthorizedKeysFile %s.pub\nStrictModes no\nAcceptEnv GIT_PROTOCOL\n", f.Path("~/.forge/host"), f.key))
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			socket, _ := conn.(*net.TCPConn).File() // without it the client fails
			sshd := f.Command("/usr/sbin/sshd", "-i", "-f", server)
			sshd.Stdin, sshd.Stdout = socket, socket
			go func() { _, _, _ = conn.Close(), sshd.Run(), socket.Close() }()
		}
	}()
	// Ssh finds its config by the account's home, which all machines share, and not by HOME.
	known := f.Write("~/.ssh/known_hosts", "forge "+f.Read("~/.forge/host.pub"))
	client := f.Write("~/.ssh/config", fmt.Sprintf("Host Forge\nHostName 127.0.0.1\nPort %d\nHostKeyAlias forge\nIdentityFile %s\nUserKnownHostsFile %s\n",
		l.Addr().(*net.TCPAddr).Port, f.key, known))
	f.Write("~/.local/bin/ssh", "#!/bin/sh\nexec /usr/bin/ssh -F "+client+" \"$@\"\n")
	f.base = rig.User + "@Forge:" + f.Path("~/.forge")
	f.Run("git", "config", "--global", "url."+f.base+"/.insteadOf", "work:").OK()
	f.Run("git", "remote", "add", "origin", "work:repo.git").OK()
	return f
}

func onEveryTransport(t *testing.T, test func(*testing.T, *forge)) {
	t.Parallel()
	t.Run("https", func(t *testing.T) { test(t, httpsForge(t)) })
	t.Run("ssh", func(t *testing.T) { test(t, sshForge(t)) })
}

// script runs shell in the box, where policy cannot read it.
func (f *forge) script(text string) rig.Result {
	f.t.Helper()
	return f.Policyd("run", "--", f.Write("act.sh", "#!/bin/sh -e\n"+text+"\n"))
}

// wantRefs compares a repository's refs, each with the subject of its commit.
func (f *forge) wantRefs(repository, want string) {
	f.t.Helper()
	out := f.Run("git", "--git-dir", f.Path("~/.forge/"+repository), "for-each-ref", "--format=%(refname:short)=%(subject)").OK()
	if got := strings.Join(strings.Fields(out.Stdout), " "); got != want {
		f.t.Errorf("%s has %s, want %s", repository, got, want)
	}
}

const untouched = "main=Start old=Start v1=Start"

func TestGitWithoutTheKey(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, f *forge) {
		f.Configure(f.config + pushRules)
		// The pack is past http.postBuffer, so it goes in chunks.
		const large = "head -c 3000000 /dev/urandom >large; git add large; git commit -qm Large\n"
		f.script("git fetch -q; git rev-parse origin/old; git remote -v\n"+large+"git push -q -u origin HEAD:topic; git push origin HEAD:topic").
			Want(0, f.base+"/repo.git", "Everything up-to-date")
		f.script("git push origin HEAD:extra main").Want(1, "[remote rejected]", "policyd blocked", "Open a pull request. (rule no-main)")
		f.script(large+"git push origin main").Want(1, "rule no-main")
		f.script("git push origin :old").Want(1, "rule keep-branches")
		f.script("git tag -f v1; git push -f origin v1").Want(1, "rule keep-tags")
		f.Run("git", "--git-dir", f.Path("~/.forge/repo.git"), "config", "receive.advertisePushOptions", "true").OK()
		f.script(`url=$(git remote get-url origin); cd "$(mktemp -d)"; git clone -q --depth 1 -b topic "$url" .; git commit -q --allow-empty -m Shallow
			git push -q -o ci.skip origin topic; git push -q origin topic:main || git push -f -o ci.skip origin topic:main`).Want(1, "rule no-main")
		f.wantRefs("repo.git", "main=Start old=Start topic=Shallow v1=Start")
		f.Log().Want(`"ref":"refs/heads/main"`, rig.Record{Verdict: "deny", Rule: "no-main"})
		f.Log().About(`:origin"`).Want(`"ref":"refs/heads/topic"`, rig.Record{Verdict: "allow"})

		f.script("git remote set-url --push origin "+f.base+"/other.git").Want(0, "remote.origin.pushurl")
		f.Run("git", "config", "remote.origin.pushurl").Want(1)
		f.script("git remote add other "+f.base+"/other.git; trap 'git remote remove other' EXIT; git push other HEAD:topic").Want(128, "policyd blocked")
		f.wantRefs("other.git", untouched)

		seen := f.script("set +e; cat " + f.key + "; env; printf 'url=%s\\n' $(git remote get-url origin) | git credential fill; echo looked")
		seen.Want(0, "looked")
		if all := seen.String() + seen.Stdout + f.Log().String(); strings.Contains(all, gitPassword) || strings.Contains(all, "PRIVATE KEY") {
			t.Errorf("the secret was seen:\n%s", all)
		}
	})
}

func TestGitDefaultsOnTheWire(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, f *forge) {
		f.Configure(f.config)
		f.script("git push origin :old").Want(1, "delete refs/heads/old", "rule git-force-push")
		f.script("git tag -f v1; git push -f origin v1").Want(1, "move refs/tags/v1")
		f.wantRefs("repo.git", untouched)
		f.script("git tag v2; git push origin main v2").OK()

		term := f.GuardedClaude().Interactive(rig.Bash("drop", "git push origin --delete old && touch pushed"))
		term.Await("Do you want to proceed?")
		term.Press("Enter")
		f.Await("the approved push", func() bool { return f.Exists("pushed") })

		f.Configure(f.config + "rules: [{allow: {command: git push --force}}]")
		f.Await("the allowed push", func() bool { return f.Policyd("run", "--", "git", "push", "--force", "origin", "v1").Exit == 0 })
		f.wantRefs("repo.git", "main=Second v1=Second v2=Second")
	})
}

func TestGitAskOnTheWireIsQueued(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, f *forge) {
		f.Configure(f.config + "rules: [{id: ask-main, ask: {push: main}}]")
		f.script("git push origin main").Want(1, "ask-main")
		f.wantRefs("repo.git", untouched)
		f.Policyd("approve", newestAsk(f.Machine)).OK()
		f.script("git push origin main").OK()
		f.script("git commit -q --allow-empty -m Third; git push origin main").Want(1, "ask-main")
		f.wantRefs("repo.git", "main=Second old=Start v1=Start")
	})
}

func TestGitOverHTTPSByHand(t *testing.T) {
	f := httpsForge(t)
	f.Configure(f.config + pushRules)
	const curl = "curl -sS "
	f.script(curl+f.base+"/repo.git/info/refs?echo").Want(0, "saw [Basic ****", "[****")
	f.script(curl+f.base+"/repo.git/settings?echo").Want(0, "policyd blocked")

	old := strings.TrimSpace(f.Run("git", "rev-parse", "old").OK().Stdout)
	post := func(repository, update, encoding string) rig.Result {
		var body bytes.Buffer
		packed := gzip.NewWriter(&body)
		fmt.Fprintf(packed, "%04x%s0000", len(update)+4, update)
		if err := packed.Close(); err != nil {
			t.Fatal(err)
		}
		f.Write("body", body.String())
		return f.script(curl + "--data-binary @body -H 'Content-Type: application/x-git-receive-pack-request' -H 'Content-Encoding: " +
			encoding + "' " + f.base + "/" + repository + "/git-receive-pack")
	}
	drop := old + " " + strings.Repeat("0", len(old)) + " "
	before := len(f.site.Requests())
	post("repo.git", drop+"refs/heads/old", "gzip").Want(0, "rule keep-branches")
	post("other.git", drop+"refs/heads/old", "gzip").Want(0, "policyd blocked")
	post("repo.git", drop+"refs/heads/old", "br").Want(0, "cannot be read")
	post("repo.git", drop+"old", "gzip").Want(0, "cannot be read")
	if sent := f.site.Requests()[before:]; len(sent) > 0 {
		t.Errorf("a refused push reached the server: %v", sent)
	}
	f.wantRefs("repo.git", untouched)
	f.Log().About("other.git").Want(`"ref":"refs/heads/old"`, rig.Record{Verdict: "deny"})

	f.Configure(f.config + `rules: [{allow: {push: "delete old"}}]`)
	f.Await("the allowed push", func() bool {
		return !strings.Contains(post("repo.git", drop+"refs/heads/old", "gzip").Stdout, "policyd")
	})
	f.wantRefs("repo.git", "main=Start v1=Start")

	if err := os.Remove(f.key); err != nil {
		t.Fatal(err)
	}
	f.script("git fetch").Want(128, "policyd has no login")

	// Nor is the user's helper asked, in the box, to store the proxy's token.
	f.Run("git", "config", "--global", "credential.helper", `!f() { test "$1" = get || touch helper-ran; }; f`).OK()
	f.script("printf 'url=%s\\n' \"$https_proxy\" | git credential approve").OK()
	f.WantNoFiles("helper-ran")
}

func TestGitOverSSHByHand(t *testing.T) {
	f := sshForge(t)
	f.Configure(pushRules)
	path := f.Path("~/.forge/repo.git")
	link := `eval "link() { $GIT_SSH_COMMAND \"\$@\"; }"; link `
	f.script("echo 0000 | { "+link+`dev@Forge "git-upload-pack '`+path+`'"; }`).Want(0, "refs/heads/old")
	for _, args := range []string{
		`dev@Forge "touch ` + f.Path("~/canary") + `"`,
		`dev@Forge "git-upload-archive '` + path + `'"`,
		`-v dev@Forge "git-upload-pack '` + path + `'"`,
	} {
		f.script(link+args).Want(255, "policyd blocked", "not a fetch from or a push to")
	}
	f.WantNoFiles("~/canary")

	f.Run("git", "--git-dir", path, "config", "receive.certNonceSeed", "seed").OK()
	const signed = `cd "$(mktemp -d)"; ssh-keygen -q -t ed25519 -N '' -f key; git -C "$OLDPWD" -c gpg.format=ssh -c user.signingKey="$PWD/key" push --signed origin `
	f.script(signed+"main").Want(1, "rule no-main")
	f.script(signed + "main:signed").OK()
	f.wantRefs("repo.git", "main=Start old=Start signed=Second v1=Start")
}
