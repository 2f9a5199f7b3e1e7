package credential

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An encoded form that is shorter than this would match by chance.
const minEncodedLen = 8

// Scrubber overwrites secrets with asterisks. Lengths do not change, so
// Content-Length and the framing of a stream stay true.
type Scrubber struct{ forms [][]byte }

// NewScrubber returns a scrubber of secrets as they are, and as JSON, URL, HTML
// and base64 encoders write them.
func NewScrubber(secrets ...string) *Scrubber {
	var forms []string
	for _, secret := range secrets {
		if secret != "" {
			forms = append(append(forms, secret), encodings(secret)...)
		}
	}
	slices.Sort(forms)
	s := new(Scrubber)
	for _, form := range slices.Compact(forms) {
		s.forms = append(s.forms, []byte(form))
	}
	return s
}

func encodings(secret string) []string {
	quoted, _ := json.Marshal(secret) // a string always marshals
	plain := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret)
	forms := []string{
		string(quoted[1 : len(quoted)-1]), plain, strings.ReplaceAll(plain, "/", `\/`),
		url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
	}
	// Inside longer text, as in Basic, a secret starts at one of three offsets in a
	// base64 group. These are the characters that depend on the secret alone.
	for offset := range 3 {
		padded := append(make([]byte, offset), secret...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString(padded)[(offset*8+5)/6:len(padded)*8/6])
		}
	}
	return slices.DeleteFunc(forms, func(form string) bool { return len(form) < minEncodedLen })
}

// mask overwrites in dst what matches in src. They are apart so that masking one
// secret cannot hide another that overlaps it.
func (s *Scrubber) mask(dst, src []byte) {
	for _, form := range s.forms {
		for at := 0; ; at++ {
			i := bytes.Index(src[at:], form)
			if i < 0 {
				break
			}
			at += i
			for j := range form {
				dst[at+j] = '*'
			}
		}
	}
}

// undecided is the length of the longest end of data that could begin a secret.
func (s *Scrubber) undecided(data []byte) int {
	longest := 0
	for _, form := range s.forms {
		for n := min(len(form)-1, len(data)); n > longest; n-- {
			if bytes.HasPrefix(form, data[len(data)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// String returns text, scrubbed.
func (s *Scrubber) String(text string) string {
	out := []byte(text)
	s.mask(out, []byte(text))
	return string(out)
}

// Header scrubs h's values, and drops a header that has a secret in its name.
func (s *Scrubber) Header(h http.Header) {
	for name, values := range h {
		for i, value := range values {
			values[i] = s.String(value)
		}
		lower := bytes.ToLower([]byte(name))
		if slices.ContainsFunc(s.forms, func(form []byte) bool { return bytes.Contains(lower, bytes.ToLower(form)) }) {
			delete(h, name)
		}
	}
}

// Reader scrubs a stream. It holds back only bytes that could begin a secret. No
// secret holds a newline, so a finished line or server-sent event never waits.
func (s *Scrubber) Reader(r io.Reader) io.Reader { return &scrubReader{scrubber: s, from: r} }

type scrubReader struct {
	scrubber *Scrubber
	from     io.Reader
	// raw and masked are the same bytes, not yet given out; the first ready are settled.
	raw, masked []byte
	ready       int
	err         error
}

func (r *scrubReader) Read(p []byte) (int, error) {
	for r.ready == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		r.raw, r.masked = append(r.raw, p[:n]...), append(r.masked, p[:n]...)
		r.scrubber.mask(r.masked, r.raw)
		if r.ready = len(r.raw); !errors.Is(r.err, io.EOF) {
			r.ready -= r.scrubber.undecided(r.raw)
		}
	}
	n := copy(p, r.masked[:r.ready])
	r.raw, r.masked = slices.Delete(r.raw, 0, n), slices.Delete(r.masked, 0, n)
	if r.ready -= n; r.ready > 0 {
		return n, nil
	}
	return n, r.err
}
