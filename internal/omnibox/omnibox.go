// Package omnibox confines approved commands. It turns a job into one
// specification of what may be read and written, has the system's back end make
// a plan of it for package launch, and afterwards undoes what a box cannot prevent.
package omnibox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/zone"
)

// ProxyAddr is where the relay listens in every box.
const ProxyAddr = "127.0.0.1:18473"

// DefaultIdle is how long a session's processes outlive its last command.
const DefaultIdle = 2 * time.Hour

// Options say where a pool finds its programs and keeps its state.
type Options struct {
	Hook   string        // absolute path of policyd-hook
	RunDir string        // a private directory, which no box can see
	Path   string        // the daemon's PATH
	Idle   time.Duration // DefaultIdle if zero
	// Undone, if set, is told of the repairs that no command is left to report.
	Undone func(lines []string)
}

// Job is one command to be boxed.
type Job struct {
	Session string // any text
	Zones   *zone.Map
	Cwd     string
	Argv    []string

	Env     []string // the caller's; what looks secret is dropped
	KeepEnv []string // names, or patterns such as "MY_*", that are kept all the same
	SetEnv  []string // NAME=value; these win

	// Hidden and ReadOnly are denials, which nothing here lifts.
	Hidden, ReadOnly []Rule
	// Spared gives the patterns that a denial makes exceptions for.
	Spared map[Rule][]string
	// Writable and Readable lift the box's defaults. A Readable that names one
	// path inside policyd's home, such as the CA bundle, opens that too.
	Writable, Readable []Rule
	// Ceiling, if set, caps what the defaults and Writable let the command write.
	Ceiling *Ceiling
	// Approved effects widen the box for this command.
	Approved []action.Effect
	// HostPorts are loopback ports that the relay forwards by way of the proxy,
	// from now until the session ends. The proxy judges each connection.
	HostPorts []int
}

// Rule names some paths and says why.
type Rule struct {
	Pattern string // an absolute path or doublestar glob; "dir/**" covers dir
	Why     string
}

// Pool keeps one computer for each session. It is safe for concurrent use.
type Pool struct {
	opts  Options
	globs globCache
	// listings and links are what surveys found in directories and in git indexes.
	listings memo[listing]
	links    memo[[]string]
	// noLandlock makes this kernel behave as an older one.
	noLandlock bool

	mu       sync.Mutex
	sessions map[string]*session // by directory
}

// session is the daemon's side of one computer. What must survive a restart is in dir.
type session struct {
	dir      string
	mu       sync.Mutex
	state    *state
	restored []restoration
	// left are the watches of commands that have ended, or that an earlier daemon started.
	left    []*repair
	adopted bool
	// untold are the repairs made since a command last ended.
	untold []string
}

// NewPool returns a pool that adopts whatever sessions live in opts.RunDir.
func NewPool(opts Options) *Pool {
	if opts.Idle == 0 {
		opts.Idle = DefaultIdle
	}
	opts.RunDir = zone.Resolve(opts.RunDir)
	return &Pool{opts: opts, sessions: map[string]*session{}}
}

// Run is a command that is ready to start.
type Run struct {
	Plan launch.Plan

	finish func() []string
	spec   *spec
}

// Finish undoes what the command did to guarded files that no mount could
// protect, and returns a line for each repair. What it removes, it first saves.
func (r *Run) Finish() []string {
	if r.finish == nil {
		return nil
	}
	return r.finish()
}

// Prepare starts or adopts the session's computer and plans one command in it.
func (p *Pool) Prepare(ctx context.Context, job Job) (*Run, error) {
	if job.Zones == nil || len(job.Argv) == 0 || !filepath.IsAbs(job.Cwd) {
		return nil, errors.New("a boxed command needs a program, an absolute working directory and a map of zones")
	}
	s := p.session(p.dir(job.Session))
	s.mu.Lock()
	defer s.mu.Unlock()

	s.recheck(p)
	pid, err := s.join(job.HostPorts)
	if err != nil {
		return nil, err
	}
	if pid == 0 {
		s.state = &state{Session: []byte(job.Session), Past: readPast(job.Zones)}
	}
	spec, err := p.specify(ctx, job, s.state.Past)
	if err != nil {
		return nil, err
	}
	usual := spec
	if pid == 0 && len(job.Approved) > 0 {
		job.Approved = nil
		if usual, err = p.specify(ctx, job, s.state.Past); err != nil {
			return nil, err
		}
	}
	box, err := p.plan(ctx, s, pid, usual, spec, job.HostPorts)
	if err != nil {
		return nil, err
	}
	repair, err := s.begin(p, spec)
	if err != nil {
		return nil, err
	}
	return &Run{
		Plan:   launch.Plan{Argv: job.Argv, Env: environment(job), Cwd: job.Cwd, Box: box},
		spec:   spec,
		finish: sync.OnceValue(repair.finish),
	}, nil
}

// End ends the session's computer and every process in it.
func (p *Pool) End(session string) {
	s := p.session(p.dir(session))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
	s.close(p)
}

// Sessions lists the sessions whose computer runs, and clears away the others.
// It also checks on what their background processes have done.
func (p *Pool) Sessions() []string {
	p.pruneUndone()
	var live []string
	entries, _ := os.ReadDir(filepath.Join(p.opts.RunDir, "sessions"))
	for _, e := range entries {
		s := p.session(filepath.Join(p.opts.RunDir, "sessions", e.Name()))
		s.mu.Lock()
		if !s.alive() {
			s.close(p)
		} else if s.patrol(p); s.load() == nil {
			live = append(live, string(s.state.Session))
		}
		s.mu.Unlock()
	}
	return live
}

// ProxySocket is where the daemon serves the session's proxy. Its directory
// exists from Prepare until the session ends.
func (p *Pool) ProxySocket(session string) string {
	return filepath.Join(p.dir(session), launch.ProxySocket)
}

func (p *Pool) dir(session string) string {
	sum := sha256.Sum256([]byte(session))
	return filepath.Join(p.opts.RunDir, "sessions", hex.EncodeToString(sum[:12]))
}

func (p *Pool) session(dir string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions[dir] == nil {
		p.sessions[dir] = &session{dir: dir}
	}
	return p.sessions[dir]
}

// find looks for a program on the daemon's PATH. The system's copy comes first:
// AppArmor profiles attach to it, and no box can have written it.
func (p *Pool) find(program, pkg string) (string, error) {
	for _, dir := range append([]string{"/usr/bin"}, filepath.SplitList(p.opts.Path)...) {
		path := filepath.Join(dir, program)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("the box needs %s, which is not on the daemon's PATH; install the package %s (for example `sudo apt install %[2]s`)", program, pkg)
}
