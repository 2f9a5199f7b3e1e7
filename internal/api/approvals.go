package api

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/policyd/policyd/internal/approval"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// owner is the daemon's account. The socket admits nobody else but root.
var owner = sync.OnceValue(func() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return strconv.Itoa(os.Getuid())
})

func checkID(id string) error {
	if id == "" || len(id) > maxNameBytes {
		return fmt.Errorf("%w: id must be 1 to %d bytes", errRequest, maxNameBytes)
	}
	return nil
}

func (s *service) ListApprovals(context.Context, *pb.ListApprovalsRequest) (*pb.ListApprovalsResponse, error) {
	asks, err := s.backend.Approvals().Pending()
	if err != nil {
		return nil, err
	}
	resp := new(pb.ListApprovalsResponse)
	return resp, toMessage(object{"asks": asks}, resp)
}

func (s *service) AnswerApproval(_ context.Context, req *pb.AnswerApprovalRequest) (*pb.AnswerApprovalResponse, error) {
	if err := checkID(req.GetId()); err != nil {
		return nil, err
	}
	if len(req.GetVia()) > maxNameBytes {
		return nil, fmt.Errorf("%w: via is longer than %d bytes", errRequest, maxNameBytes)
	}
	ask, err := s.backend.Approvals().Answer(req.GetId(), approval.Answer{
		Approve: req.GetApprove(), Scope: approval.Scope(req.GetScope()), By: owner(), Via: cmp.Or(req.GetVia(), defaultHarness),
	})
	if err != nil {
		return nil, err
	}
	resp := new(pb.AnswerApprovalResponse)
	return resp, toMessage(object{"ask": ask}, resp)
}

func (s *service) WatchApprovals(req *pb.WatchApprovalsRequest, stream pb.PolicyService_WatchApprovalsServer) error {
	if _, err := s.backend.Approvals().Pending(); err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	// gRPC ends the stream's context when this returns, and with it the watch.
	events := s.backend.Approvals().Watch(stream.Context(), req.GetApprover())
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	for {
		select {
		case <-s.stopping:
			return status.Error(codes.Unavailable, "the daemon is stopping")
		case event, open := <-events:
			if !open {
				return status.Error(codes.Unavailable, "the watch has ended")
			}
			resp := new(pb.WatchApprovalsResponse)
			if err := toMessage(event, resp); err != nil {
				return err
			}
			if err := stream.Send(resp); err != nil {
				return err
			}
		}
	}
}

func (s *service) ListGrants(context.Context, *pb.ListGrantsRequest) (*pb.ListGrantsResponse, error) {
	grants, err := s.backend.Approvals().Grants()
	if err != nil {
		return nil, err
	}
	resp := new(pb.ListGrantsResponse)
	return resp, toMessage(object{"grants": grants}, resp)
}

func (s *service) RevokeGrant(_ context.Context, req *pb.RevokeGrantRequest) (*pb.RevokeGrantResponse, error) {
	if err := checkID(req.GetId()); err != nil {
		return nil, err
	}
	return &pb.RevokeGrantResponse{}, s.backend.Approvals().Revoke(req.GetId(), owner())
}
