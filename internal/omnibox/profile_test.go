package omnibox

import (
	"slices"
	"testing"

	"github.com/policyd/policyd/internal/omnibox/seatbelt"
)

func TestSeatbeltGetsTheSpecification(t *testing.T) {
	s := &spec{home: "/h", defaults: map[string]grant{}, limits: []grant{{Path: "/h/app/key", Access: hidden}}, pinned: []string{"/h/app"}}
	s.set("/", read, "")
	s.set("/h/.cache", scratch, "")
	s.set("/h/app", write, "")
	want := []seatbelt.Grant{
		{Path: "/h/.", Prefix: true}, {Path: "/", Access: seatbelt.Read}, {Path: "/h/.cache"}, {Path: "/h/app", Access: seatbelt.Write}, {Path: "/h/app/key"},
	}
	if box := s.seatbelt(); !slices.Equal(box.Grants, want) || !slices.Equal(box.Pinned, s.pinned) {
		t.Errorf("got %+v", box)
	}
}
