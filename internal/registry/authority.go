package registry

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

// Configured reports whether the user's own settings name host and port as a
// registry, and the PEM files with which its tools are told to verify it. A host
// that an index or a redirect named does not count: the user did not choose it.
// The first call waits until every tool has answered.
func (s *Set) Configured(host string, port int) (caFiles []string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	for s.waiting > 0 {
		s.answered.Wait()
	}
	for _, t := range tools {
		if !slices.ContainsFunc(s.sites[t], func(at site) bool { return at.host == host && at.port == port }) {
			continue
		}
		// A relative path would name a file of whichever project the tool runs in.
		if path := s.environ.Expand(s.caFiles[t]); filepath.IsAbs(path) {
			caFiles = append(caFiles, path)
		}
		ok = true
	}
	return caFiles, ok
}

func npmAuthority(output string, environ hosttool.Environ) string {
	return cmp.Or(gjson.Get(output, "cafile").Str, environ.Get("NODE_EXTRA_CA_CERTS"))
}

func pipAuthority(output string, environ hosttool.Environ) string {
	all := settings(output)
	return cmp.Or(all[":env:.cert"], all["install.cert"], all["global.cert"], environ.Get("REQUESTS_CA_BUNDLE"))
}

func cargoAuthority(_ string, environ hosttool.Environ) string {
	all := settings(cargoConfig(environ))
	return cmp.Or(environ.Get("CARGO_HTTP_CAINFO"), all["cainfo"], all["http.cainfo"])
}
