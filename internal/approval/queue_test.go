package approval

import (
	"context"
	"errors"
	"math/rand"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
)

// bench is a queue on a real log.
type bench struct {
	*Queue
	t     *testing.T
	dir   string
	store *audit.Store
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, dir: t.TempDir()}
	b.restart()
	t.Cleanup(func() { b.Close(); _ = b.store.Close() })
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) restart() {
	if b.store != nil {
		b.must(b.store.Close())
	}
	store, err := audit.Open(b.dir + "/log.db")
	b.must(err)
	b.store, b.Queue = store, NewQueue(func() (*audit.Store, error) { return store, nil }, b.dir+"/grants.json")
}

// try does what the daemon does with an ask: it claims an answer, or else queues.
func (b *bench) try(c Claim) (reply *Reply, id string) {
	b.t.Helper()
	b.must(b.store.Commit(func(tx *audit.Tx) (err error) {
		if reply, err = b.Take(tx, c); reply != nil || err != nil {
			return err
		}
		ask, err := b.Post(tx, c, Ask{Session: c.Holder}, &audit.Record{Kind: "command", Result: action.Result{Verdict: action.Ask}})
		id = ask.ID
		return err
	}))
	b.Changed()
	return reply, id
}

func (b *bench) ask(key, holder string) string {
	b.t.Helper()
	reply, id := b.try(Claim{Act{Key: key, Text: "do " + key}, holder})
	if reply != nil {
		b.t.Fatalf("%s met %+v", key, reply)
	}
	return id
}

func (b *bench) answer(id string, a Answer, want error) {
	b.t.Helper()
	if _, err := b.Answer(id, a); !errors.Is(err, want) {
		b.t.Fatalf("answering %s: %v, want %v", id, err, want)
	}
}

func (b *bench) wantRecords(kind string, want int) {
	b.t.Helper()
	page, err := b.store.Query(context.Background(), audit.Query{Kind: kind, Events: true, PageSize: audit.MaxPageSize})
	if b.must(err); len(page.Records) != want {
		b.t.Fatalf("%d records of kind %s, want %d", len(page.Records), kind, want)
	}
}

func TestQueueAgreesWithAModel(t *testing.T) {
	b, random := newBench(t), rand.New(rand.NewSource(1))
	type granted struct {
		Answer
		id string
	}
	pending, replies, always := map[Claim]string{}, map[Claim]granted{}, map[string]string{}
	for step := range 600 {
		key := strconv.Itoa(random.Intn(4))
		c := Claim{Act{Key: key, OnceOnly: key == "0"}, "s" + strconv.Itoa(random.Intn(3))}
		switch n := random.Intn(40); {
		case n == 0:
			b.restart()
		case n < 5 && always[key] != "":
			b.must(b.Revoke(always[key], "me"))
			delete(always, key)
		case n < 10 && replies[c].Approve:
			b.must(b.Revoke(replies[c].id, "me"))
			delete(replies, c)
		case n < 25 && pending[c] != "":
			a := Answer{Approve: random.Intn(4) > 0, Scope: []Scope{Once, Once, Session, Always}[random.Intn(4)]}
			if a.Approve && c.OnceOnly && a.Scope != Once {
				b.answer(pending[c], a, ErrOnceOnly)
				break
			}
			b.answer(pending[c], a, nil)
			b.answer(pending[c], Answer{Approve: !a.Approve}, ErrSettled)
			if a.Approve && a.Scope == Always {
				always[key] = pending[c]
			} else {
				replies[c] = granted{a, pending[c]}
			}
			delete(pending, c)
		default:
			reply, id := b.try(c)
			want, answered := replies[c]
			if !answered {
				want = granted{Answer{Approve: true, Scope: Always}, always[key]}
			} else if want.Scope == Once || !want.Approve {
				delete(replies, c)
			}
			if (reply != nil) != (want.id != "") || reply != nil && (reply.ID != want.id || reply.Rejected == want.Approve) {
				t.Fatalf("step %d: met %+v, want %+v", step, reply, want)
			}
			if reply == nil && pending[c] != "" && pending[c] != id {
				t.Fatalf("step %d: asks %s and %s are one act", step, id, pending[c])
			} else if reply == nil {
				pending[c] = id
			}
		}
		if asks, err := b.Pending(); err != nil || len(asks) != len(pending) {
			t.Fatalf("step %d: %d pending, want %d: %v", step, len(asks), len(pending), err)
		}
	}
}

