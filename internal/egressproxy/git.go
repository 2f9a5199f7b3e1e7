package egressproxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/gitremote"
	"github.com/policyd/policyd/internal/gitremote/pushwire"
	"github.com/policyd/policyd/internal/gitremote/sshlink"
	"github.com/policyd/policyd/internal/zone"
)

// gitState is what a gate keeps for its session's remotes.
type gitState struct {
	logins gitremote.Logins
	// routes may reach private addresses, so no other request shares their connections.
	routes session
}

// gitRequest is what git has to do with one request. For most it is zero.
type gitRequest struct {
	push     pushwire.Push
	remote   zone.Remote
	isRemote bool
	login    gitremote.Login
}

// remoteRanges are where a remote of the workspace may be, besides the internet.
var remoteRanges = func() (ranges []netip.Prefix) {
	var metadata []netip.Prefix
	for _, row := range special {
		switch row.kind {
		case "cloud metadata":
			metadata = row.ranges
		case "loopback", "private":
			for _, p := range row.ranges {
				ranges = append(ranges, without(p, metadata)...)
			}
		}
	}
	return ranges
}()

// without covers p less the holes, by halving it.
func without(p netip.Prefix, holes []netip.Prefix) []netip.Prefix {
	i := slices.IndexFunc(holes, p.Overlaps)
	if i < 0 {
		return []netip.Prefix{p}
	} else if holes[i].Bits() <= p.Bits() {
		return nil
	}
	bytes := p.Addr().AsSlice()
	bytes[p.Bits()/8] |= 0x80 >> (p.Bits() % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return append(without(netip.PrefixFrom(p.Addr(), p.Bits()+1), holes), without(netip.PrefixFrom(upper, p.Bits()+1), holes)...)
}

// agentVariables lead ssh and credential helpers to the user's agent and keyring.
var agentVariables = []string{"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS"}

// KeepAgents notes where a session's agent and keyring are. The daemon may be from an earlier login.
func (p *Proxy) KeepAgents(session string, launching []string) {
	for _, name := range agentVariables {
		p.session(session).keepVariable(name, launching)
	}
}

func (g *gate) environ() []string {
	g.session.mu.Lock()
	defer g.session.mu.Unlock()
	environ := slices.Clone(g.opts.Environ)
	for _, name := range agentVariables {
		if pair := g.session.launching[name]; pair != "" {
			environ = append(environ, pair)
		}
	}
	return environ
}

func (g *gate) remotes() []zone.Remote {
	if g.opts.Remotes == nil {
		return nil
	}
	return g.opts.Remotes(g.session.id)
}

// readGit adds to req the updates of a push and the login of a remote, and lets
// settings reach a remote on a private address.
func (g *gate) readGit(r *http.Request, scheme string, req *Request, settings *Settings) (git gitRequest, err error) {
	if gitremote.IsPush(r) {
		if git.push, err = gitremote.ReadPush(r); err != nil {
			return git, refusal(err.Error())
		}
		req.Pushes = gitremote.Effects(git.push, req.Effect)
	}
	if !strings.Contains(r.URL.Path, "/info/") && !strings.Contains(r.URL.Path, "/git-") {
		return git, nil
	}
	if git.remote, git.isRemote = gitremote.Endpoint(g.remotes(), scheme, req.Effect); !git.isRemote {
		return git, nil
	}
	settings.AllowPrivate = slices.Concat(settings.AllowPrivate, remoteRanges)
	// An LFS server may tell the client to repeat the header, which it then got scrubbed.
	own := strings.TrimRight(strings.TrimPrefix(r.Header.Get("Authorization"), "Basic "), "*=")
	if own == "" && len(req.Credentials) == 0 {
		if git.login = g.git.logins.For(g.environ(), git.remote); git.login.Header != "" {
			req.Credentials = []string{"git:" + git.remote.Name}
		}
	}
	return git, nil
}

// routes returns the holder of the connections that a request may use.
func (g *gate) routes(git gitRequest) *session {
	if git.isRemote {
		return &g.git.routes
	}
	return g.session
}

// signIn adds the login to h, and returns the secrets to scrub.
func (git gitRequest) signIn(h http.Header) []string {
	if git.login.Header != "" {
		h.Set("Authorization", git.login.Header)
	}
	return git.login.Secrets
}

// ssh serves the box's stand-in for ssh.
func (g *gate) ssh(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack() // the link sends nothing more until it is accepted
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, sshlink.Accepted)
	out := &sshlink.Sender{To: conn}
	req := Request{Session: g.session.id, Token: commandToken(r)}
	status, err := g.runSSH(r.Header.Get(sshlink.Header), &req, conn, out)
	if err != nil {
		_, line := g.stopped(g.queue.ctx, req, err)
		_, _ = fmt.Fprintln(out.Stream(sshlink.Stderr), line)
		status = sshlink.ExitFailed
	}
	out.Exit(status)
	// Closing with input unread would reset the connection, and lose the last of the output.
	_ = conn.SetReadDeadline(time.Now().Add(idleTimeout))
	_, _ = io.Copy(io.Discard, conn)
}

func (g *gate) runSSH(header string, req *Request, in io.Reader, out *sshlink.Sender) (int, error) {
	args, err := sshlink.Args(header)
	if err != nil {
		args = nil // and so matches no remote
	}
	call, effect, err := gitremote.FindCall(g.remotes(), args)
	if req.Effect = effect; err != nil {
		return 0, refusal(err.Error())
	}
	req.Credentials = []string{call.Credential()}
	settings := g.opts.Settings()
	settings.AllowPrivate = slices.Concat(settings.AllowPrivate, remoteRanges)
	if err := g.admit(g.queue.ctx, *req, settings); err != nil {
		return 0, err
	}
	ctx, done := g.track(g.queue.ctx, *req)
	defer done()
	return call.Run(ctx, g.environ(), in, out, func(push pushwire.Push, unreadable error) string {
		return g.judgePush(ctx, *req, settings, push, unreadable)
	})
}

// judgePush returns why a push over SSH may not go ahead, or "".
func (g *gate) judgePush(ctx context.Context, req Request, settings Settings, push pushwire.Push, err error) string {
	if req.Pushes = gitremote.Effects(push, req.Effect); err != nil {
		err = refusal(err.Error())
	} else if err = g.admit(ctx, req, settings); err == nil {
		return ""
	}
	_, line := g.stopped(ctx, req, err)
	return line
}
