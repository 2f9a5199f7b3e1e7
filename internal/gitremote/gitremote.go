// Package gitremote lets a box fetch from and push to its workspace's remotes
// while the keys stay outside: it knows which requests are git's, asks the user's
// credential helper, and runs the user's ssh. It decides nothing about a push.
package gitremote

import (
	"encoding/base64"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/gitremote/pushwire"
	"github.com/policyd/policyd/internal/gitremote/sshlink"
	"github.com/policyd/policyd/internal/zone"
)

// Git's two services.
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// noLogin is the box's credential helper. Git asks it only once the daemon's login has failed.
const noLogin = `!f() { test "$1" = get || exit 0; echo quit=1; echo "policyd has no login that this remote accepts; ` +
	`a person can save one by running git fetch outside the box, with a credential helper in their own git config." >&2; }; f`

// Box is what one boxed command needs to know of its surroundings.
type Box struct {
	Remotes []zone.Remote
	// Hook is the path of policyd-hook, and Proxy the proxy's address in the box.
	Hook, Proxy, Token string
}

// Setup returns the variables that lead the box's git to the daemon, and the
// ports of the host's loopback on which there are HTTP remotes. No URL is rewritten.
func (b Box) Setup() (env []string, hostPorts []int) {
	if slices.ContainsFunc(b.Remotes, func(r zone.Remote) bool { return r.Scheme == "ssh" }) {
		env = []string{"GIT_SSH_COMMAND=" + quote(b.Hook) + " " + sshlink.Command, "GIT_SSH_VARIANT=ssh", sshlink.Variable + "=" + b.Proxy + " " + b.Token}
	}
	// An empty value drops the user's own helpers, with which git would try to store the proxy's token.
	settings := []string{quote("credential.http://" + b.Proxy + ".helper=")}
	for _, r := range b.Remotes {
		site := r.Scheme + "://" + net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
		if r.Scheme == "https" {
			settings = append(settings, quote("credential."+site+".helper="), quote("credential."+site+".helper="+noLogin))
		}
		if (r.Scheme == "http" || r.Scheme == "https") && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, r.Host) && !slices.Contains(hostPorts, r.Port) {
			// Git takes no proxy to loopback, so the relay carries it there, and the token needs a header.
			hostPorts = append(hostPorts, r.Port)
			settings = append(settings, quote("http."+site+".extraHeader=Proxy-Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("policyd:"+b.Token))))
		}
	}
	// Git keeps its -c options here. The caller's are dropped, since they often hold a token.
	return append(env, "GIT_CONFIG_PARAMETERS="+strings.Join(settings, " ")), hostPorts
}

// quote writes one word as git does for sh.
func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Effects are the changes that a push makes, through the request that carries it.
func Effects(push pushwire.Push, request action.Effect) []action.Effect {
	repository := strings.TrimSuffix(request.URLPath, "/"+receivePack)
	effects := make([]action.Effect, len(push.Updates))
	for i, u := range push.Updates {
		op := action.OpUpdate
		if u.Deletes() {
			op = action.OpDelete
		} else if u.Creates() {
			op = action.OpCreate
		}
		effects[i] = action.Effect{
			Type: action.Push, Op: op, Ref: u.Ref, Old: u.Old, New: u.New,
			Host: request.Host, Port: request.Port, URLPath: repository,
		}
	}
	return effects
}
