package gitremote

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/policyd/policyd/internal/egressproxy/hosttool"
	"github.com/policyd/policyd/internal/zone"
)

const (
	helperTimeout = 15 * time.Second
	loginLife     = time.Minute
)

// unattended keeps git, ssh and credential managers from asking anybody anything.
var unattended = []string{
	"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
	// No repository's config is read, whichever the daemon was started in.
	"GIT_DIR=/dev/null",
}

// Login is what a credential helper gave. The zero Login is none.
type Login struct {
	// Header is the value of Authorization.
	Header string
	// Secrets must not reach the box.
	Secrets []string
}

// Logins asks the user's credential helper, and keeps its answers for a minute.
type Logins struct {
	mu   sync.Mutex
	kept map[zone.Remote]keptLogin
}

type keptLogin struct {
	Login
	until time.Time
}

// For returns the login for an HTTPS remote. A public repository needs none, so
// a helper that fails or has nothing is no error.
func (l *Logins) For(environ hosttool.Environ, r zone.Remote) Login {
	l.mu.Lock()
	defer l.mu.Unlock()
	if kept := l.kept[r]; time.Now().Before(kept.until) {
		return kept.Login
	}
	if l.kept == nil {
		l.kept = map[zone.Remote]keptLogin{}
	}
	l.kept[r] = keptLogin{fill(environ, r), time.Now().Add(loginLife)}
	return l.kept[r].Login
}

// Forget drops an answer that the server turned down. The helper's store is left alone.
func (l *Logins) Forget(r zone.Remote) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.kept, r)
}

func fill(environ hosttool.Environ, r zone.Remote) Login {
	// A line break in the URL would add a line to the question, such as another host.
	if r.Scheme != "https" || strings.ContainsFunc(r.Authority+r.Path, unicode.IsControl) {
		return Login{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), helperTimeout)
	defer cancel()
	cmd, err := environ.Command(ctx, "git", "credential", "fill")
	if err != nil {
		return Login{}
	}
	cmd.Env = append(cmd.Env, unattended...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("protocol=https\nhost=%s\npath=%s\n\n", r.Authority, strings.Trim(r.Path, "/")))
	out, _ := cmd.Output() // a failure prints no password
	answer := hosttool.Environ(strings.Split(string(out), "\n"))
	user, password := answer.Get("username"), answer.Get("password")
	if user+password == "" {
		return Login{}
	}
	pair := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	if password == "" || password == "x-oauth-basic" { // the user name is the token
		password = user
	}
	return Login{Header: "Basic " + pair, Secrets: []string{pair, password}}
}
