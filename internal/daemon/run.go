package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/omnibox"
	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
)

// ruleRegistered allows a harness's own hooks and servers to run bare.
const ruleRegistered = "harness-configured"

// command is one that a client has been told to run.
type command struct {
	ruling
	box   *omnibox.Run // nil outside the box
	token string
	// alone is set when the command is its session's only one.
	alone    bool
	refusals refusals
	// offline is the network limit of the harness's own sandbox, if it has one.
	offline *action.Result
	// One answer is for all that a command fetches from a host. By the act's key, answers
	// holds each *approval.Reply for once, and unanswered the action.Result of each failed wait.
	answers, unanswered sync.Map
}

// run serves policyd run.
func (d *daemon) run(ctx context.Context, req wire.Request) (wire.Response, *command, error) {
	if len(req.Argv) == 0 || !filepath.IsAbs(req.Cwd) {
		return wire.Response{}, nil, errors.New("a command needs a program, and a working directory that exists")
	}
	a, _ := d.describe(req)
	a.Session = cmp.Or(req.Session, "run-"+strings.ToLower(rand.Text()[:12]))
	cmd := &command{alone: req.Session == ""}
	cmd.ruling = d.await(ctx, func(waited string) ruling {
		return d.decideNow(ctx, harness.Event{Action: a, Origin: req.Cwd}, cmd.alone, waited)
	})
	resp, cmd := d.start(ctx, cmd, harness.Script{Argv: req.Argv}, req)
	return resp, cmd, nil
}

// shell serves a harness's route into the box.
func (d *daemon) shell(ctx context.Context, adapter harness.Adapter, req wire.Request) (wire.Response, *command, error) {
	script, err := adapter.Script(string(req.Payload), caller(req))
	if err != nil {
		return wire.Response{}, nil, err
	}
	a, origin := script.Action, cmp.Or(script.Origin, script.Action.Cwd)
	cmd := new(command)
	switch {
	case script.Registered != "":
		cmd.ruling = d.registered(script)
	case script.Wrapped == "":
		// With no tool call's wrapping, it is not what a hook saw, and can claim no ticket.
		cmd.ruling = d.decide(ctx, a, origin)
	default:
		cmd.ruling = d.redeem(ctx, a, script.Wrapped, origin)
	}
	resp, cmd := d.start(ctx, cmd, script, req)
	return resp, cmd, nil
}

// registered records a hook or server of the user's own, which is not the agent's act.
func (d *daemon) registered(script harness.Script) ruling {
	a := script.Action
	a.Tool = "harness"
	r := ruling{Decision: action.Decision{Result: action.Result{
		Verdict: action.Allow, Layer: action.LayerDefault, Rule: ruleRegistered,
		Reason: "It is a hook or server listed in " + script.Registered + ", so it runs outside the box.",
	}}}
	record := audit.Decided(a, r.Decision)
	record.User = d.machine.User
	if err := d.commit(func(tx *audit.Tx) error { return tx.Append(record) }); err != nil {
		return ruling{Decision: d.unrecorded(err)}
	}
	r.record = record.ID
	return r
}

// start plans a command that was allowed, and explains one that was not.
func (d *daemon) start(ctx context.Context, cmd *command, script harness.Script, req wire.Request) (wire.Response, *command) {
	if cmd.Verdict != action.Allow {
		return notRun(explain(cmd.Result)), nil
	}
	if !cmd.Boxed {
		plan := launch.Bare(script.Argv, req.Env, req.Cwd)
		return wire.Response{Plan: &plan, Receipt: cmd.receipt()}, cmd
	}
	if err := d.box(ctx, cmd, script, req); err != nil {
		d.finish(cmd, wire.Ended{Exit: wire.ExitNotRun, Fault: err.Error()})
		return notRun(err.Error()), nil
	}
	return wire.Response{Plan: &cmd.box.Plan, Receipt: cmd.receipt()}, cmd
}

