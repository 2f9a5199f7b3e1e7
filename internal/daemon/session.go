package daemon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/zone"
)

const (
	sessionBucket = "sessions"
	// maxCachedSessions bounds memory; the rest are read from the store.
	maxCachedSessions = 1024
)

// session is what is fixed when an agent's session begins. Its JSON form is the stored one.
type session struct {
	Workspace zone.Workspace `json:"workspace"`
}

type sessions struct {
	mu     sync.Mutex
	cached map[string]session
}

// workspace returns a session's workspace as it is now. A session that is new
// begins at origin, and keeps that workspace whatever it later claims.
func (d *daemon) workspace(id, origin string) (zone.Workspace, error) {
	d.sessions.mu.Lock()
	s, known := d.sessions.cached[id]
	d.sessions.mu.Unlock()
	if !known {
		fresh := session{zone.FindWorkspace(origin, d.machine.Home())}
		err := d.commit(func(tx *audit.Tx) error {
			if stored, err := tx.Get(sessionBucket, id, &s); stored || err != nil {
				return err
			}
			s = fresh
			return tx.Put(sessionBucket, id, s)
		})
		if err != nil {
			return zone.Workspace{}, err
		}
		d.sessions.keep(id, s)
	}
	return s.Workspace.Refreshed(d.machine.Home()), nil
}

func (c *sessions) keep(id string, s session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cached == nil || len(c.cached) >= maxCachedSessions {
		c.cached = map[string]session{}
	}
	c.cached[id] = s
}

func (c *sessions) forget(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.cached, id)
}

// adopt lets a session that has no workspace keep the directories in which a
// person let it write, so that it asks once for each.
func (d *daemon) adopt(tx *audit.Tx, id string, approved []action.Effect) error {
	var s session
	if found, err := tx.Get(sessionBucket, id, &s); !found || s.Workspace.Root != "" {
		return err
	}
	for _, e := range approved {
		dir := e.Path
		if info, err := os.Stat(dir); e.Op != action.OpCreate && (err != nil || !info.IsDir()) {
			dir = filepath.Dir(dir)
		}
		ordinary := e.Type == action.Write && e.Zone == action.ZoneHome && len(e.Tags) == 0
		if ordinary && dir != d.machine.Home() && !strings.Contains(dir[len(d.machine.Home()):], "/.") && !slices.Contains(s.Workspace.Trees, dir) {
			s.Workspace.Trees = append(s.Workspace.Trees, dir)
		}
	}
	d.sessions.keep(id, s)
	return tx.Put(sessionBucket, id, s)
}

// endSession ends a session's processes and voids its tickets and placeholders.
// Its workspace and counts stay stored, since a session can be resumed.
func (d *daemon) endSession(id string) {
	d.refund(d.tickets.void(id, func(*ticket) bool { return true })...)
	d.sessions.forget(id)
	d.boxes.End(id)
	d.stopProxy(id)
}
