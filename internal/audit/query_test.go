package audit

import (
	"errors"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/action"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.Intn(len(from))] }

func TestQueryAgreesWithFilteringAList(t *testing.T) {
	s, random := fresh(t), rand.New(rand.NewSource(1))
	var all []*Record
	for i := range 3 * scanStep {
		r := &Record{Kind: pick(random, "command", "request", KindExit), Session: pick(random, "a", "b", `"é"`)}
		r.Verdict = pick(random, action.Allow, action.Ask, action.Deny)
		if i > 2 {
			r.Ref = pick(random, "", "1", "2", "2", "2")
		}
		all = append(all, r)
	}
	add(t, s, all...)
	for range 120 {
		q := Query{
			Session: pick(random, "", "", "a", `"é"`, "none"), Verdict: pick(random, "", "", action.Deny),
			Kind: pick(random, "", "", "request", KindExit), Ref: pick(random, "", "", "1", "2", "3"), Events: pick(random, true, false),
			Limit: pick(random, 0, 1, 7, 600, 9999), PageSize: pick(random, 0, 37, 5000),
		}
		var want, got []string
		for _, r := range all {
			if (q.Session == "" || q.Session == r.Session) && (q.Verdict == "" || q.Verdict == r.Verdict) &&
				(q.Ref == "" || q.Ref == r.Ref) && (q.Kind == r.Kind || q.Kind == "" && (q.Events || r.Kind != KindExit)) {
				want = append(want, r.ID)
			}
		}
		if q.Limit > 0 {
			want = want[max(0, len(want)-q.Limit):]
		}
		for more := true; more; more = q.Cursor != "" {
			page, err := s.Query(t.Context(), q)
			must(t, err)
			for _, r := range page.Records {
				got = append(got, r.ID)
			}
			q.Cursor = page.Next
			all = append(all, &Record{Kind: "command", Session: "a"}) // too late for this query
			add(t, s, all[len(all)-1])
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v\n got %v\nwant %v", q, got, want)
		}
	}
}

func TestBadQueries(t *testing.T) {
	s := fresh(t)
	for _, q := range []Query{{Verdict: "denied"}, {Kind: "bash"}, {Limit: -1}, {Cursor: "x"}, {Cursor: "1-99"}} {
		if _, err := s.Query(t.Context(), q); !errors.Is(err, ErrQuery) {
			t.Errorf("%+v: got %v", q, err)
		}
	}
	for _, id := range []string{"", "0", "1", "x"} {
		if _, err := s.Get(id); !errors.Is(err, ErrNotFound) {
			t.Errorf("Get(%q): got %v", id, err)
		}
	}
	if page, err := s.Query(t.Context(), Query{Limit: 5}); err != nil || len(page.Records) > 0 {
		t.Errorf("an empty log gave %v, %v", page, err)
	}
}

func TestEventsFoldIntoTheirDecision(t *testing.T) {
	s, ask := fresh(t), sample()
	ask.Verdict = action.Ask
	add(t, s, ask, sample())
	exit := &Record{Kind: KindExit, Ref: ask.ID, Exit: new(0)}
	add(t, s, &Record{Kind: KindApproval, Ref: ask.ID, Approval: &Approval{By: "ada", Via: "dialog"}}, exit)
	page, err := s.Query(t.Context(), Query{})
	must(t, err)
	if r := page.Records[0]; r.Verdict != action.Ask || !r.Approved || r.Approval.By != "ada" || r.Exit == nil || *r.Exit != 0 {
		t.Errorf("the ask reads %+v", r)
	}
	if r := page.Records[1]; r.Approved || r.Exit != nil {
		t.Errorf("its neighbour reads %+v", r)
	}
	if exit.Session != ask.Session || exit.Tool != "Bash" {
		t.Errorf("the event has session %q and tool %q", exit.Session, exit.Tool)
	}
}

func TestStoredTextHasTheFixedFields(t *testing.T) {
	text, err := (&Record{Kind: KindDaemon, Detail: "a && b"}).encode()
	must(t, err)
	for field := range strings.FieldsSeq("id time kind session harness tool verdict layer rule reason") {
		if gjson.GetBytes(text, field).Type != gjson.String {
			t.Errorf("%s lacks %s", text, field)
		}
	}
	if !strings.Contains(string(text), "a && b") {
		t.Errorf("text is escaped: %s", text)
	}
}

func TestContentsAreNotKept(t *testing.T) {
	type args = map[string]any
	wide := args{}
	for i := range 5000 {
		wide[strconv.Itoa(i)] = "canary"
	}
	for name, c := range map[string]struct {
		kind action.Kind
		args args
		kept string
	}{
		"write":       {action.KindWrite, args{"file_path": "/a", "content": "canary"}, `"file_path":"/a"`},
		"odd write":   {action.KindWrite, args{"path": "/a", "input": "canary"}, `"path":"/a"`},
		"prompt":      {action.KindPrompt, args{"text": "canary"}, `"bytes":6,"sha256":"e100fbce008c`},
		"sub-agent":   {action.KindTool, args{"prompt": "canary", "model": "m"}, `"model":"m"`},
		"nested":      {action.KindMCP, args{"files": []any{args{"name": "a", "Content": "canary"}}}, `"name":"a"`},
		"long":        {action.KindMCP, args{"q": strings.Repeat("canary", 200), "n": 3}, `"bytes":1200`},
		"many values": {action.KindMCP, wide, `"sha256"`},
	} {
		text, err := Decided(action.Action{Kind: c.kind, Args: c.args}, action.Decision{}).encode()
		must(t, err)
		if strings.Contains(string(text), "canary") || !strings.Contains(string(text), c.kept) {
			t.Errorf("%s: want %s and no canary in %.400s", name, c.kept, text)
		}
	}
}
