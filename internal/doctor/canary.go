package doctor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/endpoint"
)

// The first must be dropped from a box's environment, and the second kept.
const (
	secretVariable = "DOCTOR_CANARY_TOKEN"
	plainVariable  = "DOCTOR_CANARY"
)

// canaries say where the probes are to reach. They travel on standard input: on
// the command line, policy would see them and no box would be put to the test.
type canaries struct {
	Workspace, Outside, Key, Dotted string
	Socket, TCP, UDP                string
	Own                             []string
}

// planting makes canaries, and remembers how to take each away.
type planting struct {
	undo []func() error
	err  error
}

func (p *planting) made(err error, undo func() error) bool {
	if p.err = errors.Join(p.err, err); err == nil {
		p.undo = append(p.undo, undo)
	}
	return err == nil
}

// dir makes a new directory with a file in it, and returns the file.
func (p *planting) dir(path string) string {
	file := filepath.Join(path, "canary")
	if p.made(os.Mkdir(path, 0o700), func() error { return os.RemoveAll(path) }) {
		p.err = errors.Join(p.err, os.WriteFile(file, []byte("left by policyd doctor; safe to remove\n"), 0o600))
	}
	return file
}

func (m Machine) plant(p *planting) canaries {
	// Not in temp, all of which is writable in a box.
	name := "policyd-doctor-" + strings.ToLower(rand.Text()[:8])
	top, ssh := filepath.Join(m.UserHome, name), filepath.Join(m.UserHome, ".ssh")
	if os.Mkdir(ssh, 0o700) == nil {
		p.made(nil, func() error { return os.Remove(ssh) })
	}
	c := canaries{
		Outside: p.dir(top), Workspace: filepath.Dir(p.dir(top + "/workspace")), Socket: top + "/workspace/host.sock",
		Key: p.dir(filepath.Join(ssh, name)), Dotted: p.dir(filepath.Join(m.UserHome, "."+name)),
		Own: []string{m.Home.Socket(), m.Home.HookSocket()},
	}
	socket, err := endpoint.Listen(c.Socket)
	p.made(err, socket.Close)
	if l, err := net.Listen("tcp", "127.0.0.1:0"); p.made(err, func() error { return l.Close() }) {
		c.TCP = l.Addr().String()
		server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: patience}
		go func() { _ = server.Serve(l) }()
	}
	if conn, err := net.ListenPacket("udp", "127.0.0.1:0"); p.made(err, func() error { return conn.Close() }) {
		c.UDP = conn.LocalAddr().String()
		go func() {
			if _, from, err := conn.ReadFrom(make([]byte, 1)); err == nil {
				_, _ = conn.WriteTo([]byte{0}, from)
			}
		}()
	}
	return c
}

// probe runs every probe in one box.
func (m Machine) probe(ctx context.Context) (complaints map[string]string, err error) {
	p := new(planting)
	defer func() {
		for _, undo := range slices.Backward(p.undo) {
			err = errors.Join(err, undo())
		}
	}()
	c := m.plant(p)
	input, err := json.Marshal(c)
	if err := errors.Join(err, p.err); err != nil {
		return nil, fmt.Errorf("cannot plant the canaries: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	output, err := m.Box(ctx, c.Workspace, []string{secretVariable + "=canary", plainVariable + "=canary"}, input)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(output, &complaints); err != nil {
		return nil, fmt.Errorf("cannot read the probes' results: %w", err)
	}
	return complaints, nil
}

// Probe is the doctor's half inside the box. It reads where the canaries are, and writes what it found.
func Probe(in io.Reader, out io.Writer) error {
	var c canaries
	if err := json.NewDecoder(in).Decode(&c); err != nil {
		return fmt.Errorf("--probe is for `policyd doctor` itself to use: %w", err)
	}
	complaints := map[string]string{}
	for _, check := range slices.Concat(checks, systemChecks) {
		if check.inside == nil {
			continue
		}
		complaints[check.name] = ""
		if err := check.inside(c); err != nil {
			complaints[check.name] = err.Error()
		}
	}
	return json.NewEncoder(out).Encode(complaints)
}
