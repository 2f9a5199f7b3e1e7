package omnibox

import (
	"maps"

	"github.com/policyd/policyd/internal/zone"
)

// Ceiling is another sandbox's idea of what may be written. It opens nothing.
type Ceiling struct {
	Writable, ReadOnly []string // directories, and the exceptions in them
	Why                string
}

// lower makes read-only whatever is writable above the ceiling.
func (s *spec) lower(c *Ceiling) {
	if c == nil {
		return
	}
	roof := spec{defaults: map[string]grant{"/": {Access: read}}}
	for _, path := range c.Writable {
		roof.set(zone.Resolve(path), write, "")
	}
	for _, path := range c.ReadOnly {
		roof.set(zone.Resolve(path), read, "")
	}
	for path := range roof.defaults {
		if g := s.at(path); g.Access == write && exists(path) {
			s.defaults[path] = g
		}
	}
	for path, g := range maps.Clone(s.defaults) {
		if g.Access == write && roof.at(path).Access != write {
			s.set(path, read, c.Why)
		}
	}
}
