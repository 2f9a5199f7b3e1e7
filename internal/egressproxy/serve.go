package egressproxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/credential"
	"github.com/policyd/policyd/internal/gitremote/sshlink"
)

// quiet takes net/http's own reports, which can quote a reply before it is scrubbed.
var quiet = log.New(io.Discard, "", 0)

// gate serves one listener. One HTTP server reads both the connections that the
// box opens and the tunnels inside them.
type gate struct {
	*Proxy
	session *session
	queue   *connQueue
	git     gitState
}

type tunnelKey struct{}

// Serve answers the connections of l, all of which belong to session. It returns,
// having closed them and l, when l is closed, the session ends or the proxy closes.
func (p *Proxy) Serve(l net.Listener, session string) {
	s := p.session(session)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	g := &gate{Proxy: p, session: s, queue: &connQueue{ctx, l, make(chan net.Conn)}}
	server := &http.Server{
		Handler:                      g,
		ReadHeaderTimeout:            handshakeTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quiet,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secure, ok := conn.(*tls.Conn); ok {
				conn = secure.NetConn()
			}
			via, _ := conn.(*tunnel)
			return context.WithValue(ctx, tunnelKey{}, via)
		},
	}
	go func() {
		defer cancel()
		g.accept(ctx, l)
	}()
	_ = server.Serve(g.queue) // ends with ctx, and closes l
}

func (g *gate) accept(ctx context.Context, l net.Listener) {
	slots := make(chan struct{}, maxConnections)
	for ctx.Err() == nil {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			g.opts.Log.Warn().Err(err).Msg("the proxy cannot accept a connection")
			time.Sleep(100 * time.Millisecond)
			continue
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		select {
		case slots <- struct{}{}:
			g.queue.push(&clientConn{conn, sync.OnceFunc(func() { stop(); <-slots })})
		case <-ctx.Done():
		}
	}
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	via, _ := r.Context().Value(tunnelKey{}).(*tunnel)
	if via == nil && r.Method == http.MethodConnect {
		g.connect(w, r)
	} else if via == nil && r.RequestURI == sshlink.Path {
		g.ssh(w, r)
	} else {
		g.forward(w, r, via)
	}
}

func commandToken(r *http.Request) string {
	pair, ok := credential.DecodeBasic(r.Header.Get("Proxy-Authorization"))
	if !ok {
		return ""
	}
	user, password, _ := strings.Cut(pair, ":")
	return cmp.Or(password, user)
}

// connQueue is a listener of connections that were accepted elsewhere.
type connQueue struct {
	ctx context.Context
	net.Listener
	conns chan net.Conn
}

func (q *connQueue) push(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.ctx.Done():
		_ = conn.Close()
	}
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.ctx.Done():
		return nil, net.ErrClosed
	}
}

// clientConn gives its place back when it closes.
type clientConn struct {
	net.Conn
	release func()
}

func (c *clientConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *clientConn) CloseWrite() error { return closeWrite(c.Conn) }

// bufferedConn is a connection of which some has been read ahead.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
