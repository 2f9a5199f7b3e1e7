// Package registry knows which requests are a package manager's downloads.
//
// It learns each registry from the tool and the user's own settings, never from a
// project, so that a repository cannot open a host by naming it.
package registry

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

const (
	askTimeout = 10 * time.Second
	answerLife = 5 * time.Minute
)

// site is a registry's URL, taken apart. The path has no trailing slash.
type site struct {
	host string
	port int
	path string
}

func parseSite(rawURL string) (site, bool) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return site{}, false
	}
	e := action.URLEffect("", rawURL)
	return siteOf(e), !e.Unknown
}

func siteOf(e action.Effect) site { return site{e.Host, e.Port, strings.TrimSuffix(e.URLPath, "/")} }

func (s site) origin() site { return site{host: s.host, port: s.port} }

// Set is the registries of the package managers on this machine.
type Set struct {
	environ hosttool.Environ

	mu       sync.Mutex
	answered *sync.Cond
	asked    time.Time
	waiting  int              // tools that have yet to give their first answer
	sites    map[*tool][]site // what each tool reported
	caFiles  map[*tool]string
	named    map[site]*tool // origins that an index names
	hops     map[site]hop   // exact URLs that a registry redirected to
}

// New returns a set. It asks no tool until it is asked itself.
func New(environ []string, home string) *Set {
	s := &Set{
		environ: slices.Concat(environ, []string{"HOME=" + home}, offline),
		waiting: len(tools),
		sites:   map[*tool][]site{},
		caFiles: map[*tool]string{},
		named:   map[site]*tool{},
		hops:    map[site]hop{},
	}
	s.answered = sync.NewCond(&s.mu)
	return s
}

// Allows reports whether e only downloads from a registry, and whose. The first call
// asks every tool at once, and waits until one claims e or all have answered.
func (s *Set) Allows(e action.Effect) (tool string, ok bool) {
	if e.Type != action.Net || e.Unknown || !mayDownload(e) {
		return "", false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	for {
		if t := s.owner(e); t != nil {
			return t.name, true
		}
		if s.waiting == 0 {
			return "", false
		}
		s.answered.Wait()
	}
}

func (s *Set) refresh() {
	if time.Since(s.asked) > answerLife {
		s.asked = time.Now()
		for _, t := range tools {
			go s.ask(t)
		}
	}
}

func isRead(e action.Effect) bool { return e.Method == http.MethodGet || e.Method == http.MethodHead }

// mayDownload spares the tools from being asked about what no answer could allow.
func mayDownload(e action.Effect) bool {
	return isRead(e) || e.Method == http.MethodPost && slices.ContainsFunc(tools, func(t *tool) bool {
		return slices.ContainsFunc(t.queries, func(query string) bool { return strings.HasSuffix(e.URLPath, query) })
	})
}

func (s *Set) owner(e action.Effect) *tool {
	at := siteOf(e)
	for _, t := range tools {
		for _, registry := range s.sites[t] {
			rest, below := strings.CutPrefix(e.URLPath, registry.path)
			if registry.origin() == at.origin() && (isRead(e) || below && slices.Contains(t.queries, rest)) {
				return t
			}
		}
	}
	if !isRead(e) {
		return nil
	}
	if t := s.named[at.origin()]; t != nil {
		return t
	}
	return s.hops[at].tool
}

// ask keeps a tool's last answer if it fails to give another.
func (s *Set) ask(t *tool) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	urls, caFile, err := t.registries(ctx, s.environ)
	var sites []site
	for _, rawURL := range urls {
		if at, ok := parseSite(rawURL); ok {
			sites = append(sites, at)
			if files, ok := fileHosts[at.host]; ok {
				sites = append(sites, site{host: files, port: 443, path: noIndex})
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := s.sites[t]
	if !known {
		s.waiting--
	}
	if !known || err == nil {
		s.sites[t], s.caFiles[t] = sites, caFile
	}
	s.answered.Broadcast()
}
