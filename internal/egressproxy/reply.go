package egressproxy

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/policyd/policyd/internal/credential"
)

// askForPlainReply rules out what would carry a secret past the scrubber:
// compression, and a body fetched in slices.
func askForPlainReply(h http.Header) {
	h.Set("Accept-Encoding", "identity")
	for _, name := range []string{"Range", "If-Range", "Request-Range", "Sec-Websocket-Extensions", "Grpc-Accept-Encoding"} {
		h.Del(name)
	}
}

type replyBody struct {
	io.Reader
	io.Closer
}

// scrubReply arranges for reply to be scrubbed, or fails if it cannot be.
func scrubReply(reply *http.Response, scrubber *credential.Scrubber) error {
	encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ","))
	reply.Header.Del("Accept-Ranges")
	var body io.Reader = reply.Body
	switch socket, upgraded := reply.Body.(io.ReadWriteCloser); {
	case upgraded && reply.Header.Get("Sec-Websocket-Extensions") != "":
		return errors.New("the server chose a WebSocket extension, which cannot be checked for credentials")
	case upgraded:
		reply.Status = "" // the server's own words would be passed on
		reply.Body = &scrubbedSocket{ReadWriteCloser: socket, frames: bufio.NewReader(socket), scrubber: scrubber}
		scrubber.Header(reply.Header)
		return nil
	case reply.StatusCode == http.StatusPartialContent:
		return errors.New("the server sent part of a body, which cannot be checked for credentials")
	case encoding == "", encoding == "identity", reply.ContentLength == 0,
		reply.Request.Method == http.MethodHead, reply.StatusCode == http.StatusNotModified:
	case encoding == "gzip":
		plain, err := gzip.NewReader(body)
		if err != nil {
			return fmt.Errorf("the reply is not the gzip that it claims to be: %w", err)
		}
		body, reply.ContentLength = plain, -1
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
	default:
		return fmt.Errorf("the reply is encoded as %q, which cannot be checked for credentials", reply.Header.Values("Content-Encoding"))
	}
	scrubber.Header(reply.Header)
	scrubber.Header(reply.Trailer)
	reply.Body = replyBody{scrubber.Reader(body), reply.Body}
	return nil
}

// scrubbedWriter scrubs interim (1xx) replies, which scrubReply never sees.
type scrubbedWriter struct {
	http.ResponseWriter
	scrubber *credential.Scrubber
}

func (w scrubbedWriter) WriteHeader(status int) {
	if status < http.StatusOK {
		w.scrubber.Header(w.Header())
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w scrubbedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// scrubbedSocket scrubs a WebSocket a frame at a time, so that a message which
// ends as a secret begins is not held back for the next.
type scrubbedSocket struct {
	io.ReadWriteCloser
	frames   *bufio.Reader
	scrubber *credential.Scrubber
	frame    io.Reader
}

func (s *scrubbedSocket) Read(p []byte) (int, error) {
	for {
		if s.frame == nil {
			header, length, err := readFrameHeader(s.frames)
			if err != nil {
				return 0, err
			}
			s.frame = io.MultiReader(strings.NewReader(header), s.scrubber.Reader(io.LimitReader(s.frames, length)))
		}
		n, err := s.frame.Read(p)
		if err == io.EOF {
			s.frame, err = nil, nil
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
}

// CloseWrite lets the server finish after the client has.
func (s *scrubbedSocket) CloseWrite() error { return closeWrite(s.ReadWriteCloser) }

// readFrameHeader reads the start of a server's frame (RFC 6455, section 5.2).
func readFrameHeader(r io.Reader) (header string, length int64, err error) {
	var buf [10]byte
	if _, err := io.ReadFull(r, buf[:2]); err != nil {
		return "", 0, err
	}
	size, n := uint64(buf[1]), 2
	switch size {
	case 126:
		_, err = io.ReadFull(r, buf[2:4])
		size, n = uint64(binary.BigEndian.Uint16(buf[2:])), 4
	case 127:
		_, err = io.ReadFull(r, buf[2:])
		size, n = binary.BigEndian.Uint64(buf[2:]), 10
	}
	if buf[0]&0x70 != 0 || buf[1]&0x80 != 0 || size > math.MaxInt64 {
		return "", 0, errors.New("the server sent a masked or compressed WebSocket frame")
	}
	return string(buf[:n]), int64(size), err
}
