package egressproxy

import (
	"net/netip"
	"testing"
)

func TestRemoteRanges(t *testing.T) {
	for text, want := range map[string]bool{
		"127.0.0.1": true, "::1": true, "10.1.2.3": true, "100.100.100.199": true, "100.100.100.201": true, "fd12::1": true,
		"100.100.100.200": false, "169.254.169.254": false, "169.254.0.1": false, "fd00:ec2::254": false, "0.0.0.0": false,
	} {
		if _, err := permitted(text, []netip.Addr{netip.MustParseAddr(text)}, nil, remoteRanges); (err == nil) != want {
			t.Errorf("a remote at %s: %v", text, err)
		}
	}
}
