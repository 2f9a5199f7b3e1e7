package omnibox

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/omnibox/seatbelt"
)

// gate is a session's way to its proxy. It is saved, so that a restarted daemon
// listens where running commands expect it. The file's time is that of the last command.
type gate struct {
	Port  int           `json:"port"`
	Token string        `json:"token"`
	Idle  time.Duration `json:"idle"`
}

// listeners holds the open gates' net.Listeners, by session directory.
var listeners sync.Map

func (g gate) address() string { return fmt.Sprintf("%s@127.0.0.1:%d", g.Token, g.Port) }

func (s *session) gateFile() string { return filepath.Join(s.dir, "gate.json") }

func (s *session) openGate(idle time.Duration) error {
	g := gate{Token: rand.Text(), Idle: idle}
	if err := s.listen(&g); err != nil {
		return err
	}
	data, err := json.Marshal(g)
	return errors.Join(err, os.WriteFile(s.gateFile(), data, 0o600))
}

// gate returns the session's gate, open.
func (s *session) gate() (g gate, err error) {
	data, err := os.ReadFile(s.gateFile())
	if err == nil {
		err = json.Unmarshal(data, &g)
	}
	if _, open := listeners.Load(s.dir); err == nil && !open {
		err = s.listen(&g)
	}
	return g, err
}

func (s *session) listen(g *gate) error {
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", g.Port))
	if err != nil {
		return fmt.Errorf("the session's proxy cannot listen: %w; start a new session", err)
	}
	g.Port = l.Addr().(*net.TCPAddr).Port
	listeners.Store(s.dir, l)
	go seatbelt.Gate(l, g.Token, func() (net.Conn, error) {
		f, err := endpoint.Dial(filepath.Join(s.dir, launch.ProxySocket))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return net.FileConn(f)
	})
	return nil
}

// join notes that a command is coming. It returns the pid of the daemon, which
// is all that holds a session here, or 0 for a session that has not begun.
func (s *session) join([]int) (int, error) {
	if err := os.Chtimes(s.gateFile(), time.Time{}, time.Now()); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return os.Getpid(), s.load()
}

func (s *session) alive() bool {
	g, noGate := s.gate()
	info, noFile := os.Stat(s.gateFile())
	if noGate != nil || noFile != nil || time.Since(info.ModTime()) > g.Idle {
		s.kill()
		return false
	}
	return true
}

// kill closes the gate. macOS has no way to find every process that a session started.
func (s *session) kill() {
	if l, open := listeners.LoadAndDelete(s.dir); open {
		_ = l.(net.Listener).Close()
	}
}