func TestFirstAnswerWins(t *testing.T) {
	b := newBench(t)
	id := b.ask("k", "s")
	b.answer("99", Answer{}, ErrNotFound)
	b.answer(id, Answer{Approve: true, Scope: "ever"}, ErrScope)
	var taken atomic.Int32
	var answers sync.WaitGroup
	for range 8 {
		answers.Go(func() {
			if _, err := b.Answer(id, Answer{Approve: true}); err == nil {
				taken.Add(1)
			}
		})
	}
	if answers.Wait(); taken.Load() != 1 {
		t.Errorf("%d answers were taken", taken.Load())
	}
	b.wantRecords(audit.KindApproval, 1)
}

func TestQueueIsBoundedAndExpires(t *testing.T) {
	b := newBench(t)
	quiet, pushedOut := b.ask("k", "quiet"), b.ask("k", "busy")
	for i := range MaxPending - 1 {
		b.ask(strconv.Itoa(i), "busy")
	}
	b.answer(pushedOut, Answer{Approve: true}, ErrSettled)
	b.answer(quiet, Answer{Approve: true}, nil)
	b.now = func() time.Time { return time.Now().Add(askLife + time.Minute) }
	b.must(b.Sweep())
	b.wantRecords(audit.KindExpiry, MaxPending)
	b.ask("k", "quiet")
}

func TestAnEndedSessionLeavesItsAsksButNotItsGrants(t *testing.T) {
	b := newBench(t)
	b.answer(b.ask("granted", "old"), Answer{Approve: true, Scope: Session}, nil)
	late := b.ask("late", "old")
	b.must(b.EndSession("old"))
	b.ask("granted", "old")
	b.answer(late, Answer{Approve: true, Scope: Session}, nil)
	if reply, _ := b.try(Claim{Act{Key: "late"}, "new"}); reply == nil || reply.Scope != Once {
		t.Fatalf("the retry met %+v", reply)
	}
	b.ask("late", "new")
}

func TestGrantsFile(t *testing.T) {
	b := newBench(t)
	b.answer(b.ask("k", "s"), Answer{Approve: true, Scope: Always}, nil)
	data, err := os.ReadFile(string(b.always))
	if b.must(err); !strings.Contains(string(data), `"act": "do k"`) {
		t.Errorf("not readable: %s", data)
	}
	newer := strings.Replace(string(data), `"format": 1`, `"format": 2`, 1)
	b.must(os.WriteFile(string(b.always), []byte(newer), 0o600))
	id := b.ask("k", "s")
	if _, err := b.Answer(id, Answer{Approve: true, Scope: Always}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
	if data, _ = os.ReadFile(string(b.always)); string(data) != newer {
		t.Errorf("a newer file was rewritten: %s", data)
	}
	b.answer(id, Answer{Approve: true}, nil)
}

func TestHowAWaitEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(b *bench, id string, caller, approver context.CancelFunc)
		want    Outcome
		pending int
	}{
		"approved":      {func(b *bench, id string, _, _ context.CancelFunc) { b.answer(id, Answer{Approve: true}, nil) }, Answered, 0},
		"rejected":      {func(b *bench, id string, _, _ context.CancelFunc) { b.answer(id, Answer{}, nil) }, Rejected, 0},
		"caller left":   {func(_ *bench, _ string, caller, _ context.CancelFunc) { caller() }, Queued, 1},
		"approver left": {func(_ *bench, _ string, _, approver context.CancelFunc) { approver() }, Queued, 1},
		"daemon stops":  {func(b *bench, _ string, _, _ context.CancelFunc) { b.Close() }, Queued, 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			calling, caller := context.WithCancel(t.Context())
			watching, approver := context.WithCancel(t.Context())
			b.Watch(t.Context(), false) // never read
			events, id, outcome := b.Watch(watching, true), b.ask("k", "s"), make(chan Outcome)
			go func() { outcome <- b.Wait(calling, id, time.Now().Add(time.Minute)) }()
			for !(<-events).Ask.Waiting {
				continue
			}
			c.end(b, id, caller, approver)
			got := <-outcome
			if asks, _ := b.Pending(); got != c.want || len(asks) != c.pending {
				t.Errorf("outcome %d with %d pending, want %d with %d", got, len(asks), c.want, c.pending)
			}
		})
	}
}

func TestAWaitExpires(t *testing.T) {
	b := newBench(t)
	id := b.ask("k", "s")
	events := b.Watch(t.Context(), true)
	<-events
	if got := b.Wait(t.Context(), id, time.Now().Add(time.Millisecond)); got != Expired {
		t.Fatalf("outcome %d", got)
	}
	for (<-events).Type != Settled {
		continue
	}
	b.answer(id, Answer{Approve: true}, ErrSettled)
	b.wantRecords(audit.KindExpiry, 1)
}
