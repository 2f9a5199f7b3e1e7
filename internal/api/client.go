package api

import (
	"context"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// Client calls a daemon. Its errors read as plain messages, and status.Code
// still finds their gRPC code.
type Client struct {
	conn *grpc.ClientConn
	rpc  pb.PolicyServiceClient
}

// NewClient makes a client that calls dial when it first needs a connection.
func NewClient(dial func(context.Context) (net.Conn, error)) (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///policyd",
		grpc.WithTransportCredentials(insecure.NewCredentials()), // the socket's permissions are the protection
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // the queue of asks comes whole
		grpc.WithUnaryInterceptor(withPlainErrors))
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, rpc: pb.NewPolicyServiceClient(conn)}, nil
}

// callError drops the "rpc error: code = ... desc =" that a person has no use for.
type callError struct{ status *status.Status }

func (e callError) Error() string              { return e.status.Message() }
func (e callError) GRPCStatus() *status.Status { return e.status }

func withPlainErrors(ctx context.Context, method string, req, resp any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if err := invoke(ctx, method, req, resp, conn, opts...); err != nil {
		return callError{status.Convert(err)}
	}
	return nil
}

// Close closes the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Status reads the daemon's state.
func (c *Client) Status(ctx context.Context) (Status, error) {
	resp, err := c.rpc.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return Status{}, err
	}
	state := Status{Records: take(&resp.Records)}
	err = fromMessage(resp, &state)
	return state, err
}

// Stop tells the daemon to stop, and does not wait for it to exit.
func (c *Client) Stop(ctx context.Context) error {
	_, err := c.rpc.Stop(ctx, &pb.StopRequest{})
	return err
}

// Query calls fn for each record that q selects, oldest first, and holds one
// page in memory at a time.
func (c *Client) Query(ctx context.Context, q audit.Query, fn func(*audit.Record) error) error {
	if err := q.Validate(); err != nil {
		return err
	}
	req := &pb.QueryDecisionsRequest{
		Session: q.Session, Verdict: string(q.Verdict), Kind: q.Kind, Ref: q.Ref, Events: q.Events,
		Limit: int32(min(q.Limit, math.MaxInt32)), PageSize: audit.MaxPageSize, PageToken: q.Cursor,
	}
	for {
		resp, err := c.rpc.QueryDecisions(ctx, req)
		if err != nil {
			return err
		}
		for _, m := range resp.GetRecords() {
			r := new(audit.Record)
			if err := fromMessage(m, r); err != nil {
				return err
			}
			if err := fn(r); err != nil {
				return err
			}
		}
		if req.PageToken = resp.GetNextPageToken(); req.PageToken == "" {
			return nil
		}
	}
}

// Get reads one record, and all the requests and events that belong to it.
func (c *Client) Get(ctx context.Context, id string) (record *audit.Record, related []*audit.Record, err error) {
	resp, err := c.rpc.GetDecision(ctx, &pb.GetDecisionRequest{Id: id})
	if err != nil {
		return nil, nil, err
	}
	var got struct {
		Record  *audit.Record   `json:"record"`
		Related []*audit.Record `json:"related"`
	}
	if err := fromMessage(resp, &got); err != nil || !resp.GetMoreRelated() {
		return got.Record, got.Related, err
	}
	err = c.Query(ctx, audit.Query{Ref: id, Events: true}, func(r *audit.Record) error {
		related = append(related, r)
		return nil
	})
	return got.Record, related, err
}

// Budget reads one session's standing, or every session's if session is empty.
func (c *Client) Budget(ctx context.Context, session string) ([]budget.Standing, error) {
	req, all := &pb.GetBudgetRequest{Session: session}, []budget.Standing{}
	for {
		resp, err := c.rpc.GetBudget(ctx, req)
		if err != nil {
			return nil, err
		}
		for _, m := range resp.GetSessions() {
			s := budget.Standing{InputTokens: take(&m.InputTokens), OutputTokens: take(&m.OutputTokens)}
			if err := fromMessage(m, &s); err != nil {
				return nil, err
			}
			all = append(all, s)
		}
		if req.PageToken = resp.GetNextPageToken(); req.PageToken == "" {
			return all, nil
		}
	}
}
