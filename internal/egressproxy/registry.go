package egressproxy

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

// reachable returns the ranges, beyond the public ones, in which a target may lie.
// A registry that the user chose may be on their own network or machine. No
// setting of a tool opens a link-local or metadata address.
func (p *Proxy) reachable(to target, addrs, own []netip.Addr, allow []netip.Prefix) []netip.Prefix {
	for _, addr := range addrs {
		if !slices.Contains([]string{"private", "loopback", "local"}, classify(addr, own)) || within(allow, unwrap(addr)) {
			continue
		}
		if _, ok := p.opts.Registry(to.host, to.port); ok {
			allow = append(slices.Clip(allow), netip.PrefixFrom(unwrap(addr), unwrap(addr).BitLen()))
		}
	}
	return allow
}

// trusting returns base, or for a registry whose tool is given an authority, a
// transport that believes that authority too. No other host is verified with it.
func (r *route) trusting(base *http.Transport, to target) *http.Transport {
	files, _ := r.proxy.opts.Registry(to.host, to.port)
	if len(files) == 0 {
		return base
	}
	key := fmt.Sprintf("%p", base)
	for _, file := range files {
		key += r.proxy.trust.version(file)
	}
	known, ok := r.registries.Load(key)
	if !ok {
		transport := base.Clone()
		transport.TLSClientConfig.RootCAs = base.TLSClientConfig.RootCAs.Clone()
		for _, file := range files {
			certs, _ := r.proxy.trust.certificates(file) // a bad file shows as an unverified server
			transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certs)
		}
		known, _ = r.registries.LoadOrStore(key, transport)
	}
	return known.(*http.Transport)
}
