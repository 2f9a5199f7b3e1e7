package credential

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
)

// A secret in an ordinary header, such as Origin or User-Agent, may be stored or
// come back in a form that no scrubber knows, so only these headers receive one.
var carriesSecrets = regexp.MustCompile(`(?i)auth|key|token|secret`)

func (c Credential) header() string {
	return http.CanonicalHeaderKey(cmp.Or(c.Header, "Authorization"))
}

func (c Credential) scheme() string {
	switch {
	case c.Scheme != "":
		return strings.ToLower(c.Scheme)
	case c.header() == "Authorization":
		return Bearer
	}
	return Raw
}

// Inject puts secret where h holds placeholder, and reports whether it did. A
// credential that has no variable for a placeholder fills in its header instead.
func (c Credential) Inject(h http.Header, placeholder, secret string) bool {
	own, done := c.header(), false
	if c.Env == "" && h.Get(own) == "" || h.Get(own) == placeholder {
		h.Set(own, c.format(secret))
		done = true
	}
	for name, values := range h {
		// Proxy-Authorization ends at the proxy.
		if name != own && !carriesSecrets.MatchString(name) || name == "Proxy-Authorization" {
			continue
		}
		for i, value := range values {
			if pair, ok := DecodeBasic(value); ok && strings.Contains(pair, placeholder) {
				values[i], done = encodeBasic(strings.ReplaceAll(pair, placeholder, secret)), true
			} else if strings.Contains(value, placeholder) {
				values[i], done = strings.ReplaceAll(value, placeholder, secret), true
			}
		}
	}
	return done
}

func (c Credential) format(secret string) string {
	switch scheme := c.scheme(); {
	case scheme == Bearer:
		return "Bearer " + secret
	case scheme == Basic && c.User != "":
		return encodeBasic(c.User + ":" + secret)
	case scheme == Basic:
		return encodeBasic(secret)
	}
	return secret
}

// DecodeBasic returns the "user:password" of a Basic header value.
func DecodeBasic(value string) (pair string, ok bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	return string(decoded), err == nil && strings.EqualFold(scheme, Basic)
}

func encodeBasic(pair string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}
