package engine

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/pattern"
	"github.com/policyd/policyd/internal/shell"
	"github.com/policyd/policyd/internal/zone"
)

// Tags that a net effect can carry. They are part of the Rego input.
const (
	TagLoopback = "loopback" // this machine, or in a box the box itself
	TagRegistry = "registry" // a download from a package manager's registry
	TagRemote   = "remote"   // one of the workspace's git remotes
)

// Parts works out what an action would do.
func (q Question) Parts() ([]action.Part, error) {
	parts := []action.Part{{Effects: q.Action.Effects}}
	if q.Action.Kind == action.KindCommand {
		env := shell.Env{Cwd: q.Action.Cwd, Home: q.Zones.Home, User: q.User}
		if len(q.Zones.Temp) > 0 {
			env.Temp = q.Zones.Temp[0]
		}
		analysed, err := shell.Analyze(q.Action.Command, env)
		if err != nil {
			return nil, err
		}
		// A line with no command in it is still a call, which a rule on the tool may stop.
		if len(analysed) > 0 {
			parts = analysed
		}
	}
	for i := range parts {
		parts[i].Effects = q.Zones.Place(parts[i].Effects)
		for j := range parts[i].Effects {
			if e := &parts[i].Effects[j]; e.Type == action.Net && !e.Unknown {
				e.Tags = q.hostTags(*e)
			}
		}
	}
	return parts, nil
}

func (q Question) hostTags(e action.Effect) []string {
	var tags []string
	addr, _ := netip.ParseAddr(e.Host)
	loopback := pattern.Canonical(e.Host) == "localhost" || strings.HasSuffix(e.Host, ".localhost") || addr.IsLoopback()
	if loopback {
		tags = append(tags, TagLoopback)
	}
	if slices.ContainsFunc(q.Zones.Workspace.Remotes, func(r zone.Remote) bool { return r.Serves(e) }) {
		return append(tags, TagRemote)
	}
	// Finding the registries starts the package managers, so it is left until it matters.
	matters := q.Action.Kind == action.KindRequest || q.Action.Kind == action.KindCommand && !loopback
	if matters && q.Registry != nil {
		if _, ok := q.Registry(e); ok {
			tags = append(tags, TagRegistry)
		}
	}
	return tags
}
