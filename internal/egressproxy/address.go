package egressproxy

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// special lists the ranges that are not the public internet. The first match names one.
var special = []struct {
	kind   string
	ranges []netip.Prefix
}{
	{"cloud metadata", prefixes("169.254.169.254/32", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32")},
	{"loopback", prefixes("127.0.0.0/8", "::1/128")},
	{"link-local", prefixes("169.254.0.0/16", "fe80::/10")},
	{"private", prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15", "fc00::/7")},
	{"multicast", prefixes("224.0.0.0/4", "ff00::/8")},
	{"reserved", prefixes("0.0.0.0/8", "192.0.0.0/24", "240.0.0.0/4", "2001::/32")}, // the last is Teredo
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

func prefixes(cidrs ...string) (list []netip.Prefix) {
	for _, cidr := range cidrs {
		list = append(list, netip.MustParsePrefix(cidr))
	}
	return list
}

func within(list []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// unwrap returns the IPv4 address that an IPv6 one leads to, if it does.
func unwrap(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	switch b := addr.As16(); {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// classify names what is special about addr, or returns "" for a public address.
func classify(addr netip.Addr, own []netip.Addr) string {
	inner := unwrap(addr)
	for _, row := range special {
		if within(row.ranges, inner) {
			return row.kind
		}
	}
	switch {
	case slices.Contains(own, inner) || slices.Contains(own, addr):
		return "local"
	case !inner.Is4() && !globalIPv6.Contains(inner):
		return "reserved"
	}
	return ""
}

// permitted returns those of host's addresses that may be dialled, or a refusal.
func permitted(host string, addrs, own []netip.Addr, allow []netip.Prefix) ([]netip.Addr, error) {
	var kept []netip.Addr
	for _, addr := range addrs {
		if classify(addr, own) == "" || within(allow, unwrap(addr)) {
			kept = append(kept, addr.Unmap())
		}
	}
	if len(kept) > 0 {
		return kept, nil
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	first := unwrap(addrs[0])
	return nil, refusal(fmt.Sprintf("%s leads to the %s address %s; a person can allow that by adding %s to network.allow_private in policyd's config.yaml",
		host, classify(addrs[0], own), first, netip.PrefixFrom(first, first.BitLen())))
}

// literal returns host's addresses if they are known without asking a resolver.
func literal(host string) []netip.Addr {
	if host == "localhost" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}
	}
	return nil
}

// ownAddresses are this machine's, which reach its services as loopback does.
func ownAddresses() ([]netip.Addr, error) {
	list, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("cannot list this machine's addresses: %w", err)
	}
	var own []netip.Addr
	for _, entry := range list {
		if prefix, err := netip.ParsePrefix(entry.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, nil
}

func (p *Proxy) namedHostPort(session string, to target) bool {
	return slices.Contains(loopbackNames, to.host) && p.opts.HostPort != nil && p.opts.HostPort(session, to.port)
}
