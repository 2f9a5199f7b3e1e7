package audit

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	bolt "go.etcd.io/bbolt"
)

// ErrNotFound says that no record has the id asked for.
var ErrNotFound = errors.New("no such record")

// ErrStop is returned by the function given to Each or EachAfter to end the walk
// without an error.
var ErrStop = errors.New("skip the remaining keys")

// Tx is one caller's view of a transaction, valid until its function returns.
type Tx struct {
	bolt *bolt.Tx
	// undo takes back this caller's writes and spares those of the others that
	// share the transaction.
	undo []func() error
}

// run calls fn and turns a panic into an error, since fn may be running on
// another caller's goroutine.
func (tx *Tx) run(fn func(*Tx) error) (err error) {
	defer func() {
		switch p := recover(); {
		case p == nil:
		case panickedInBolt():
			err = fmt.Errorf("%w: %v", ErrDamaged, p)
		default:
			err = fmt.Errorf("internal error in a transaction: %v", p)
		}
	}()
	return fn(tx)
}

// panickedInBolt tells a bad page from a caller's bug, so that nobody is told
// to move a sound log aside.
func panickedInBolt() bool {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch {
		case strings.HasPrefix(frame.Function, "go.etcd.io/bbolt"):
			return true
		case strings.HasPrefix(frame.Function, "github.com/policyd/"):
			return false
		}
	}
	return false
}

func (tx *Tx) revert() error {
	for _, undo := range slices.Backward(tx.undo) {
		if err := undo(); err != nil {
			return err
		}
	}
	return nil
}

// set stores a value, or deletes the key if the value is nil.
func (tx *Tx) set(b *bolt.Bucket, key, value []byte) error {
	write := func(value []byte) error {
		if value == nil {
			return b.Delete(key)
		}
		return b.Put(key, value)
	}
	old := bytes.Clone(b.Get(key))
	if err := write(value); err != nil {
		return err
	}
	tx.undo = append(tx.undo, func() error { return write(old) })
	return nil
}

// Append adds a record to the log and sets its ID and Time. What is stored is
// r.Bounded(). A record with a Ref and no Session takes the session, harness
// and tool of the decision that it belongs to.
func (tx *Tx) Append(r *Record) error {
	if r.Kind == "" {
		return errors.New("a record needs a kind")
	}
	log := tx.bolt.Bucket(logBucket)
	log.FillPercent = 1 // keys only ever grow, so a split need leave no room
	var ref []byte
	if r.Ref != "" {
		var decision []byte
		var err error
		if ref, decision, err = tx.find(r.Ref); err != nil {
			return err
		}
		if r.Session == "" {
			who := gjson.GetManyBytes(decision, "session", "harness", "tool")
			r.Session, r.Harness, r.Tool = who[0].Str, cmp.Or(r.Harness, who[1].Str), cmp.Or(r.Tool, who[2].Str)
		}
	}
	id, err := log.NextSequence()
	if err != nil {
		return err
	}
	tx.undo = append(tx.undo, func() error { return log.SetSequence(id - 1) })
	r.ID, r.Time = strconv.FormatUint(id, 10), time.Now().UTC()
	value, err := r.encode()
	if err != nil {
		return err
	}
	if err := tx.set(log, idKey(id), value); err != nil || ref == nil {
		return err
	}
	refs := tx.bolt.Bucket(refsBucket)
	refs.FillPercent = 0.9
	return tx.set(refs, slices.Concat(ref, idKey(id)), []byte(r.Kind))
}

func idKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

// find returns the key and stored text of the record with an id.
func (tx *Tx) find(id string) (key, value []byte, err error) {
	if n, err := strconv.ParseUint(id, 10, 64); err == nil {
		key = idKey(n)
		value = tx.bolt.Bucket(logBucket).Get(key)
	}
	if value == nil {
		return nil, nil, fmt.Errorf("%w: %.40q; `policyd log` lists the ids", ErrNotFound, id)
	}
	return key, value, nil
}

// Record returns the record with an id, as it was appended.
func (tx *Tx) Record(id string) (*Record, error) {
	key, value, err := tx.find(id)
	if err != nil {
		return nil, err
	}
	return decode(key, value)
}

func stateBucket(name string) []byte { return []byte("state/" + name) }

// Get reads the state under a key into v, and reports whether there is any.
func (tx *Tx) Get(bucket, key string, v any) (bool, error) {
	b := tx.bolt.Bucket(stateBucket(bucket))
	if b == nil {
		return false, nil
	}
	value := b.Get([]byte(key))
	if value == nil {
		return false, nil
	}
	if err := json.Unmarshal(value, v); err != nil {
		return false, fmt.Errorf("%w: %s %q: %w", ErrDamaged, bucket, key, err)
	}
	return true, nil
}

// Put stores v as JSON under a key of 1 to 32,768 bytes.
func (tx *Tx) Put(bucket, key string, v any) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	b, err := tx.bolt.CreateBucketIfNotExists(stateBucket(bucket))
	if err == nil {
		err = tx.set(b, []byte(key), value)
	}
	if err != nil {
		return fmt.Errorf("storing %s %.40q: %w", bucket, key, err)
	}
	return nil
}

// Delete removes the state under a key, if there is any.
func (tx *Tx) Delete(bucket, key string) error {
	b := tx.bolt.Bucket(stateBucket(bucket))
	if b == nil {
		return nil
	}
	return tx.set(b, []byte(key), nil)
}

// Each calls fn for every key of a bucket, in order. fn may Put and Delete.
func (tx *Tx) Each(bucket string, fn func(key string, value json.RawMessage) error) error {
	return tx.EachAfter(bucket, "", fn)
}

// EachAfter is Each for the keys that sort after a given one.
func (tx *Tx) EachAfter(bucket, after string, fn func(key string, value json.RawMessage) error) error {
	b := tx.bolt.Bucket(stateBucket(bucket))
	if b == nil {
		return nil
	}
	for {
		// A write invalidates a bbolt cursor, so each step seeks afresh.
		key, value := b.Cursor().Seek([]byte(after + "\x00"))
		if key == nil {
			return nil
		}
		after = string(key)
		if err := fn(after, bytes.Clone(value)); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
