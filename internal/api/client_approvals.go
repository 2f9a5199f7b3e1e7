package api

import (
	"context"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/policyd/policyd/internal/approval"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// Pending lists the asks that wait, oldest first.
func (c *Client) Pending(ctx context.Context) ([]approval.Ask, error) {
	resp, err := c.rpc.ListApprovals(ctx, &pb.ListApprovalsRequest{})
	if err != nil {
		return nil, err
	}
	return fromMessages[approval.Ask](resp.GetAsks())
}

// Answer settles an ask. The daemon says who answered, so a.By is not sent.
func (c *Client) Answer(ctx context.Context, id string, a approval.Answer) (ask approval.Ask, err error) {
	resp, err := c.rpc.AnswerApproval(ctx, &pb.AnswerApprovalRequest{Id: id, Approve: a.Approve, Scope: string(a.Scope), Via: a.Via})
	if err == nil {
		err = fromMessage(resp.GetAsk(), &ask)
	}
	return ask, err
}

// Watch returns once the daemon knows of the watcher. The channel has the
// pending asks and then every change, and closes when ctx or the daemon ends.
func (c *Client) Watch(ctx context.Context, approver bool) (<-chan approval.Event, error) {
	stream, err := c.rpc.WatchApprovals(ctx, &pb.WatchApprovalsRequest{Approver: approver})
	if err != nil {
		return nil, callError{status.Convert(err)}
	}
	// A stream that is refused has no headers, and Recv has the reason.
	if header, _ := stream.Header(); header == nil {
		_, err := stream.Recv()
		return nil, callError{status.Convert(err)}
	}
	events := make(chan approval.Event)
	go func() {
		defer close(events)
		for {
			var event approval.Event
			if resp, err := stream.Recv(); err != nil || fromMessage(resp, &event) != nil {
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events, nil
}

// Grants lists the approvals that would let a call pass, oldest first.
func (c *Client) Grants(ctx context.Context) ([]approval.Grant, error) {
	resp, err := c.rpc.ListGrants(ctx, &pb.ListGrantsRequest{})
	if err != nil {
		return nil, err
	}
	return fromMessages[approval.Grant](resp.GetGrants())
}

// Revoke takes back a grant.
func (c *Client) Revoke(ctx context.Context, id string) error {
	_, err := c.rpc.RevokeGrant(ctx, &pb.RevokeGrantRequest{Id: id})
	return err
}

func fromMessages[T any, M proto.Message](messages []M) ([]T, error) {
	values := make([]T, len(messages))
	for i, m := range messages {
		if err := fromMessage(m, &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}
