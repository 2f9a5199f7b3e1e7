package audit

import (
	"errors"
	"os"
)

var errReplaced = errors.New("removed or replaced while the daemon had it open")

// A job is one call of Commit. Its err is final once done is closed.
type job struct {
	fn   func(*Tx) error
	err  error
	done chan struct{}
}

// Commit runs fn exactly once and returns when its writes are on disk. If fn
// fails or panics, none of its writes are kept.
//
// Calls that arrive during a commit share the next one, and each sees the
// writes of those before it. So fn may run on another caller's goroutine, holds
// up every other decision while it runs, and must not call Commit.
func (s *Store) Commit(fn func(*Tx) error) error {
	j := &job{fn: fn, done: make(chan struct{})}
	s.mu.Lock()
	s.queue = append(s.queue, j)
	s.mu.Unlock()

	// The caller does the writing, which spares a lone commit two thread wake-ups.
	select {
	case <-j.done:
	case s.writer <- struct{}{}:
		s.drain()
		<-s.writer
	}
	return j.err
}

// drain commits every waiting job.
func (s *Store) drain() {
	s.mu.Lock()
	jobs := s.queue
	s.queue = nil
	s.mu.Unlock()
	if len(jobs) == 0 {
		return
	}
	err := guard(func() error { return s.write(jobs) })
	for _, j := range jobs {
		if j.err = s.explainDamage(j.err); j.err == nil && err != nil {
			j.err = s.explain(err)
		}
		close(j.done)
	}
}

func (s *Store) write(jobs []*job) error {
	// Writes to a file that has lost its name succeed, and are gone at exit.
	if now, err := os.Stat(s.path); os.IsNotExist(err) || err == nil && !os.SameFile(now, s.file) {
		return errReplaced
	}
	shared, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = shared.Rollback() }()

	changed := false
	for _, j := range jobs {
		tx := &Tx{bolt: shared}
		if j.err = tx.run(j.fn); j.err == nil {
			changed = changed || len(tx.undo) > 0
		} else if err := tx.revert(); err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	s.reserve(shared.Size())
	return shared.Commit()
}

// reserveBytes is how much unused space reserve prepares at a time.
const reserveBytes = 256 << 10

// reserve writes zeros past the last page in use. bbolt grows its file sparsely,
// and syncing a page that had no block on disk also syncs the file system's
// journal. This pays that cost once for many commits. It is only a saving, so
// any error is left for the commit to meet.
func (s *Store) reserve(used int64) {
	if used+reserveBytes/8 <= s.reserved {
		return
	}
	f, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	if now, err := f.Stat(); err != nil || !os.SameFile(now, s.file) {
		return
	}
	zeros := make([]byte, os.Getpagesize())
	for s.reserved = max(s.reserved, used); s.reserved < used+reserveBytes; s.reserved += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros, s.reserved); err != nil {
			return
		}
	}
}
