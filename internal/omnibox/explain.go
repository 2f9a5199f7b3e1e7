package omnibox

import (
	"context"
	"slices"

	"github.com/policyd/policyd/internal/zone"
)

// Mount is what a box does with one path, and why.
type Mount struct {
	Path string `json:"path"`
	// Access is hidden, read, write, private (the session's own directory),
	// link (a symlink to Link) or watched (a change is undone afterwards).
	Access string `json:"access"`
	Link   string `json:"link,omitempty"`
	Why    string `json:"why"`
}

var accessNames = map[access]string{hidden: "hidden", read: "read", write: "write", scratch: "private"}

// Explain lists the mounts that a job would get, parents first, and then what would be watched. It starts nothing.
func (p *Pool) Explain(ctx context.Context, job Job) ([]Mount, error) {
	s := &session{dir: p.dir(job.Session)}
	if s.load() != nil {
		s.state = &state{Past: readPast(job.Zones)}
	}
	spec, err := p.specify(ctx, job, s.state.Past)
	if err != nil {
		return nil, err
	}
	mounts := spec.explained()
	// The specification does not say who opened a path inside policyd's home.
	for i, m := range mounts {
		for _, rule := range job.Readable {
			if path, named := literal(rule.Pattern); named && zone.Resolve(path) == m.Path && slices.Contains(spec.shown, m.Path) {
				mounts[i].Why = rule.Why
			}
		}
	}
	for _, w := range spec.watches {
		why := "it would run outside the box"
		if w.firm {
			why = spec.at(w.path).Why
		}
		mounts = append(mounts, Mount{Path: w.path, Access: "watched", Why: why})
	}
	return mounts, nil
}
