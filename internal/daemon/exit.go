package daemon

import "github.com/policyd/policyd/internal/audit"

// recordEnd records a command's exit, then its repairs. A plain exit is committed
// while the client leaves, since no verdict and no undoing depends on it.
func (d *daemon) recordEnd(records ...*audit.Record) {
	if len(records) > 1 {
		d.event(records...)
		return
	}
	d.exiting.RLock()
	go func() {
		defer d.exiting.RUnlock()
		d.event(records...)
	}()
}

// awaitExits returns once the log has the exit of every command whose client has left.
func (d *daemon) awaitExits() {
	d.exiting.Lock()
	defer d.exiting.Unlock()
}
