package wire

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// encoding/json's first use of a type costs a short-lived process about 0.1 ms,
// and a whole hook call may take only 1.5 ms more than an empty program. So the
// client writes its request, and reads a plain response, without it.

// line is the request as a line of JSON.
func (r Request) line() []byte {
	b := make([]byte, 0, 4096+len(r.Payload)*4/3)
	b = appendString(append(b, `{"op":`...), r.Op)
	b = appendString(append(b, `,"harness":`...), r.Harness)
	b = appendString(append(b, `,"session":`...), r.Session)
	b = appendString(append(b, `,"cwd":`...), r.Cwd)
	b = appendList(append(b, `,"argv":`...), r.Argv)
	b = appendList(append(b, `,"env":`...), r.Env)
	b = strconv.AppendBool(append(b, `,"outside":`...), r.Outside)
	b = strconv.AppendInt(append(b, `,"parent":`...), int64(r.Parent), 10)
	b = base64.StdEncoding.AppendEncode(append(b, `,"payload":"`...), r.Payload)
	return append(b, "\"}\n"...)
}

func appendList(b []byte, items []string) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendString(b, item)
	}
	return append(b, ']')
}

func appendString(b []byte, s string) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		} else {
			b = append(b, c)
		}
	}
	return append(b, '"')
}

// plainResponse reads a response that has at most a Stdout, as most hooks' do.
// Every escape that encoding/json writes is also one of Go's.
func plainResponse(line string) (Response, bool) {
	rest, ok := strings.CutPrefix(line, `{"stdout":`)
	if !ok || !strings.HasSuffix(rest, "}") {
		return Response{}, line == "{}"
	}
	stdout, err := strconv.Unquote(strings.TrimSuffix(rest, "}"))
	return Response{Stdout: stdout}, err == nil
}
