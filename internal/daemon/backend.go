package daemon

import (
	"context"
	"os"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
)

// backend is the daemon, as the gRPC service sees it.
type backend struct{ *daemon }

func (b backend) Evaluate(ctx context.Context, a action.Action, origin string) (action.Decision, string, error) {
	r := b.decide(ctx, a, origin)
	return r.Decision, r.record, nil
}

func (b backend) Store() (*audit.Store, error) {
	b.awaitExits()
	b.importMissed()
	return b.openStore()
}

func (b backend) Limits() []budget.Limits { return b.engine.Policy("").Limits() }

func (b backend) Approvals() approval.Desk { return b.desk }

func (b backend) Stop() { b.stop() }

func (b backend) Status() api.Status {
	policy := b.engine.Policy("")
	status := api.Status{
		Version: b.Version, PID: os.Getpid(), Started: b.started,
		Home: string(b.Home), Socket: b.Home.Socket(), HookSocket: b.Home.HookSocket(),
		Revision: policy.Revision(), BoxMode: policy.Settings().Box.Mode,
	}
	if problem := b.boxProblem.Load(); problem != nil {
		status.BoxProblem = *problem
	}
	for _, s := range b.engine.Sources() {
		source := api.Source{Layer: s.Layer, Dir: s.Dir, Denying: s.Revision == nil, Ignored: policy.Ignored(s)}
		if s.Revision != nil {
			source.Files, source.Revision = s.Revision.Files.Names(), s.Revision.ID
		}
		if s.Err != nil {
			source.Error = &api.LoadError{File: s.Err.File, Line: s.Err.Line, Message: s.Err.Message}
		}
		status.Sources = append(status.Sources, source)
	}
	return status
}
