// Package api is the gRPC edge of the daemon: it checks requests of policyd.v1
// and turns them into plain Go values, and its Client does the reverse.
package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// Backend is the daemon behind the service.
type Backend interface {
	// Evaluate decides an action and commits its record. origin is the directory
	// in which the session began: the request's workspace, or else its cwd.
	Evaluate(ctx context.Context, a action.Action, origin string) (d action.Decision, recordID string, err error)
	// Store is the open log, or the reason why there is none.
	Store() (*audit.Store, error)
	// Limits are those that hold in every workspace.
	Limits() []budget.Limits
	// Approvals is the queue of asks.
	Approvals() approval.Desk
	// Status need not fill in Records or LogProblem.
	Status() Status
	// Stop is called on a goroutine of its own, so it may wait for the server.
	Stop()
}

// Status is the daemon's state.
type Status struct {
	Version    string    `json:"version"`
	PID        int       `json:"pid"`
	Started    time.Time `json:"started"`
	Home       string    `json:"home"`
	Socket     string    `json:"socket"`
	HookSocket string    `json:"hook_socket"`
	Revision   string    `json:"revision"`
	Sources    []Source  `json:"sources,omitempty"`
	BoxMode    string    `json:"box_mode"`
	BoxProblem string    `json:"box_problem,omitempty"`
	Records    uint64    `json:"records"`
	LogProblem string    `json:"log_problem,omitempty"`
}

// Source is a directory that policy is loaded from.
type Source struct {
	Layer    action.Layer `json:"layer"`
	Dir      string       `json:"dir"`
	Files    []string     `json:"files,omitempty"`
	Revision string       `json:"revision"`
	Error    *LoadError   `json:"error,omitempty"`
	// Denying says that no revision has loaded, so all that the source covers is denied.
	Denying bool `json:"denying,omitempty"`
	// Ignored says what the source sets that has no effect, and why.
	Ignored []string `json:"ignored,omitempty"`
}

// LoadError says why the latest revision of a source did not load.
type LoadError struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Server is a gRPC server whose watchers do not hold up its stop.
type Server struct {
	*grpc.Server
	endWatches context.CancelFunc
}

// GracefulStop ends every watch, and waits for the other calls.
func (s *Server) GracefulStop() {
	s.endWatches()
	s.Server.GracefulStop()
}

// NewServer serves policyd.v1, health and reflection.
func NewServer(b Backend, opts ...grpc.ServerOption) *Server {
	serving, endWatches := context.WithCancel(context.Background())
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(action.MaxPayloadBytes),
		grpc.ChainUnaryInterceptor(withStatus),
	}, opts...)...)
	pb.RegisterPolicyServiceServer(server, &service{backend: b, stopping: serving.Done()})
	healthy := health.NewServer()
	healthy.SetServingStatus(pb.PolicyService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(server, healthy)
	reflection.Register(server)
	return &Server{server, endWatches}
}

var errorCodes = []struct {
	err  error
	code codes.Code
}{
	{errRequest, codes.InvalidArgument},
	{audit.ErrQuery, codes.InvalidArgument},
	{budget.ErrUsage, codes.InvalidArgument},
	{approval.ErrScope, codes.InvalidArgument},
	{approval.ErrOnceOnly, codes.InvalidArgument},
	{approval.ErrNotFound, codes.NotFound},
	{approval.ErrSettled, codes.FailedPrecondition},
	{audit.ErrNotFound, codes.NotFound},
	{audit.ErrDamaged, codes.DataLoss},
	{audit.ErrNewer, codes.FailedPrecondition},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
}

// withStatus gives each error its gRPC code, and keeps one call's panic from
// ending the daemon.
func withStatus(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, err error) {
	defer func() {
		if p := recover(); p != nil {
			resp, err = nil, status.Errorf(codes.Internal, "internal error in policyd: %v", p)
		}
	}()
	resp, err = handle(ctx, req)
	if _, coded := status.FromError(err); coded {
		return resp, err
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			return nil, status.Error(known.code, err.Error())
		}
	}
	return nil, status.Error(codes.Internal, err.Error())
}
