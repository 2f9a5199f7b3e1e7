package egressproxy

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/policyd/policyd/internal/credential"
	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

// keptSecrets is how many values of a changing credential are still scrubbed.
const keptSecrets = 4

// session is what the proxy keeps for one agent session.
type session struct {
	id       string
	seedFile string
	ctx      context.Context
	end      context.CancelFunc

	mu        sync.Mutex
	seed      []byte              // placeholders derive from it
	launching map[string]string   // NAME=value by name, for from.env
	secrets   map[string][]string // recent values, by credential
	route     *route
}

func (p *Proxy) session(id string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[id]; s != nil {
		return s
	}
	s := &session{id: id, seedFile: p.seedFile(id), launching: map[string]string{}, secrets: map[string][]string{}}
	s.ctx, s.end = context.WithCancel(p.ctx)
	context.AfterFunc(s.ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.route.close()
	})
	p.sessions[id] = s
	return s
}

// seedFile is named by a hash, since a session's id is whatever its harness chose.
func (p *Proxy) seedFile(id string) string {
	return filepath.Join(p.opts.Dir, "sessions", fmt.Sprintf("%x", sha256.Sum256([]byte(id))))
}

// EndSession closes a session's listeners and connections, and voids its placeholders.
func (p *Proxy) EndSession(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[id]; s != nil {
		delete(p.sessions, id)
		s.end()
		s.mu.Lock() // so that no seed is written after the removal
		defer s.mu.Unlock()
	}
	if err := os.Remove(p.seedFile(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.opts.Log.Error().Err(err).Str("session", id).Msg("cannot void the session's placeholders")
	}
}

// placeholder stands for a credential in this session. It says nothing of the secret.
func (s *session) placeholder(name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return "", errors.New("the session has ended")
	}
	if s.seed == nil {
		seed, err := readOrCreate(s.seedFile, func() ([]byte, error) { return []byte(rand.Text()), nil })
		if err != nil {
			return "", fmt.Errorf("cannot keep the session's placeholders: %w", err)
		}
		s.seed = seed
	}
	mac := hmac.New(sha256.New, s.seed)
	mac.Write([]byte(name))
	return fmt.Sprintf("policyd_%x", mac.Sum(nil)[:16]), nil
}

// keepVariable remembers one variable of a launching environment, if it is there.
func (s *session) keepVariable(name string, launching hosttool.Environ) {
	if value := launching.Get(name); value != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.launching[name] = name + "=" + value
	}
}

// secret returns c's value now, and the values that a reply could hold.
func (s *session) secret(store *credential.Store, c credential.Credential) (now string, recent []string, err error) {
	s.mu.Lock()
	launching := slices.Collect(maps.Values(s.launching))
	s.mu.Unlock()
	now, err = store.Secret(c, launching)

	s.mu.Lock()
	defer s.mu.Unlock()
	recent = s.secrets[c.Name]
	if err == nil && !slices.Contains(recent, now) {
		recent = append([]string{now}, recent[:min(len(recent), keptSecrets-1)]...)
		s.secrets[c.Name] = recent
	}
	return now, recent, err
}

// readOrCreate returns a private file's contents, making it first if need be.
func readOrCreate(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if len(data) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = create(); err != nil {
		return nil, err
	}
	return data, writeFile(path, data, 0o600)
}

func writeFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Left to itself renameio stages in the temp directory, which boxes share.
	return renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir))
}
