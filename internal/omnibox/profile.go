package omnibox

import (
	"strings"

	"github.com/policyd/policyd/internal/omnibox/seatbelt"
)

// seatbelt puts the specification's paths into that back end's terms. A scratch
// directory hides the real one, as the session's own cannot take its place.
func (s *spec) seatbelt() seatbelt.Box {
	accesses := map[access]seatbelt.Access{read: seatbelt.Read, write: seatbelt.Write}
	box := seatbelt.Box{Pinned: s.pinned}
	// Where home cannot be written, this also hides the dot entries that the host adds later.
	if s.at(s.home).Access == read {
		box.Grants = []seatbelt.Grant{{Path: strings.TrimSuffix(s.home, "/") + "/.", Prefix: true}}
	}
	for _, g := range s.grants() {
		box.Grants = append(box.Grants, seatbelt.Grant{Path: g.Path, Access: accesses[g.Access]})
	}
	return box
}
