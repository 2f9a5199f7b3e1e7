package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
)

// exitBlock is the status by which a hook blocks a call, in every harness.
const exitBlock = 2

// spareAcceptors is how many goroutines stay waiting for hooks.
const spareAcceptors = 2

// serveHooks accepts hooks and answers each on the goroutine that accepted it,
// starting another only when none is left waiting. A new goroutine would have to
// be woken, and to grow its stack to OPA's depth, on every call.
func (d *daemon) serveHooks(l net.Listener, waiting *atomic.Int32) {
	for waiting.Add(1) <= spareAcceptors {
		conn, err := l.Accept()
		last := waiting.Add(-1) == 0
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			d.Log.Error().Err(err).Msg("cannot accept a hook")
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if last {
			go d.serveHooks(l, waiting)
		}
		d.serveHook(conn)
	}
	// The others may have left meanwhile, each counting on this one to stay.
	if waiting.Add(-1) == 0 {
		go d.serveHooks(l, waiting)
	}
}

// serveHook answers one client. If it fails to, the client blocks the call.
func (d *daemon) serveHook(socket net.Conn) {
	defer socket.Close()
	defer func() {
		if fault := recover(); fault != nil {
			d.Log.Error().Interface("panic", fault).Bytes("stack", debug.Stack()).Msg("a hook failed")
		}
	}()
	deadline := time.Now().Add(wire.Deadline)
	conn := wire.NewConn(socket)
	var req wire.Request
	if err := errors.Join(socket.SetDeadline(deadline), conn.Receive(&req)); err != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	limit := time.AfterFunc(time.Until(deadline), cancel)
	defer limit.Stop()
	command, err := d.answer(mayWait(ctx, holdClient(socket, conn, limit)), conn, req)
	if command == nil {
		return
	}
	end := wire.Ended{Exit: -1, Fault: "its client went away"}
	if err == nil && socket.SetDeadline(time.Time{}) == nil {
		var reported wire.Ended
		if conn.Receive(&reported) == nil {
			end = reported
		}
	}
	_ = conn.Send(wire.Response{Stderr: d.finish(command, end)})
}

// answer sends the response to a request, and returns the command that it starts, if any.
func (d *daemon) answer(ctx context.Context, conn *wire.Conn, req wire.Request) (*command, error) {
	d.deciding.RLock()
	defer d.deciding.RUnlock()
	var resp wire.Response
	var cmd *command
	var err error
	adapter := d.adapters[req.Harness]
	switch {
	case req.Op == wire.OpRun:
		resp, cmd, err = d.run(ctx, req)
	case req.Op == wire.OpEnded:
		resp, err = d.endedLate(req)
	case req.Op == wire.OpExplain, req.Op == wire.OpExplainJSON:
		resp = d.explainRun(ctx, req)
	case adapter == nil:
		err = fmt.Errorf("policyd knows no harness %q; it knows %s", req.Harness, strings.Join(slices.Sorted(maps.Keys(d.adapters)), ", "))
	case req.Op == wire.OpShell:
		resp, cmd, err = d.shell(ctx, adapter, req)
	case req.Op == wire.OpHook:
		resp, err = d.hook(ctx, adapter, req)
	default:
		err = fmt.Errorf("this daemon does not know the request %q; restart it with `policyd stop`", req.Op)
	}
	if err != nil {
		d.event(d.refusal(action.Action{Harness: req.Harness, Session: req.Session, Cwd: req.Cwd}, ruleBadInput, err.Error()))
		resp = notRun(err.Error())
		if req.Op == wire.OpHook {
			resp = wire.Response{Stderr: "policyd blocked this call: " + plain.Line(err.Error()) + "\n", Exit: exitBlock}
		}
	}
	return cmd, conn.Send(resp)
}

func (d *daemon) hook(ctx context.Context, adapter harness.Adapter, req wire.Request) (wire.Response, error) {
	ev, err := adapter.Parse(req.Payload, caller(req))
	if err != nil {
		return wire.Response{}, err
	}
	a, origin := ev.Action, cmp.Or(ev.Origin, ev.Action.Cwd)
	var r ruling
	switch ev.Type {
	case harness.Proposed:
		// A turn that the user interrupts ends with no word of its batch.
		d.refund(d.tickets.void(a.Session, func(k *ticket) bool {
			return !k.started && k.question.Action.Agent == a.Agent && k.question.Action.Turn != a.Turn
		})...)
		r = d.decideEvent(ctx, ev)
		if ev.CanAsk = r.inDialog; r.inDialog || r.granted() || r.Verdict == action.Allow && a.Kind == action.KindCommand {
			d.issue(r, ev.MayDropAsk)
		}
	case harness.SettingsChange:
		if ev.Objection != nil {
			record := d.refusal(a, ev.Objection.Rule, ev.Objection.Reason)
			record.Tool = cmp.Or(record.Tool, ev.Name)
			d.event(record)
		}
	case harness.SessionStart:
		// A log that cannot be written is reported by the first call that it blocks.
		_, _ = d.frame(a, origin)
	case harness.DialogShown:
		d.tickets.shown(a)
	case harness.CallRan:
		if k := d.tickets.ran(a.Session, a.Call); k != nil {
			r.Decision = k.settle()
		}
	case harness.CallRefused:
		d.refund(d.tickets.void(a.Session, func(k *ticket) bool { return !k.started && k.question.Action.Call == a.Call })...)
	case harness.BatchEnded:
		d.refund(d.tickets.void(a.Session, func(k *ticket) bool { return !k.started && k.question.Action.Agent == a.Agent })...)
	case harness.SessionEnd:
		d.endSession(a.Session)
		if err := d.desk.EndSession(a.Session); err != nil {
			d.Log.Error().Err(err).Msg("cannot end a session's grants")
		}
	case harness.Ignored:
	}
	reply := adapter.Reply(ev, r.Decision)
	return wire.Response{Stdout: reply.Stdout, Stderr: reply.Stderr, Exit: reply.Exit}, nil
}

func caller(req wire.Request) harness.Caller {
	env := make(map[string]string, len(req.Env))
	for _, pair := range req.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return harness.Caller{Env: env, Cwd: req.Cwd, Parent: req.Parent}
}
