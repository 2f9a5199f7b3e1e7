package e2e

import (
	"testing"

	pb "github.com/policyd/policyd/proto/policyd/v1"
	"github.com/policyd/policyd/test/rig"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
)

// dial starts the daemon and connects as any gRPC client would. The daemon
// serves only its own user, so the machine must be rig.AsSelf.
func dial(t *testing.T, m *rig.Machine) *grpc.ClientConn {
	t.Helper()
	m.DaemonPID()
	conn, err := grpc.NewClient("unix://"+m.Path(grpcSocket), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestDollarLimit(t *testing.T) {
	m := machine(t, rig.AsSelf)
	m.Configure("budgets: [{per: session, limit_usd: 5}]")
	client := pb.NewPolicyServiceClient(dial(t, m))
	spend := func(request string, usd float64) error {
		_, err := client.ReportUsage(t.Context(), &pb.ReportUsageRequest{
			Session: "spender", RequestId: request, Cost: &pb.ReportUsageRequest_CostUsd{CostUsd: usd},
		})
		return err
	}
	want := func(session, verdict, layer string) {
		t.Helper()
		got, err := client.Evaluate(t.Context(), &pb.EvaluateRequest{
			Session: session, Cwd: m.Workspace, Target: &pb.EvaluateRequest_Command{Command: "true"},
		})
		if err != nil || got.GetVerdict() != verdict || got.GetLayer() != layer {
			t.Errorf("session %s: want %s by %s, got %v, %v", session, verdict, layer, got, err)
		}
	}
	for _, request := range []string{"first", "first", "second"} {
		want("spender", "allow", "default")
		if err := spend(request, 2.75); err != nil {
			t.Fatal(err)
		}
	}
	if err := spend("refund", -5); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a negative cost: %v", err)
	}
	want("spender", "deny", "budget")
	want("thrifty", "allow", "default")
	denials, err := client.QueryDecisions(t.Context(), &pb.QueryDecisionsRequest{Session: "spender", Verdict: "deny"})
	if err != nil || len(denials.GetRecords()) != 1 {
		t.Errorf("the session's denials: %v, %v", denials, err)
	}

	m.Policyd("stop").OK()
	m.Policyd("run", "--session", "spender", "--", "touch", "ran").Want(126, "$5")
	m.WantNoFiles("ran")
	if out := m.Policyd("budget", "--json"); gjson.Get(out.Stdout, `sessions.#(id=="spender").cost_usd`).Float() != 5.5 {
		t.Error(out)
	}
}

func TestHealthStatusAndReflection(t *testing.T) {
	m := machine(t, rig.AsSelf)
	conn := dial(t, m)
	if got, err := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{}); got.GetStatus() != health.HealthCheckResponse_SERVING {
		t.Errorf("health: %v, %v", got, err)
	}
	if got, err := pb.NewPolicyServiceClient(conn).Status(t.Context(), &pb.StatusRequest{}); int(got.GetPid()) != m.DaemonPID() {
		t.Errorf("status: %v, %v", got, err)
	}
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := stream.Send(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "policyd.v1.PolicyService"},
	}); err != nil {
		t.Fatal(err)
	}
	if got, err := stream.Recv(); got.GetFileDescriptorResponse() == nil {
		t.Errorf("reflection: %v, %v", got, err)
	}
}
