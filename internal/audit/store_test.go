package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/policyd/policyd/internal/action"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func fresh(t testing.TB) *Store {
	t.Helper()
	return openAt(t, filepath.Join(t.TempDir(), "state", "policyd.db"))
}

func add(t testing.TB, s *Store, records ...*Record) {
	t.Helper()
	must(t, s.Commit(func(tx *Tx) error {
		for _, r := range records {
			if err := tx.Append(r); err != nil {
				return err
			}
		}
		return nil
	}))
}

// sample is a decision of the usual size.
func sample() *Record {
	r := Decided(action.Action{
		Kind: action.KindCommand, Harness: "claude-code", Session: "6f1c2d0e-8a4b-4c55-9d1e-0b7a3f9e2c11", Tool: "Bash",
		Call: "toolu_01A09q90qw90lq917835lq9", Cwd: "/home/ada/src/app", Command: "git status --short",
		Args: map[string]any{"command": "git status --short", "description": "Show the working tree's status"},
	}, action.Decision{
		Result: action.Result{Verdict: action.Allow, Layer: action.LayerDefault}, Revision: "3f9e2c110b7a", Boxed: true,
		Parts: []action.Part{{Text: "git status --short", Command: &action.Command{
			Program: "git", Args: []string{"status", "--short"}, Words: []string{"status"}, Subcommand: "status",
			Flags: []string{"--short"}, Cwd: "/home/ada/src/app",
		}}},
	})
	r.User, r.Workspace = "ada", "/home/ada/src/app"
	return r
}

// count appends a record and counts it, as a decision does.
func count(tx *Tx, r *Record) error {
	var n int
	_, err := tx.Get("calls", "all", &n)
	return errors.Join(err, tx.Put("calls", "all", n+1), tx.Append(r))
}

func counts(t *testing.T, s *Store) (calls int, records uint64) {
	t.Helper()
	must(t, s.View(func(tx *Tx) error { _, err := tx.Get("calls", "all", &calls); return err }))
	records, err := s.Count()
	must(t, err)
	return calls, records
}

func TestAFailingCallerSparesTheOthers(t *testing.T) {
	s, own := fresh(t), errors.New("own")
	const callers = 300
	ran, errs, ids := make([]int, callers), make([]error, callers), make([]string, callers)
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			r := &Record{Kind: "tool", Call: strconv.Itoa(i)}
			errs[i] = s.Commit(func(tx *Tx) error {
				ran[i]++
				if err := count(tx, r); err != nil || i%3 == 0 {
					return err
				}
				if err := tx.Delete("calls", "all"); err != nil || i%3 == 1 {
					return own
				}
				panic("a bug")
			})
			ids[i] = r.ID
		})
	}
	wg.Wait()
	for i, err := range errs {
		right := []bool{err == nil, errors.Is(err, own), err != nil && !errors.Is(err, ErrDamaged)}[i%3]
		if ran[i] != 1 || !right {
			t.Fatalf("caller %d ran %d times and got %v", i, ran[i], err)
		}
		if r, _ := s.Get(ids[i]); err == nil && (r == nil || r.Call != strconv.Itoa(i)) {
			t.Fatalf("caller %d was given id %s, which holds %+v", i, ids[i], r)
		}
	}
	if calls, records := counts(t, s); calls != callers/3 || records != callers/3 {
		t.Errorf("%d calls and %d records, want %d of each", calls, records, callers/3)
	}
}

func TestAnsweredCommitsSurviveSIGKILL(t *testing.T) {
	if path := os.Getenv("AUDIT_TEST_WRITER"); path != "" {
		s := openAt(t, path)
		for range 4 {
			go func() {
				for r := sample(); s.Commit(func(tx *Tx) error { return count(tx, r) }) == nil; {
					fmt.Println(r.ID)
				}
				os.Exit(1)
			}()
		}
		select {}
	}
	path, random := filepath.Join(t.TempDir(), "policyd.db"), rand.New(rand.NewSource(1))
	for range 8 {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), "AUDIT_TEST_WRITER="+path)
		out, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		var answered []string
		for lines, n := bufio.NewScanner(out), 1+random.Intn(60); lines.Scan(); {
			if answered = append(answered, lines.Text()); len(answered) == n {
				must(t, writer.Process.Kill())
			}
		}
		_ = writer.Wait()
		s := openAt(t, path)
		for _, id := range answered {
			_, err := s.Get(id)
			must(t, err)
		}
		if calls, records := counts(t, s); calls == 0 || uint64(calls) != records {
			t.Fatalf("%d calls counted for %d records", calls, records)
		}
		must(t, s.Close())
	}
}

// filled is the path of a closed store with some records.
func filled(t *testing.T) string {
	t.Helper()
	s := fresh(t)
	for range 30 {
		must(t, s.Commit(func(tx *Tx) error { return count(tx, sample()) }))
	}
	must(t, s.Close())
	return s.path
}

