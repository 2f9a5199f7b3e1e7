package registry

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/action"
)

const (
	// An index keeps its files on one host or a few, so its start is enough.
	sampleBytes = 256 << 10
	maxLearned  = 4096
)

// index says which pages below a registry the registry writes itself, and where
// they name files. Other pages, such as a README, are whatever a publisher wrote.
type index struct {
	page  *regexp.Regexp
	files func(body []byte) []gjson.Result
}

var (
	npmIndex = &index{regexp.MustCompile(`^/(@[^/]+/)?[^/@]+$`), func(body []byte) (files []gjson.Result) {
		for _, version := range gjson.GetBytes(body, "versions").ForEach {
			files = append(files, version.Get("dist.tarball"))
		}
		return files
	}}
	cargoIndex = &index{regexp.MustCompile(`^/config\.json$`), func(body []byte) []gjson.Result {
		return gjson.GetBytes(body, "dl").Array()
	}}
	pythonIndex = &index{regexp.MustCompile(`^/[^/]+$`), func(body []byte) (files []gjson.Result) {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
			return gjson.GetBytes(body, "files.#.url").Array()
		}
		for _, link := range pythonLink.FindAllSubmatch(body, -1) {
			files = append(files, gjson.Result{Str: string(link[1])})
		}
		return files
	}}
	pythonLink = regexp.MustCompile(`<a\s[^>]*?href="([^"#]+\.(?:whl|tar\.gz|zip))[#"]`)
)

// hop is a request that belongs to a tool, with the index that it fetches, if any.
type hop struct {
	tool  *tool
	index *index
}

// Observe learns from a registry's reply to e: the URL that a redirect names, and
// the hosts where an index keeps its files. It fits egressproxy.Options.Observe.
func (s *Set) Observe(e action.Effect, reply *http.Response) {
	if !isRead(e) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	from := s.hop(e)
	if from.tool == nil {
		return
	}
	// Only the exact URL: it is often on a storage host where anyone can have a bucket.
	if location, err := reply.Location(); err == nil && reply.StatusCode/100 == 3 {
		if to, ok := parseSite(location.String()); ok {
			remember(s.hops, to, from)
		}
	}
	if from.index != nil && reply.StatusCode == http.StatusOK {
		gzipped := reply.Header.Get("Content-Encoding") == "gzip"
		reply.Body = &sampler{ReadCloser: reply.Body, length: reply.ContentLength, learn: func(sample []byte) {
			if gzipped {
				sample = gunzip(sample)
			}
			s.learn(from.tool, from.index.files(sample), reply)
		}}
	}
}

func (s *Set) hop(e action.Effect) hop {
	at := siteOf(e)
	for _, t := range tools {
		for _, registry := range s.sites[t] {
			rest, below := strings.CutPrefix(at.path, registry.path)
			if t.index != nil && registry.origin() == at.origin() && below && t.index.page.MatchString(rest) {
				return hop{t, t.index}
			}
		}
	}
	return hop{s.owner(e), s.hops[at].index}
}

func (s *Set) learn(t *tool, files []gjson.Result, reply *http.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range files {
		if link, err := reply.Request.URL.Parse(file.Str); err == nil && file.Str != "" {
			if at, ok := parseSite(link.String()); ok {
				remember(s.named, at.origin(), t)
			}
		}
	}
}

// remember makes room by forgetting one entry, which the next reply teaches again.
func remember[V any](learned map[site]V, at site, value V) {
	for old := range learned {
		if len(learned) < maxLearned {
			break
		}
		delete(learned, old)
	}
	learned[at] = value
}

// gunzip returns as much as the start of a gzip stream holds.
func gunzip(sample []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(sample))
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(reader, sampleBytes))
	return plain
}

// sampler passes a body through, and learns from its start before the client has
// the last of it, so the client's next request cannot come too early.
type sampler struct {
	io.ReadCloser
	length int64
	sample []byte
	learn  func([]byte)
}

func (s *sampler) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if s.learn != nil {
		s.sample = append(s.sample, p[:n]...)
		if err == io.EOF || len(s.sample) >= sampleBytes || int64(len(s.sample)) == s.length {
			s.learn(s.sample)
			s.learn, s.sample = nil, nil
		}
	}
	return n, err
}
