package egressproxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"time"
)

const (
	established  = "HTTP/1.1 200 Connection established\r\n\r\n"
	tlsHandshake = 0x16 // the first byte of a ClientHello
)

var startsRequest = regexp.MustCompile(`^[A-Za-z]{3}[A-Za-z ]`)

// tunnel is a connection after CONNECT, whose requests the proxy reads.
type tunnel struct {
	*bufferedConn
	to    target
	token string
}

// connect answers CONNECT. Unless a rule passes the target uninspected, nothing is
// judged, resolved or dialled until a request arrives inside.
func (g *gate) connect(w http.ResponseWriter, r *http.Request) {
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// net/http's own reader would cancel the request when the client half-closes.
	early, _ := rw.Peek(rw.Reader.Buffered())
	client := &bufferedConn{conn, bufio.NewReader(io.MultiReader(bytes.NewReader(early), conn))}

	ctx, token := g.queue.ctx, commandToken(r)
	to, err := parseTarget(r.RequestURI, 0)
	req := g.request(token, http.MethodConnect, to, "")
	if err != nil {
		g.turnAway(ctx, client, req, err)
		return
	}
	for _, host := range aliases(to.host) {
		if g.opts.Judge.Tunnel(g.session.id, host, to.port) {
			g.splice(ctx, client, g.request(token, http.MethodConnect, target{host, to.port}, ""))
			return
		}
	}
	inner, err := g.inspect(ctx, &tunnel{client, to, token})
	if err != nil {
		g.turnAway(ctx, client, req, err)
		return
	}
	g.queue.push(inner)
}

// turnAway puts the reason in the status line too, as that is all some clients print.
func (g *gate) turnAway(ctx context.Context, client net.Conn, req Request, err error) {
	status, line := g.stopped(ctx, req, err)
	g.opts.Log.Debug().Str("session", req.Session).Msg(line)
	_, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		status, line, len(line)+1, line)
	_ = client.Close()
}

// inspect accepts the tunnel and returns the plain HTTP inside it.
func (g *gate) inspect(ctx context.Context, t *tunnel) (_ net.Conn, err error) {
	ca, err := g.trust.authority()
	if err != nil {
		return nil, err
	}
	leaf, err := ca.leaf(t.to.host)
	if err != nil {
		return nil, err
	}
	_ = t.SetDeadline(time.Now().Add(handshakeTimeout))
	_, _ = io.WriteString(t, established) // a failure shows in the read
	defer func() {
		if err != nil {
			_ = t.Close() // the client no longer expects an answer to CONNECT
		}
		_ = t.SetDeadline(time.Time{})
	}()
	start, err := t.reader.Peek(4)
	switch {
	case err != nil:
		return nil, err
	case startsRequest.Match(start):
		return t, nil
	case start[0] != tlsHandshake:
		return nil, refusal("it is neither HTTP nor TLS, and no rule passes this port uninspected")
	}
	var mismatch error
	secure := tls.Server(t, &tls.Config{
		MinVersion:             tls.VersionTLS12,
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			mismatch = t.to.checkServerName(hello.ServerName)
			return leaf, nil
		},
	})
	// A client that goes on despite a mismatch is refused in words, on each request.
	if err := secure.HandshakeContext(ctx); err != nil {
		if mismatch != nil {
			return nil, mismatch
		}
		return nil, err
	}
	return secure, nil
}

// splice passes bytes both ways without reading them.
func (g *gate) splice(ctx context.Context, client net.Conn, req Request) {
	upstream, err := g.open(ctx, req)
	if err != nil {
		g.turnAway(ctx, client, req, err)
		return
	}
	ctx, done := g.track(ctx, req)
	defer done()
	context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = upstream.Close()
	})
	_, _ = io.WriteString(client, established) // a failure shows in the copy
	finished := make(chan struct{}, 2)
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			done()
		}
		finished <- struct{}{}
	}
	go pass(upstream, client)
	pass(client, upstream)
	<-finished
	<-finished
}

func (g *gate) open(ctx context.Context, req Request) (net.Conn, error) {
	settings := g.opts.Settings()
	if err := g.admit(ctx, req, settings); err != nil {
		return nil, err
	}
	route, err := g.route(g.session, settings)
	if err != nil {
		return nil, err
	}
	return route.open(ctx, target{req.Effect.Host, req.Effect.Port})
}
