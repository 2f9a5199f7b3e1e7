// Command grpc is a home-made agent loop under policyd. Its model is a stand-in:
// it reads a turn from each line of standard input, and prints each result.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/policyd/policyd/proto/policyd/v1"
)

// turn is one reply of the model: a tool call, and what the reply cost.
type turn struct {
	Tool    string  `json:"tool"`
	Command string  `json:"command"`
	Path    string  `json:"path"`
	Text    string  `json:"text"`
	CostUSD float64 `json:"cost_usd"`
}

// result is what the model is told.
type result struct {
	Output string `json:"output"`
	Error  string `json:"error,omitempty"`
}

type agent struct {
	policy       pb.PolicyServiceClient
	session, cwd string
}

func main() {
	if err := run(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model io.Reader, out io.Writer) error {
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	a := agent{policy: pb.NewPolicyServiceClient(conn), session: "loop-" + rand.Text(), cwd: cwd}
	for turns := json.NewDecoder(model); ; {
		var t turn
		if err := turns.Decode(&t); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		output, err := a.take(ctx, t)
		r := result{Output: string(output)}
		if err != nil {
			r.Error = err.Error()
		}
		if err := json.NewEncoder(out).Encode(r); err != nil {
			return err
		}
	}
}

// connect uses `policyd status`, which starts the daemon and names its socket.
func connect(ctx context.Context) (*grpc.ClientConn, error) {
	cmd := exec.CommandContext(ctx, "policyd", "status", "--json")
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var status struct{ Socket string }
	if err := json.Unmarshal(text, &status); err != nil {
		return nil, err
	}
	return grpc.NewClient("unix:"+status.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

func (a agent) take(ctx context.Context, t turn) ([]byte, error) {
	_, err := a.policy.ReportUsage(ctx, &pb.ReportUsageRequest{Session: a.session, Cost: &pb.ReportUsageRequest_CostUsd{CostUsd: t.CostUSD}})
	if err != nil {
		return nil, err
	}
	switch t.Tool {
	case "shell":
		// policyd run decides and boxes. An Evaluate before it would count the call twice.
		return exec.CommandContext(ctx, "policyd", "run", "--session", a.session, "--", "sh", "-c", t.Command).CombinedOutput()
	case "read":
		if err := a.permit(ctx, &pb.EvaluateRequest{Target: &pb.EvaluateRequest_ReadPath{ReadPath: t.Path}}); err != nil {
			return nil, err
		}
		return os.ReadFile(t.Path)
	case "write":
		if err := a.permit(ctx, &pb.EvaluateRequest{Target: &pb.EvaluateRequest_WritePath{WritePath: t.Path}}); err != nil {
			return nil, err
		}
		return nil, os.WriteFile(t.Path, []byte(t.Text), 0o644)
	}
	return nil, fmt.Errorf("there is no tool %q; use shell, read or write", t.Tool)
}

// permit returns nil only for an allow: no answer is a denial.
func (a agent) permit(ctx context.Context, req *pb.EvaluateRequest) error {
	req.Session, req.Cwd = a.session, a.cwd
	resp, err := a.policy.Evaluate(ctx, req)
	if err == nil && resp.GetVerdict() != "allow" {
		err = fmt.Errorf("%s by rule %s: %s %s", resp.GetVerdict(), resp.GetRule(), resp.GetReason(), resp.GetInstead())
	}
	return err
}
