package daemon

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/shell"
	"github.com/policyd/policyd/internal/wire"
)

// Rules that the daemon reports for faults outside policy.
const (
	ruleLog      = "log-unwritable"
	ruleBadInput = "bad-input"
	ruleNoDaemon = "daemon-unavailable"
)

// openStore returns the log. One that would not open is tried again at each
// call, so the daemon recovers as soon as the cause is mended.
func (d *daemon) openStore() (*audit.Store, error) {
	d.storeMu.Lock()
	defer d.storeMu.Unlock()
	var err error
	if d.store == nil {
		d.store, err = audit.Open(d.Home.Store())
	}
	return d.store, err
}

func (d *daemon) commit(fn func(*audit.Tx) error) error {
	store, err := d.openStore()
	if err != nil {
		return err
	}
	return store.Commit(fn)
}

func (d *daemon) view(fn func(*audit.Tx) error) error {
	store, err := d.openStore()
	if err != nil {
		return err
	}
	return store.View(fn)
}

// event records something that no verdict waits on.
func (d *daemon) event(records ...*audit.Record) {
	err := d.commit(func(tx *audit.Tx) error {
		for _, r := range records {
			if err := tx.Append(r); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		d.Log.Error().Err(err).Str("kind", records[0].Kind).Msg("cannot record")
	}
}

// unrecorded is the answer when a decision cannot be recorded.
func (d *daemon) unrecorded(err error) action.Decision {
	d.Log.Error().Err(err).Msg("cannot record a decision")
	reason := fmt.Sprintf("The decision log cannot be written, so nothing may run: %v", err)
	if !strings.Contains(reason, d.Home.Store()) {
		reason += " (" + d.Home.Store() + ")"
	}
	return engine.Refusal(action.LayerHardline, ruleLog, reason)
}

// refusal is the record of a denial that policy had no part in.
func (d *daemon) refusal(a action.Action, rule, reason string) *audit.Record {
	if a.Kind == "" {
		a.Kind = action.KindTool
	}
	r := audit.Decided(a, engine.Refusal(action.LayerHardline, rule, reason))
	r.User = d.machine.User
	return r
}

// importMissed moves into the log the calls that clients refused while no daemon answered.
func (d *daemon) importMissed() {
	d.importing.Lock()
	defer d.importing.Unlock()
	notes, _ := os.ReadDir(d.Home.Missed())
	for _, note := range notes {
		if filepath.Ext(note.Name()) != ".json" {
			continue
		}
		path := filepath.Join(d.Home.Missed(), note.Name())
		var missed wire.Missed
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &missed) != nil {
			continue
		}
		a, proposed := d.describe(missed.Request)
		r := d.refusal(a, ruleNoDaemon, missed.Reason)
		r.Detail = "refused at " + missed.Time.UTC().Format(time.RFC3339)
		if proposed && d.commit(func(tx *audit.Tx) error { return tx.Append(r) }) != nil {
			return
		}
		_ = os.Remove(path)
	}
}

// describe says as much as can be said of a request, and whether it proposed an action.
func (d *daemon) describe(req wire.Request) (action.Action, bool) {
	a := action.Action{Harness: req.Harness, Session: req.Session, Cwd: req.Cwd}
	adapter := d.adapters[req.Harness]
	switch {
	case req.Op == wire.OpRun:
		a.Kind, a.Harness, a.Tool, a.Command, a.Outside = action.KindCommand, "run", "run", shell.Quote(req.Argv), req.Outside
	case req.Op == wire.OpExplain, req.Op == wire.OpExplainJSON:
		return a, false
	case req.Op == wire.OpShell:
		a.Kind, a.Command = action.KindCommand, string(req.Payload)
	case adapter != nil:
		if ev, err := adapter.Parse(req.Payload, caller(req)); err == nil {
			return ev.Action, ev.Type == harness.Proposed
		}
	}
	return a, true
}
