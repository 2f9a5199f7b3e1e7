package daemon

import (
	"slices"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/omnibox"
)

// narrow keeps a box within the sandbox that the user gave the harness.
func (d *daemon) narrow(job *omnibox.Job, cmd *command, limits *harness.Limits) {
	if limits == nil {
		return
	}
	const why = "the harness's sandbox mode"
	job.Ceiling = &omnibox.Ceiling{Writable: limits.Writable, ReadOnly: limits.ReadOnly, Why: why}
	job.Hidden = append(job.Hidden, literals(why, limits.Hidden...)...)
	for _, pattern := range limits.HiddenPatterns {
		job.Hidden = append(job.Hidden, omnibox.Rule{Pattern: pattern, Why: why})
	}
	cmd.offline = limits.Network
	d.running.offline.Store(job.Session, limits.Network)
}

// keepOffline applies that sandbox's network limit to a request that nobody has
// approved. One that names no command gets its session's limit.
func (d *daemon) keepOffline(r *ruling, cmd *command) {
	stored, _ := d.running.offline.Load(r.question.Action.Session)
	limit, _ := stored.(*action.Result)
	if cmd != nil {
		limit = cmd.offline
	}
	if limit != nil && !slices.ContainsFunc(r.Matches, func(m action.Match) bool { return m.Lifted == "approval" }) {
		r.Decision = engine.Settle(r.Decision, action.Match{Result: *limit, Effect: &r.question.Action.Effects[0]})
	}
}
