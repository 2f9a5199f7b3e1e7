package seatbelt

import (
	"bufio"
	"bytes"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// Bounds on a connection that has not yet shown the token.
const (
	maxHeader = 64 << 10
	patience  = 10 * time.Second
)

const challenge = "HTTP/1.1 407 policyd's proxy needs the user name in HTTP_PROXY\r\n" +
	"Proxy-Authenticate: Basic realm=\"policyd\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

// Gate passes connections on to a session's proxy until l is closed. The first
// request of each must have the session's token as its proxy user name.
func Gate(l net.Listener, token string, proxy func() (net.Conn, error)) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go admit(conn, token, proxy)
	}
}

func admit(client net.Conn, token string, proxy func() (net.Conn, error)) {
	defer client.Close()
	var seen bytes.Buffer
	_ = client.SetDeadline(time.Now().Add(patience))
	req, err := http.ReadRequest(bufio.NewReader(io.TeeReader(io.LimitReader(client, maxHeader), &seen)))
	if err != nil {
		return
	}
	req.Header.Set("Authorization", req.Header.Get("Proxy-Authorization"))
	if user, _, _ := req.BasicAuth(); user == "" || subtle.ConstantTimeCompare([]byte(user), []byte(token)) != 1 {
		_, _ = io.WriteString(client, challenge)
		return
	}
	_ = client.SetDeadline(time.Time{})
	server, err := proxy()
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, io.MultiReader(&seen, client))
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(client, server)
}
