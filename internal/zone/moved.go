package zone

import (
	"path/filepath"
	"slices"
	"strings"
)

// MovedGuards returns the guards for the harness directories that an environment names.
func MovedGuards(environ []string, home string) (guards []Guard) {
	for _, pair := range environ {
		name, dir, _ := strings.Cut(pair, "=")
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = filepath.Join(home, rest)
		}
		usual := slices.IndexFunc(HomeGuards, func(g Guard) bool { return g.Path == movedBy[name] })
		if usual >= 0 && filepath.IsAbs(dir) && !Within(home, Resolve(dir)) {
			g := HomeGuards[usual]
			g.Path = Resolve(dir)
			guards = append(guards, g)
		}
	}
	return guards
}

func (m *Map) isMovedLogin(p string) bool {
	return slices.ContainsFunc(m.Moved, func(g Guard) bool { return Within(p, g.Path) && slices.Contains(loginFiles, below(p, g.Path)) })
}
