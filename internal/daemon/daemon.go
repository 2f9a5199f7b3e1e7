// Package daemon is the pipeline and its sockets: a payload becomes an action,
// the action a decision, the decision a record, and only then a reply. It is the
// one package that knows all the others.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/approval/notify"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/egressproxy"
	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/harness/claudecode"
	"github.com/policyd/policyd/internal/harness/codex"
	"github.com/policyd/policyd/internal/harness/pi"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/omnibox"
	"github.com/policyd/policyd/internal/wire"
)

// grace is how long a stopping daemon waits for the decisions under way.
const grace = 4 * time.Second

// Options configure a daemon.
type Options struct {
	Home    home.Dir
	Site    harness.Site
	Version string
	Log     zerolog.Logger
	// Ready is called once both sockets accept connections.
	Ready func()
}

type daemon struct {
	Options
	started time.Time
	stop    context.CancelFunc

	machine  *engine.Machine
	engine   *engine.Engine
	adapters map[string]harness.Adapter
	boxes    *omnibox.Pool
	proxy    *egressproxy.Proxy
	desk     *approval.Queue
	notifier *notify.Notifier

	sessions  sessions
	tickets   tickets
	running   running
	published published

	importing sync.Mutex
	storeMu   sync.Mutex
	store     *audit.Store
	// deciding is read-locked by each hook connection until it has its answer.
	deciding   sync.RWMutex
	boxProblem atomic.Pointer[string]
	// exiting is read-locked by each exit record until it is committed.
	exiting sync.RWMutex
}

// Serve runs the daemon until ctx ends or a client stops it. Commands that are
// running, and their boxes, outlive it.
func Serve(ctx context.Context, opts Options) error {
	lock, err := claim(opts.Home)
	if err != nil {
		return err
	}
	defer lock.Close()

	d := &daemon{Options: opts, started: time.Now()}
	ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()
	if err := d.assemble(); err != nil {
		return err
	}
	defer d.close()

	calls, err := d.listen(opts.Home.Socket())
	if err != nil {
		return err
	}
	hooks, err := d.listen(opts.Home.HookSocket())
	if err != nil {
		return errors.Join(err, calls.Close())
	}
	server := api.NewServer(backend{d})
	go func() {
		if err := server.Serve(calls); err != nil {
			d.Log.Error().Err(err).Msg("the gRPC socket failed")
		}
		d.stop()
	}()
	go d.serveHooks(hooks, new(atomic.Int32))
	go d.tend(ctx)
	go d.keepPublishing(ctx)
	d.Log.Info().Str("version", d.Version).Str("home", string(d.Home)).Int("pid", os.Getpid()).Msg("started")
	opts.Ready()

	<-ctx.Done()
	_ = hooks.Close()
	d.desk.Close() // calls that wait for a person are refused at once, and stay queued
	drained := make(chan struct{})
	go func() {
		d.deciding.Lock()
		defer d.deciding.Unlock()
		server.GracefulStop()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(grace):
		server.Stop()
	}
	return nil
}

// claim makes this process the home's one daemon.
func claim(dir home.Dir) (*os.File, error) {
	if err := dir.Make(); err != nil {
		return nil, err
	}
	running := fmt.Errorf("a daemon is already running for %s; `policyd stop` ends it", dir)
	if socket, err := endpoint.Dial(dir.HookSocket()); err == nil {
		return nil, errors.Join(running, socket.Close())
	}
	// One that holds the lock and has no socket is starting, or about to exit.
	lock, err := wire.Lock(dir.Lock(), time.Now().Add(grace+time.Second))
	if errors.Is(err, wire.ErrLocked) {
		return nil, running
	} else if err != nil {
		return nil, err
	}
	// The id is a courtesy to people; a full disk must not keep the daemon from saying so.
	_ = lock.Truncate(0)
	fmt.Fprintln(lock, os.Getpid())
	return lock, nil
}

func (d *daemon) assemble() (err error) {
	environ := wire.DaemonEnviron()
	if d.machine, err = engine.ThisMachine(d.Home, environ); err != nil {
		return err
	}
	own := d.machine.Own()
	d.desk = approval.NewQueue(d.openStore, d.Home.State()+"/grants.json")
	d.notifier = notify.New(func() (string, bool) {
		s := d.engine.Policy("").Settings().Approvals
		return s.Webhook, s.Notify
	}, d.Log)
	d.adapters = map[string]harness.Adapter{claudecode.Name: claudecode.New(d.Site), codex.Name: codex.New(d.Site), pi.Name: pi.New(d.Site)}
	d.boxes = omnibox.NewPool(omnibox.Options{Hook: d.Site.Hook, RunDir: own.Home + "/run/boxes", Path: os.Getenv("PATH"), Undone: d.undone})
	d.proxy = egressproxy.New(egressproxy.Options{
		Dir: d.Home.State() + "/proxy", BundleDir: d.bundleDir(), Environ: environ, Log: d.Log,
		Judge: judge{d}, Settings: d.proxySettings, Remotes: d.remotes, HostPort: d.opensHostPort, Observe: d.machine.Registry.Observe, Registry: d.machine.Registry.Configured,
	})
	d.event(&audit.Record{Kind: audit.KindDaemon, Detail: "started, version " + d.Version})
	d.engine = engine.New(engine.Options{Home: d.Home, Managed: home.Managed(), UserHome: d.machine.Home(), Loaded: d.loaded, Log: d.Log})
	d.importMissed()
	for _, id := range d.boxes.Sessions() {
		if err := d.serveProxy(id); err != nil {
			d.Log.Error().Err(err).Str("session", id).Msg("cannot serve a running session's proxy")
		}
	}
	return nil
}

func (d *daemon) close() {
	d.awaitExits()
	d.engine.Close()
	d.proxy.Close()
	d.event(&audit.Record{Kind: audit.KindDaemon, Detail: "stopped"})
	if store, err := d.openStore(); err == nil {
		_ = store.Close()
	}
	_, _ = os.Remove(d.Home.Socket()), os.Remove(d.Home.HookSocket())
	d.Log.Info().Msg("stopped")
}

// loaded records a change of policy, and cuts the connections that it forbids.
func (d *daemon) loaded(s *engine.Source) {
	r := &audit.Record{Kind: audit.KindPolicy, Detail: "loaded " + s.Dir}
	if r.Layer = s.Layer; s.Revision != nil {
		r.Revision = s.Revision.ID
	}
	if s.Err != nil {
		r.Detail = "failed to load: " + s.Err.Error()
	}
	d.Log.Info().Str("layer", string(s.Layer)).Str("revision", r.Revision).Msg(r.Detail)
	d.event(r)
	go d.proxy.Recheck(judge{d}.stillAllows)
}

func listen(path string) (net.Listener, error) {
	f, err := endpoint.Listen(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return net.FileListener(f)
}
