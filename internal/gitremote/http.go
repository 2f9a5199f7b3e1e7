package gitremote

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/gitremote/pushwire"
	"github.com/policyd/policyd/internal/zone"
)

// Endpoint returns the remote whose git or LFS endpoint a request is for. Its
// other pages, such as a forge's settings, are none.
func Endpoint(remotes []zone.Remote, scheme string, e action.Effect) (zone.Remote, bool) {
	for _, r := range remotes {
		if r.Scheme != scheme || r.Host != e.Host || r.Port != e.Port {
			continue
		}
		repository := strings.TrimSuffix(strings.TrimRight(r.Path, "/"), ".git")
		rest, ok := strings.CutPrefix(e.URLPath, repository)
		rest = strings.TrimPrefix(rest, ".git")
		smart := slices.Contains([]string{"GET /info/refs", "POST /" + uploadPack, "POST /" + receivePack}, e.Method+" "+rest)
		if ok && (smart || strings.HasPrefix(rest, "/info/lfs/")) {
			return r, true
		}
	}
	return zone.Remote{}, false
}

// IsPush reports whether any server might take a request for a push.
func IsPush(r *http.Request) bool {
	signs := slices.Concat(r.Header.Values("Content-Type"), []string{r.URL.Query().Get("service")})
	return r.ContentLength != 0 && (strings.Contains(strings.ToLower(strings.Join(signs, " ")), receivePack) ||
		strings.HasSuffix(strings.ToLower(strings.TrimRight(r.URL.Path, "/")), "/"+receivePack))
}

// ReadPush reads the start of a push, and leaves r ready to be sent. A compressed
// body is sent unpacked, so that the server reads the bytes that were judged.
func ReadPush(r *http.Request) (pushwire.Push, error) {
	var body io.Reader = r.Body
	switch encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		plain, err := gzip.NewReader(body)
		if err != nil {
			return pushwire.Push{}, fmt.Errorf("the push cannot be read: %w", err)
		}
		body, r.ContentLength = plain, -1
		r.Header.Del("Content-Encoding")
		r.Header.Del("Content-Length")
	default:
		return pushwire.Push{}, fmt.Errorf("the push cannot be read: it is encoded as %.40q", encoding)
	}
	push, err := pushwire.Read(body)
	if err != nil {
		return push, err
	}
	// Git sends an empty list to try its login, and from a shallow clone. What follows one was not judged.
	if len(push.Updates) == 0 {
		body, r.ContentLength, r.TransferEncoding = http.NoBody, int64(len(push.Raw)), nil
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(push.Raw), body), r.Body}
	return push, nil
}

// Refuse answers a push as a server that rejects it does, since git prints nothing
// of an HTTP error's body here. It returns false if the client wants no such report.
func Refuse(w http.ResponseWriter, r *http.Request, push pushwire.Push, why string) bool {
	report := push.Refusal(why)
	if report == nil {
		return false
	}
	_, _ = io.Copy(io.Discard, r.Body) // git reads only once it has sent the pack
	w.Header().Set("Content-Type", "application/x-"+receivePack+"-result")
	_, _ = w.Write(report)
	return true
}