func TestABadStoreIsRefusedAndLeftAlone(t *testing.T) {
	page := os.Getpagesize()
	raw := func(edit func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, edit(data), 0o600))
		}
	}
	inBolt := func(edit func(*bolt.Tx) error) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			db, err := bolt.Open(path, 0o600, nil)
			must(t, err)
			must(t, errors.Join(db.Update(edit), db.Close()))
		}
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  error
	}{
		"empty":       {raw(func([]byte) []byte { return nil }), ErrDamaged},
		"text":        {raw(func([]byte) []byte { return bytes.Repeat([]byte("not a log\n"), 5000) }), ErrDamaged},
		"one page":    {raw(func(b []byte) []byte { return b[:page] }), ErrDamaged},
		"cut short":   {raw(func(b []byte) []byte { return b[:3*page] }), ErrDamaged},
		"pages wiped": {raw(func(b []byte) []byte { clear(b[2*page:]); return b }), ErrDamaged},
		"not ours":    {inBolt(func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }), ErrDamaged},
		"newer":       {inBolt(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("2")) }), ErrNewer},
	} {
		t.Run(name, func(t *testing.T) {
			path := filled(t)
			c.spoil(t, path)
			before, _ := os.ReadFile(path)
			for range 2 { // the first refusal must not keep the lock
				if _, err := Open(path); !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
					t.Fatalf("got %v, want %v and the path", err, c.want)
				}
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestAWipedPageGivesAnErrorOrEveryRecord(t *testing.T) {
	path, page := filled(t), os.Getpagesize()
	sound, err := os.ReadFile(path)
	must(t, err)
	noticed := 0
	for n := 2; n < 20; n++ {
		data := slices.Clone(sound)
		clear(data[n*page : (n+1)*page])
		path := filepath.Join(t.TempDir(), "policyd.db")
		must(t, os.WriteFile(path, data, 0o600))
		var got Page
		s, err := Open(path)
		if err == nil {
			got, err = s.Query(t.Context(), Query{})
			err = errors.Join(err, s.Commit(func(tx *Tx) error { return count(tx, sample()) }), s.Close())
		}
		if errors.Is(err, ErrDamaged) {
			noticed++
		} else if err != nil || len(got.Records) != 30 {
			t.Errorf("page %d: %d records, error %v", n, len(got.Records), err)
		}
	}
	if noticed == 0 {
		t.Error("no page held anything")
	}
}

func TestOneDaemonHoldsTheStore(t *testing.T) {
	if _, err := Open(fresh(t).path); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestACommitWithNowhereToGoFails(t *testing.T) {
	for name, lose := range map[string]func(*Store) error{
		"removed": func(s *Store) error { return os.Remove(s.path) },
		"closed":  (*Store).Close,
	} {
		s := fresh(t)
		must(t, lose(s))
		if err := s.Commit(func(tx *Tx) error { return tx.Append(sample()) }); err == nil || !strings.Contains(err.Error(), s.path) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAFailedWriteKeepsNothingAndRecovers(t *testing.T) {
	s := fresh(t)
	big := &Record{Kind: "command", Command: strings.Repeat("x", action.MaxCommandBytes)}
	s.db.MaxSize = 256 << 10
	if err := s.Commit(func(tx *Tx) error { return count(tx, big) }); err == nil {
		t.Fatal("a commit beyond the file's limit succeeded")
	}
	s.db.MaxSize = 0
	must(t, s.Commit(func(tx *Tx) error { return count(tx, big) }))
	if calls, records := counts(t, s); calls != 1 || records != 1 {
		t.Errorf("%d calls and %d records, want 1 of each", calls, records)
	}
}

func TestEachAllowsDeleting(t *testing.T) {
	s := fresh(t)
	var seen []string
	must(t, s.Commit(func(tx *Tx) error {
		// State may share a name with one of the log's own buckets.
		must(t, errors.Join(tx.Put("log", "b", 2), tx.Put("log", "a", 1), tx.Put("log", "ab", 3)))
		for range 2 {
			must(t, tx.Each("log", func(key string, value json.RawMessage) error {
				seen = append(seen, key+"="+string(value))
				return tx.Delete("log", key)
			}))
		}
		return nil
	}))
	if got := strings.Join(seen, " "); got != "a=1 ab=3 b=2" {
		t.Errorf("saw %s", got)
	}
}

func BenchmarkCommit(b *testing.B) {
	s := fresh(b)
	commit := func() {
		if err := s.Commit(func(tx *Tx) error { return count(tx, sample()) }); err != nil {
			b.Error(err)
		}
	}
	b.Run("lone", func(b *testing.B) {
		for b.Loop() {
			commit()
		}
	})
	b.Run("parallel", func(b *testing.B) {
		b.SetParallelism(16)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				commit()
			}
		})
	})
}
