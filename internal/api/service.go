package api

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// maxDecisionBytes is gRPC's default limit on a message, less room for framing.
const maxDecisionBytes = 4<<20 - 64<<10

type service struct {
	pb.UnimplementedPolicyServiceServer
	backend  Backend
	stopping <-chan struct{}
}

func (s *service) Evaluate(ctx context.Context, req *pb.EvaluateRequest) (*pb.EvaluateResponse, error) {
	a, origin, err := proposed(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRequest, err)
	}
	d, id, err := s.backend.Evaluate(ctx, a, origin)
	if err != nil {
		return nil, err
	}
	resp := new(pb.EvaluateResponse)
	err = toMessage(audit.Decided(action.Action{}, d).Bounded(), resp)
	resp.RecordId = id
	return resp, err
}

func (s *service) ReportUsage(_ context.Context, req *pb.ReportUsageRequest) (*pb.ReportUsageResponse, error) {
	u, err := reported(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRequest, err)
	}
	store, err := s.backend.Store()
	if err != nil {
		return nil, err
	}
	var session budget.Session
	err = store.Commit(func(tx *audit.Tx) (err error) {
		session, err = budget.Report(tx, u)
		return err
	})
	if err != nil {
		return nil, err
	}
	resp := &pb.ReportUsageResponse{Session: new(pb.Session)}
	return resp, toMessage(session.Against(s.backend.Limits()), resp.Session)
}

func (s *service) QueryDecisions(ctx context.Context, req *pb.QueryDecisionsRequest) (*pb.QueryDecisionsResponse, error) {
	store, err := s.backend.Store()
	if err != nil {
		return nil, err
	}
	page, err := store.Query(ctx, audit.Query{
		Session: req.GetSession(), Verdict: action.Verdict(req.GetVerdict()), Kind: req.GetKind(), Ref: req.GetRef(),
		Events: req.GetEvents(), Limit: int(req.GetLimit()), PageSize: int(req.GetPageSize()), Cursor: req.GetPageToken(),
	})
	if err != nil {
		return nil, err
	}
	resp := new(pb.QueryDecisionsResponse)
	return resp, toMessage(object{"records": page.Records, "next_page_token": page.Next}, resp)
}

func (s *service) GetDecision(ctx context.Context, req *pb.GetDecisionRequest) (*pb.GetDecisionResponse, error) {
	store, err := s.backend.Store()
	if err != nil {
		return nil, err
	}
	record, err := store.Get(req.GetId())
	if err != nil {
		return nil, err
	}
	page, err := store.Query(ctx, audit.Query{Ref: record.ID, Events: true})
	if err != nil {
		return nil, err
	}
	resp := new(pb.GetDecisionResponse)
	err = toMessage(object{"record": record, "related": page.Records, "more_related": page.Next != ""}, resp)
	if proto.Size(resp) > maxDecisionBytes {
		resp.Related, resp.MoreRelated = nil, true
	}
	return resp, err
}

func (s *service) GetBudget(_ context.Context, req *pb.GetBudgetRequest) (*pb.GetBudgetResponse, error) {
	store, err := s.backend.Store()
	if err != nil {
		return nil, err
	}
	var sessions []budget.Session
	var next string
	err = store.View(func(tx *audit.Tx) (err error) {
		if req.GetSession() == "" {
			sessions, next, err = budget.List(tx, req.GetPageToken())
			return err
		}
		one, err := budget.Load(tx, req.GetSession())
		sessions = []budget.Session{one}
		return err
	})
	if err != nil {
		return nil, err
	}
	limits, standings := s.backend.Limits(), make([]budget.Standing, len(sessions))
	for i, session := range sessions {
		standings[i] = session.Against(limits)
	}
	resp := new(pb.GetBudgetResponse)
	return resp, toMessage(object{"sessions": standings, "next_page_token": next}, resp)
}

func (s *service) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	state := s.backend.Status()
	store, err := s.backend.Store()
	if err == nil {
		state.Records, err = store.Count()
	}
	if err != nil {
		state.LogProblem = err.Error()
	}
	resp := new(pb.StatusResponse)
	return resp, toMessage(state, resp)
}

func (s *service) Stop(context.Context, *pb.StopRequest) (*pb.StopResponse, error) {
	go s.backend.Stop()
	return &pb.StopResponse{}, nil
}
