package omnibox

import (
	"slices"

	"github.com/policyd/policyd/internal/zone"
)

// Limits says what the box keeps the command from doing with a path that has no
// symlinks, and why. No allow rule lifts a limit that is firm.
func (r *Run) Limits(path string) (isHidden, readOnly, firm bool, why string) {
	g := r.spec.at(path)
	firm = slices.ContainsFunc(r.spec.limits, func(limit grant) bool { return limit.Access == g.Access && zone.Within(path, limit.Path) })
	return g.Access == hidden, g.Access == read, firm, g.Why
}
