package api

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// daemon is a Backend with a real store and a set answer.
type daemon struct {
	store    *audit.Store
	storeErr error
	decision action.Decision
	state    Status
	asked    action.Action
	origin   string
	stopped  chan struct{}
	desk     approval.Desk
	server   *Server
}

func (d *daemon) Evaluate(_ context.Context, a action.Action, origin string) (action.Decision, string, error) {
	if a.Tool == "panic" {
		panic("a bug")
	}
	d.asked, d.origin = a, origin
	r := audit.Decided(a, d.decision)
	err := d.append(r)
	return d.decision, r.ID, err
}

func (d *daemon) append(records ...*audit.Record) error {
	return d.store.Commit(func(tx *audit.Tx) (err error) {
		for _, r := range records {
			err = errors.Join(err, tx.Append(r))
		}
		return err
	})
}

func (d *daemon) Store() (*audit.Store, error) { return d.store, d.storeErr }
func (d *daemon) Approvals() approval.Desk     { return d.desk }
func (d *daemon) Status() Status               { return d.state }
func (d *daemon) Stop()                        { close(d.stopped) }
func (d *daemon) Limits() []budget.Limits {
	return []budget.Limits{{Layer: action.LayerUser, Budgets: []budget.Budget{{LimitUSD: 5}}}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T) (*daemon, *Client) {
	t.Helper()
	store, err := audit.Open(filepath.Join(t.TempDir(), "policyd.db"))
	must(t, err)
	d := &daemon{store: store, stopped: make(chan struct{})}
	listener, server := bufconn.Listen(1<<20), NewServer(d)
	d.server = server
	go func() { _ = server.Serve(listener) }()
	c, err := NewClient(func(ctx context.Context) (net.Conn, error) { return listener.DialContext(ctx) })
	must(t, err)
	t.Cleanup(func() { _ = c.Close(); server.Stop(); _ = store.Close() })
	return d, c
}

// evaluate sends a request written as it would be for grpcurl.
func evaluate(t *testing.T, c *Client, text string) (*pb.EvaluateResponse, error) {
	t.Helper()
	req := new(pb.EvaluateRequest)
	must(t, protojson.Unmarshal([]byte(text), req))
	return c.rpc.Evaluate(t.Context(), req)
}

const who = `{"session":"s","cwd":"/w",`

func TestEvaluateBuildsTheAction(t *testing.T) {
	d, c := serve(t)
	d.decision.Result = action.Result{Verdict: action.Deny, Layer: action.LayerUser, Rule: "r", Reason: "bad \xff", Instead: "i"}
	for i, tc := range [][2]string{
		{`"command":"ls"}`, "command Bash /w ls"},
		{`"command":"ls","tool":"sh","workspace":"/top"}`, "command sh /top ls"},
		{`"read_path":"link/../a"}`, "read Read /w read /w/link/../a"},
		{`"write_path":"/a"}`, "write Write /w write /a"},
		{`"url":"https://Example.com/x?y","method":"post"}`, "fetch WebFetch /w reach POST example.com/x"},
		{`"tool":"mcp__a__b","args":{"n":1}}`, "mcp mcp__a__b /w "},
		{`"tool":"deploy"}`, "tool deploy /w "},
	} {
		resp, err := evaluate(t, c, who+tc[0])
		must(t, err)
		got := strings.Join([]string{string(d.asked.Kind), d.asked.Tool, d.origin, d.asked.Command}, " ")
		for _, e := range d.asked.Effects {
			got += e.String()
		}
		if got != tc[1] {
			t.Errorf("%s: got %q, want %q", tc[0], got, tc[1])
		}
		if resp.GetVerdict() != "deny" || resp.GetReason() != "bad \uFFFD" || resp.GetInstead() != "i" || resp.GetRecordId() != strconv.Itoa(i+1) {
			t.Errorf("%s: answered %v", tc[0], resp)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	d, c := serve(t)
	for text, want := range map[string]string{
		`{"cwd":"/w","command":"ls"}`:                  "session is required",
		`{"session":"s","cwd":"w","command":"ls"}`:     "cwd must be an absolute path",
		who + `"workspace":"w","command":"ls"}`:        "workspace must be an absolute path",
		who + `"harness":"h"}`:                         "give a command",
		who + `"command":" "}`:                         "command is empty",
		who + `"tool":"Bash","args":{"command":"ls"}}`: "needs the field command",
		who + `"read_path":"~/.ssh/id"}`:               "expand it",
		who + `"write_path":"a\u0000b"}`:               "no NUL",
		who + `"url":"example.com"}`:                   "needs a scheme",

		who + `"tool":"` + strings.Repeat("t", 300) + `"}`:                                         "tool is longer",
		who + `"command":"` + strings.Repeat("x", 5<<20) + `"}`:                                    "1 MiB",
		who + `"tool":"t","args":{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}}`: "nested",
	} {
		if _, err := evaluate(t, c, text); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
	if d.asked.Kind != "" {
		t.Errorf("the daemon was asked about %+v", d.asked)
	}
	if _, err := evaluate(t, c, who+`"tool":"panic"}`); status.Code(err) != codes.Internal {
		t.Errorf("a panic gave %v", err)
	}
	if _, _, err := c.Get(t.Context(), "9"); status.Code(err) != codes.NotFound || strings.Contains(err.Error(), "rpc error") {
		t.Errorf("a missing record gave %v", err)
	}
}

// fill sets every field that has a JSON form.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1e9, 7).UTC()))
			return
		}
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				fill(value)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), item)
	case reflect.String, reflect.Interface:
		v.Set(reflect.ValueOf("text").Convert(v.Type()))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// A field added to a Go type fails this test until the .proto has it too.
func TestEveryFieldCrossesTheWire(t *testing.T) {
	d, c := serve(t)
	var record audit.Record
	fill(reflect.ValueOf(&record).Elem())
	fill(reflect.ValueOf(&d.state).Elem())
	record.Ref = "1"
	must(t, d.append(&audit.Record{Kind: "command"}, &record))
	d.state.Records = 2
	if got, _, err := c.Get(t.Context(), "2"); err != nil || !reflect.DeepEqual(got, &record) {
		t.Errorf("error %v\n got %+v\nwant %+v", err, got, &record)
	}
	if got, err := c.Status(t.Context()); err != nil || !reflect.DeepEqual(got, d.state) {
		t.Errorf("error %v\n got %+v\nwant %+v", err, got, d.state)
	}
}

func TestHugeRecordsFitInAMessage(t *testing.T) {
	d, c := serve(t)
	d.decision.Reason = strings.Repeat("r", 5<<20)
	d.decision.Parts = slices.Repeat([]action.Part{{Text: strings.Repeat("p", 200)}}, 30_000)
	command := strings.Repeat("x", action.MaxCommandBytes)
	resp, err := evaluate(t, c, who+`"command":"`+command+`"}`)
	if must(t, err); !slices.Equal(resp.GetTruncated(), []string{"parts", "reason"}) {
		t.Errorf("truncated: %v", resp.GetTruncated())
	}
	for range 5 {
		must(t, d.append(&audit.Record{Kind: "request", Ref: "1", Command: strings.Repeat("a\xff", 1<<20)}))
	}
	record, related, err := c.Get(t.Context(), "1")
	if must(t, err); record.Command != command || len(related) != 5 || !slices.Contains(related[4].Truncated, "command") {
		t.Errorf("got a command of %d bytes and %d requests", len(record.Command), len(related))
	}
}

func TestReportedUsageShowsInTheBudget(t *testing.T) {
	_, c := serve(t)
	const sessions = 250 // more than a page
	for i := range sessions + 1 {
		resp, err := c.rpc.ReportUsage(t.Context(), &pb.ReportUsageRequest{
			Session: strconv.Itoa(i % sessions), RequestId: "r", InputTokens: 7, Cost: &pb.ReportUsageRequest_CostMicros{CostMicros: 134550},
		})
		if must(t, err); resp.GetSession().GetCostUsd() != 0.13455 {
			t.Fatalf("got %v", resp)
		}
	}
	if _, err := c.rpc.ReportUsage(t.Context(), &pb.ReportUsageRequest{Session: "s", InputTokens: 7}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("tokens without a cost gave %v", err)
	}
	all, err := c.Budget(t.Context(), "")
	if must(t, err); len(all) != sessions || all[0].InputTokens != 7 || all[0].Limits[0].String() != "$0.13455 of $5.00" {
		t.Errorf("got %d sessions, the first %+v", len(all), all[0])
	}
	if one, err := c.Budget(t.Context(), "7"); err != nil || len(one) != 1 || one[0].ID != "7" {
		t.Errorf("got %+v, %v", one, err)
	}
}

func TestStatusAndStopNeedNoLog(t *testing.T) {
	d, c := serve(t)
	d.storeErr = audit.ErrDamaged
	if state, err := c.Status(t.Context()); err != nil || state.LogProblem != "damaged" {
		t.Errorf("got %+v, %v", state, err)
	}
	if err := c.Query(t.Context(), audit.Query{}, nil); status.Code(err) != codes.DataLoss {
		t.Errorf("a query gave %v", err)
	}
	must(t, c.Stop(t.Context()))
	<-d.stopped
}

func TestHealthAndReflection(t *testing.T) {
	_, c := serve(t)
	const name = "policyd.v1.PolicyService"
	health, err := healthpb.NewHealthClient(c.conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: name})
	if must(t, err); health.GetStatus() != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("health is %v", health)
	}
	stream, err := reflectionpb.NewServerReflectionClient(c.conn).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, stream.Send(&reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: name},
	}))
	described, err := stream.Recv()
	if must(t, err); len(described.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("reflection gave %v", described)
	}
}
