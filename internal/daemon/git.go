package daemon

import (
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/gitremote"
	"github.com/policyd/policyd/internal/omnibox"
	"github.com/policyd/policyd/internal/zone"
)

// remotes are those that a session began with.
func (d *daemon) remotes(session string) []zone.Remote {
	workspace, _ := d.workspace(session, "/") // with no log there are none, and the request is refused anyway
	return workspace.Remotes
}

// leadGit has a job's git reach the workspace's remotes through the daemon.
func (d *daemon) leadGit(job *omnibox.Job, token string, launching []string) {
	box := gitremote.Box{Remotes: job.Zones.Workspace.Remotes, Hook: d.Site.Hook, Proxy: omnibox.ProxyAddr, Token: token}
	env, ports := box.Setup()
	job.SetEnv, job.HostPorts = append(job.SetEnv, env...), append(job.HostPorts, ports...)
	d.proxy.KeepAgents(job.Session, launching)
}

// excused lists the asks about the command as a whole that an allow rule lifted.
// Like an approval, that answers the same rule about a push on the wire.
func (c *command) excused() []action.Match {
	return slices.DeleteFunc(slices.Clone(c.Matches), func(m action.Match) bool {
		return m.Verdict != action.Ask || m.Lifted == "" || m.Effect != nil
	})
}
