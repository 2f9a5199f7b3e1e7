package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/action"
)

// ErrQuery marks a query that makes no sense.
var ErrQuery = errors.New("bad query")

// The size of a page, and how many records one read transaction looks at.
const (
	defaultPageSize = 100
	MaxPageSize     = 1000
	maxPageBytes    = 1 << 20
	scanStep        = 512
)

// Query selects records. An empty field selects everything.
type Query struct {
	Session string
	Verdict action.Verdict
	Kind    string
	Ref     string // only what belongs to this decision
	Events  bool   // events too; naming an event's Kind implies it
	Limit   int    // only the newest so many

	PageSize int
	Cursor   string // the Next of the page before
}

// Page is a run of records, oldest first.
type Page struct {
	Records []*Record
	// Next continues the query, and is empty at the end. Records appended since
	// the first page are left out.
	Next string
}

var decisionKinds = []string{
	string(action.KindCommand), string(action.KindRead), string(action.KindWrite), string(action.KindFetch),
	string(action.KindMCP), string(action.KindTool), string(action.KindPrompt), string(action.KindRequest),
}

// Validate refuses a filter that could match nothing, which an auditor would
// read as "nothing happened".
func (q Query) Validate() error {
	switch kinds := slices.Concat(decisionKinds, eventKinds); {
	case !slices.Contains([]action.Verdict{"", action.Allow, action.Ask, action.Deny}, q.Verdict):
		return fmt.Errorf("%w: verdict %.40q is not allow, ask or deny", ErrQuery, q.Verdict)
	case q.Kind != "" && !slices.Contains(kinds, q.Kind):
		return fmt.Errorf("%w: kind %.40q is not one of %s", ErrQuery, q.Kind, strings.Join(kinds, ", "))
	case q.Limit < 0 || q.PageSize < 0:
		return fmt.Errorf("%w: a limit or page size cannot be negative", ErrQuery)
	}
	return nil
}

func (q Query) matches(value []byte) bool {
	is := func(field, want string) bool { return want == "" || gjson.GetBytes(value, field).Str == want }
	if q.Kind == "" && !q.Events && IsEvent(gjson.GetBytes(value, "kind").Str) {
		return false
	}
	return is("kind", q.Kind) && is("session", q.Session) && is("verdict", string(q.Verdict))
}

// Get reads one record, with its later events folded in.
func (s *Store) Get(id string) (r *Record, err error) {
	err = s.View(func(tx *Tx) error {
		key, value, err := tx.find(id)
		if err == nil {
			r, err = tx.read(key, value)
		}
		return err
	})
	return r, err
}

// Query reads one page.
func (s *Store) Query(ctx context.Context, q Query) (Page, error) {
	if err := q.Validate(); err != nil {
		return Page{}, err
	}
	span, err := s.locate(ctx, q)
	if err != nil {
		return Page{}, err
	}
	var page Page
	room, size := min(cmp.Or(q.PageSize, defaultPageSize), MaxPageSize), 0
	err = s.scan(ctx, q, span, false, func(tx *Tx, key, value []byte) error {
		size += len(value)
		if n := len(page.Records); n == room || n > 0 && size > maxPageBytes {
			page.Next = fmt.Sprintf("%d-%d", keyID(key), span.last)
			return ErrStop
		}
		r, err := tx.read(key, value)
		page.Records = append(page.Records, r)
		return err
	})
	if err != nil {
		return Page{}, err
	}
	return page, nil
}

// A span is a range of ids, both ends included.
type span struct{ first, last uint64 }

// locate finds the ids that a query has yet to cover.
func (s *Store) locate(ctx context.Context, q Query) (span, error) {
	newest, err := s.Count()
	if err != nil {
		return span{}, err
	}
	if q.Cursor != "" {
		from, to, _ := strings.Cut(q.Cursor, "-")
		first, err1 := strconv.ParseUint(from, 10, 64)
		last, err2 := strconv.ParseUint(to, 10, 64)
		if err1 != nil || err2 != nil || last > newest {
			return span{}, fmt.Errorf("%w: %.40q is not a page token of this log", ErrQuery, q.Cursor)
		}
		return span{first, last}, nil
	}
	found, wanted := span{1, newest}, q.Limit
	if wanted == 0 {
		return found, nil
	}
	err = s.scan(ctx, q, found, true, func(_ *Tx, key, _ []byte) error {
		found.first = keyID(key)
		if wanted--; wanted == 0 {
			return ErrStop
		}
		return nil
	})
	return found, err
}

// scan visits the matching records of a span until visit returns ErrStop. It
// takes a new snapshot every scanStep records, so that none lasts long.
func (s *Store) scan(ctx context.Context, q Query, left span, backward bool, visit func(tx *Tx, key, value []byte) error) error {
	step := func(tx *Tx) error {
		next, err := tx.walk(q.Ref, left, backward)
		if err != nil {
			return err
		}
		for range scanStep {
			key, value := next()
			if key == nil || keyID(key) < left.first || keyID(key) > left.last {
				return ErrStop
			}
			if backward {
				left.last = keyID(key) - 1
			} else {
				left.first = keyID(key) + 1
			}
			if !q.matches(value) {
				continue
			}
			if err := visit(tx, key, value); err != nil {
				return err
			}
		}
		return nil
	}
	for ctx.Err() == nil {
		if err := s.View(step); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// walk steps through the log from one end of a span, or, given a ref, through
// the records that belong to that decision. A nil key marks the end.
func (tx *Tx) walk(ref string, from span, backward bool) (next func() (key, value []byte), err error) {
	log := tx.bolt.Bucket(logBucket)
	c := log.Cursor()
	var prefix []byte
	if ref != "" {
		if prefix, _, err = tx.find(ref); err != nil {
			return nil, err
		}
		c = tx.bolt.Bucket(refsBucket).Cursor()
	}
	var k, v []byte
	advance := c.Next
	if !backward {
		k, v = c.Seek(slices.Concat(prefix, idKey(from.first)))
	} else {
		advance = c.Prev
		if past, _ := c.Seek(slices.Concat(prefix, idKey(from.last+1))); past == nil {
			k, v = c.Last()
		} else {
			k, v = c.Prev()
		}
	}
	return func() ([]byte, []byte) {
		key, ok := bytes.CutPrefix(k, prefix)
		if k == nil || !ok {
			return nil, nil
		}
		value := v
		if prefix != nil {
			value = log.Get(key)
		}
		k, v = advance()
		return key, value
	}, nil
}

func keyID(key []byte) uint64 { return binary.BigEndian.Uint64(key) }

// read decodes a record and folds in its approval and exit.
func (tx *Tx) read(key, value []byte) (*Record, error) {
	r, err := decode(key, value)
	if err != nil {
		return nil, err
	}
	c := tx.bolt.Bucket(refsBucket).Cursor()
	for k, kind := c.Seek(key); bytes.HasPrefix(k, key); k, kind = c.Next() {
		if string(kind) != KindApproval && string(kind) != KindExit {
			continue
		}
		id := k[len(key):]
		event, err := decode(id, tx.bolt.Bucket(logBucket).Get(id))
		if err != nil {
			return nil, err
		}
		r.Approval, r.Exit = cmp.Or(r.Approval, event.Approval), cmp.Or(event.Exit, r.Exit)
	}
	r.Approved = r.Approval != nil
	return r, nil
}
