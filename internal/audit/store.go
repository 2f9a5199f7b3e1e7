// Package audit is the decision log: one bbolt file of append-only JSON records,
// and the small state that must change in the same transaction as a record.
//
// The file has these buckets:
//
//	meta        "format" -> the format version, in decimal
//	log         id -> record; an id is 8 bytes, big-endian, counted from 1
//	refs        a decision's id + a later record's id -> the later record's kind
//	state/NAME  key -> JSON, for each NAME given to Tx.Put
//
// A release may add buckets and record fields without raising the format
// version, as long as an older release can safely ignore them.
package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Format is the version of the file's layout that this release writes.
const Format = 1

// Reasons for which a store is refused. The file is left as it was.
var (
	ErrDamaged = errors.New("damaged")
	ErrNewer   = errors.New("written by a newer policyd")
	ErrInUse   = errors.New("in use by another process")
)

var (
	metaBucket = []byte("meta")
	logBucket  = []byte("log")
	refsBucket = []byte("refs")
	formatKey  = []byte("format")
)

// lockWait lets a daemon that is stopping let go of the file.
const lockWait = time.Second

// Store is an open log. It is safe for concurrent use.
type Store struct {
	db   *bolt.DB
	path string
	file fs.FileInfo

	writer   chan struct{} // holds a token while somebody is writing
	reserved int64         // the writer's: where the space that reserve prepared ends

	mu    sync.Mutex
	queue []*job
}

// Open opens the log at path, and creates it and its directory if need be.
func Open(path string) (*Store, error) {
	s := &Store{path: path, writer: make(chan struct{}, 1)}
	if err := s.open(); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Store) open() (err error) {
	s.file, err = os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = create(s.path); err == nil {
			s.file, err = os.Stat(s.path)
		}
	}
	if err != nil {
		return err
	}
	if s.file.Size() == 0 {
		return fmt.Errorf("%w: the file is empty", ErrDamaged)
	}
	if err := guard(s.inspect); err != nil {
		return err
	}
	// A commit that outgrows the mapping waits for every reader, so the mapping
	// starts large. It takes address space, not memory.
	s.db, err = openBolt(s.path, bolt.Options{InitialMmapSize: 1 << 30})
	if err != nil {
		return err
	}
	s.db.AllocSize = 1 << 20
	return nil
}

// create makes the file under another name first, so that neither a crash nor
// a full disk can leave half a store at path.
func create(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".new-*.db")
	if err != nil {
		return err
	}
	defer func() { _ = draft.Close(); _ = os.Remove(draft.Name()) }()
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, logBucket, refsBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(Format)))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace a store made in the meantime.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// inspect checks, read-only, what every commit relies on. It does not read the
// whole file, because a hook waits for the daemon to start.
func (s *Store) inspect() error {
	db, err := openBolt(s.path, bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bolt.Tx) error {
		info, err := os.Stat(s.path)
		if err != nil {
			return err
		}
		if info.Size() < tx.Size() {
			return fmt.Errorf("%w: it is cut short, at %d of %d bytes", ErrDamaged, info.Size(), tx.Size())
		}
		meta := tx.Bucket(metaBucket)
		if meta == nil {
			return fmt.Errorf("%w: it has no format version", ErrDamaged)
		}
		format, err := strconv.Atoi(string(meta.Get(formatKey)))
		if format > Format {
			return fmt.Errorf("%w: its format is %d and this release reads up to %d", ErrNewer, format, Format)
		}
		if err != nil || format < 1 || tx.Bucket(logBucket) == nil || tx.Bucket(refsBucket) == nil {
			return fmt.Errorf("%w: it is not laid out as a policyd log", ErrDamaged)
		}
		if key, value := tx.Bucket(logBucket).Cursor().Last(); key != nil {
			_, err = decode(key, value)
		}
		return err
	})
}

func openBolt(path string, options bolt.Options) (db *bolt.DB, err error) {
	var file *os.File
	options.Timeout = lockWait
	options.NoStatistics = true
	options.OpenFile = func(name string, flag int, perm os.FileMode) (f *os.File, err error) {
		file, err = os.OpenFile(name, flag&^os.O_CREATE, perm)
		return file, err
	}
	err = guard(func() (err error) {
		db, err = bolt.Open(path, 0o600, &options)
		return err
	})
	var system syscall.Errno
	switch {
	case errors.Is(err, ErrDamaged) && file != nil:
		// bbolt panicked, and its abandoned mapping would keep the lock alive.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	case errors.Is(err, bolterrors.ErrTimeout):
		err = ErrInUse
	case err != nil && !errors.As(err, &system):
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return db, err
}

// guard turns bbolt's ways of meeting a bad page, a panic or a fault on the
// mapping, into an error.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, p)
		}
	}()
	return fn()
}

// remedies says what a person can do about each fault of the store.
var remedies = []struct {
	cause  error
	remedy string
}{
	{ErrDamaged, "restore it from a backup, or move it aside to start a new log, then run `policyd stop`"},
	{ErrNewer, "upgrade policyd"},
	{ErrInUse, "run `policyd stop`"},
	{errReplaced, "run `policyd stop`, and the next call opens it afresh"},
	{syscall.ENOSPC, "free some space on that disk"},
	{fs.ErrPermission, "make it and its directory writable by this user"},
}

func (s *Store) explain(err error) error {
	for _, r := range remedies {
		if errors.Is(err, r.cause) {
			return fmt.Errorf("decision log %s: %w; %s", s.path, err, r.remedy)
		}
	}
	return fmt.Errorf("decision log %s: %w", s.path, err)
}

// Close waits for transactions in progress and closes the file.
func (s *Store) Close() error { return s.db.Close() }

// View runs fn on a read-only snapshot. Keep it short: pages that a snapshot
// can see are not reused.
func (s *Store) View(fn func(*Tx) error) error {
	var own error
	err := guard(func() error {
		return s.db.View(func(tx *bolt.Tx) error {
			own = (&Tx{bolt: tx}).run(fn)
			return nil
		})
	})
	if err != nil {
		return s.explain(err)
	}
	return s.explainDamage(own)
}

// explainDamage leaves a caller's own error as it is.
func (s *Store) explainDamage(err error) error {
	if errors.Is(err, ErrDamaged) {
		return s.explain(err)
	}
	return err
}

// Count is the number of records in the log, events included.
func (s *Store) Count() (n uint64, err error) {
	err = s.View(func(tx *Tx) error {
		n = tx.bolt.Bucket(logBucket).Sequence()
		return nil
	})
	return n, err
}