func (d *daemon) box(ctx context.Context, cmd *command, script harness.Script, req wire.Request) error {
	session := cmd.question.Action.Session
	cmd.token = rand.Text()
	proxyEnv, err := d.proxy.Env(session, cmd.token, omnibox.ProxyAddr, req.Env)
	if err != nil {
		return err
	}
	job := d.job(cmd, script, req)
	job.SetEnv = append(proxyEnv, job.SetEnv...)
	d.narrow(&job, cmd, script.Limits)
	d.leadGit(&job, cmd.token, req.Env)
	if cmd.box, err = d.boxes.Prepare(ctx, job); err != nil {
		return err
	}
	if idle := cmd.policy.Settings().Box.Idle; idle != "" {
		d.askRelay(session, launch.ControlIdle+" "+idle)
	}
	d.running.add(cmd)
	return d.serveProxy(session)
}

// job is the box that a command is to get, but for its way to the proxy.
func (d *daemon) job(cmd *command, script harness.Script, req wire.Request) omnibox.Job {
	session, zones := cmd.question.Action.Session, cmd.question.Zones
	settings, boundary := cmd.policy.Settings(), cmd.policy.Boundary(zones)
	job := omnibox.Job{
		Session: session, Zones: zones, Cwd: req.Cwd, Argv: script.Argv,
		Env: withDefaults(req.Env, d.machine.Registry.Env()), KeepEnv: settings.Box.KeepEnv, SetEnv: []string{launch.InsideVariable + "=1"},
		Hidden:   slices.Concat(regions(boundary.Hidden), literals("a credential's source", zones.Secrets...)),
		ReadOnly: regions(boundary.ReadOnly), Spared: spared(boundary),
		Writable: slices.Concat(regions(boundary.Writable), literals("the harness's shell", script.Writable...)),
		Readable: slices.Concat(regions(boundary.Readable), literals("the harness's shell", script.Readable...), literals("the proxy's CA", d.bundleDir())),
		Approved: cmd.Widens, HostPorts: boundary.HostPorts,
	}
	for _, c := range settings.Credentials {
		job.Env = slices.DeleteFunc(job.Env, func(pair string) bool { return c.From.Env != "" && strings.HasPrefix(pair, c.From.Env+"=") })
	}
	job.HostPorts = append(job.HostPorts, cmd.allowedHostPorts()...)
	return job
}

// allowedHostPorts are the loopback ports that the command names and that an
// allow rule covers, which a rule that names no port cannot open beforehand.
func (c *command) allowedHostPorts() []int {
	var ports []int
	for _, m := range c.Matches {
		if m.Verdict == action.Allow && m.Effect != nil && m.Effect.Has("loopback") && m.Effect.Port != 0 {
			ports = append(ports, m.Effect.Port)
		}
	}
	return ports
}

// finish records how a command ended, and returns what the agent should be told.
func (d *daemon) finish(cmd *command, end wire.Ended) string {
	d.running.remove(cmd)
	exit := &audit.Record{Kind: audit.KindExit, Ref: cmd.record, Detail: end.Fault}
	if end.Exit >= 0 {
		exit.Exit = &end.Exit
	}
	records, told := []*audit.Record{exit}, ""
	if cmd.Boxed && end.Exit >= 0 {
		d.boxProblem.Store(&end.Fault)
	}
	if cmd.alone {
		d.endSession(cmd.question.Action.Session)
	}
	if cmd.box != nil {
		told = cmd.blocked(end) + d.publish(cmd.question.Action.Session)
		for _, repair := range cmd.box.Finish() {
			records = append(records, &audit.Record{Kind: audit.KindRepair, Ref: cmd.record, Detail: repair})
			told += plain.Line(repair) + "\n"
		}
	}
	d.recordEnd(records...)
	return told
}

func notRun(why string) wire.Response {
	return wire.Response{Stderr: "policyd did not run this command: " + plain.Line(why) + "\n", Exit: wire.ExitNotRun}
}

func explain(r action.Result) string {
	text := fmt.Sprintf("denied by rule %s (%s layer). %s", r.Rule, r.Layer, r.Reason)
	if r.Verdict == action.Ask {
		text = fmt.Sprintf("rule %s (%s layer) asks for a person's approval, and has none. %s", r.Rule, r.Layer, r.Reason)
	}
	return strings.TrimSpace(text + " " + r.Instead)
}
