package budget

import (
	"errors"
	"math"
	"math/rand"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
)

// ledger drives one session as the daemon does.
type ledger struct {
	*testing.T
	store  *audit.Store
	path   string
	limits Limits
}

func newLedger(t *testing.T, limits Limits) *ledger {
	l := &ledger{T: t, path: filepath.Join(t.TempDir(), "policyd.db"), limits: limits}
	l.open()
	t.Cleanup(func() { _ = l.store.Close() })
	return l
}

func (l *ledger) open() {
	var err error
	if l.store, err = audit.Open(l.path); err != nil {
		l.Fatal(err)
	}
}

// try returns the first match, and charges the action if it goes ahead.
func (l *ledger) try(a action.Action, approve bool) (m action.Match) {
	m.Verdict = action.Allow
	err := l.store.Commit(func(tx *audit.Tx) error {
		matches, err := Check(tx, []Limits{l.limits}, a)
		if len(matches) > 0 {
			m = matches[0]
		}
		if err == nil && (m.Verdict == action.Allow || m.Observed || m.Verdict == action.Ask && approve) {
			err = Charge(tx, []Limits{l.limits}, a, approve)
		}
		return err
	})
	if err != nil {
		l.Error(err)
	}
	return m
}

func (l *ledger) want(v action.Verdict, a action.Action, approve bool) action.Match {
	l.Helper()
	m := l.try(a, approve)
	if m.Verdict != v {
		l.Fatalf("%s %s: got %+v, want %s", a.Kind, a.Tool, m, v)
	}
	return m
}

func (l *ledger) report(u Usage) (s Session, err error) {
	err = l.store.Commit(func(tx *audit.Tx) (err error) { s, err = Report(tx, u); return err })
	return s, err
}

func (l *ledger) spend(usd float64) {
	if _, err := l.report(Usage{Session: "s", CostUSD: &usd}); err != nil {
		l.Fatal(err)
	}
}

func call(tool string) action.Action {
	return action.Action{Kind: action.KindTool, Session: "s", Tool: tool}
}

var (
	prompt  = action.Action{Kind: action.KindPrompt, Session: "s"}
	request = action.Action{Kind: action.KindRequest, Session: "s"}
)

func TestACapIsExactInParallelAndAcrossRestarts(t *testing.T) {
	l := newLedger(t, Limits{Caps: []Cap{{Tool: "*", Limit: 100}}})
	l.want(action.Allow, prompt, false)
	l.want(action.Allow, request, false)
	var allowed atomic.Int32
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			if l.try(call("fs/tool"+strconv.Itoa(i%3)), false).Verdict == action.Allow {
				allowed.Add(1)
			}
		})
	}
	if wg.Wait(); allowed.Load() != 100 {
		t.Fatalf("%d calls were allowed", allowed.Load())
	}
	_ = l.store.Close()
	l.open()
	if m := l.want(action.Deny, call("Bash"), true); m.Layer != action.LayerBudget || !strings.Contains(m.Reason, "100 made, 100 allowed") {
		t.Errorf("got %+v", m)
	}
	l.want(action.Allow, request, false)
	l.want(action.Allow, action.Action{Kind: action.KindTool, Session: "other"}, false)
	l.want(action.Allow, action.Action{Kind: action.KindTool}, false)
}

func TestACapEditedMidSessionSeesEarlierCalls(t *testing.T) {
	l := newLedger(t, Limits{})
	l.want(action.Allow, call("mcp__mail__send"), false)
	l.want(action.Allow, call("mcp__mail__read"), false)
	l.limits.Caps = []Cap{{Tool: "MCP__mail__*", Limit: 2}}
	l.want(action.Deny, call("mcp__mail__send"), false)
	l.want(action.Allow, call("Bash"), false)
	l.limits.Caps = []Cap{{ID: "renamed", Tool: "mcp__*", Limit: 3}}
	l.want(action.Allow, call("mcp__mail__send"), false)
	if m := l.want(action.Deny, call("mcp__mail__send"), false); m.Rule != "renamed" {
		t.Errorf("got %+v", m)
	}
}

func TestThresholdsAskUntilApprovedAndTheLimitDenies(t *testing.T) {
	l := newLedger(t, Limits{Layer: action.LayerManaged, Budgets: []Budget{{LimitUSD: 5, AskAtUSD: []float64{3, 1, 2}}}})
	l.spend(0.999999)
	l.want(action.Allow, call("Bash"), true)
	l.spend(0.000001)
	l.want(action.Allow, prompt, false)
	l.want(action.Ask, call("Bash"), false)
	l.want(action.Ask, call("Bash"), true)
	l.want(action.Allow, call("Bash"), false)
	l.spend(2.5) // past two thresholds, which ask as one
	l.want(action.Ask, call("Bash"), true)
	l.want(action.Allow, call("Bash"), false)
	l.spend(1.5)
	if m := l.want(action.Deny, call("Bash"), true); !strings.Contains(m.Reason, "$5.00 of its $5.00") || !strings.Contains(m.Reason, "administrator") {
		t.Errorf("got %+v", m)
	}
	l.want(action.Deny, prompt, false)
	l.want(action.Allow, request, false)
}

func TestAnObservedThresholdStillAsksOnceEnforced(t *testing.T) {
	l := newLedger(t, Limits{Observe: true, Budgets: []Budget{{AskAtUSD: []float64{1}}}})
	l.spend(2)
	if m := l.want(action.Ask, call("Bash"), true); !m.Observed {
		t.Errorf("got %+v", m)
	}
	l.limits.Observe = false
	l.want(action.Ask, call("Bash"), false)
}

func TestSpendIsTheSumOverDistinctRequests(t *testing.T) {
	l, random := newLedger(t, Limits{}), rand.New(rand.NewSource(1))
	costs, totals := map[string]int64{}, map[string]Micros{}
	for range 200 {
		u := Usage{Session: strconv.Itoa(random.Intn(3)), RequestID: strconv.Itoa(random.Intn(30))}
		key := u.Session + " " + u.RequestID
		if _, seen := costs[key]; !seen {
			costs[key] = random.Int63n(maxReportUSD * 1e6)
			totals[u.Session] += Micros(costs[key])
		}
		if u.CostMicros = new(costs[key]); random.Intn(2) == 0 {
			u.CostMicros, u.CostUSD = nil, new(float64(costs[key])/1e6)
		}
		if s, err := l.report(u); err != nil || s.Cost != totals[u.Session] || s.CostUSD != s.Cost.USD() {
			t.Fatalf("got %+v, %v; want %s", s, err, totals[u.Session])
		}
	}
	if events, _ := l.store.Count(); int(events) != len(costs) {
		t.Errorf("%d events for %d requests", events, len(costs))
	}
}

func TestBadUsageIsRefused(t *testing.T) {
	l := newLedger(t, Limits{})
	if _, err := l.report(Usage{Session: "s", RequestID: "r", CostUSD: new(0.0), InputTokens: 9}); err != nil {
		t.Fatal(err)
	}
	for name, u := range map[string]Usage{
		"no session":      {CostUSD: new(1.0)},
		"tokens alone":    {Session: "s", InputTokens: 1000},
		"negative":        {Session: "s", CostUSD: new(-1e-9)},
		"negative micros": {Session: "s", CostMicros: new(int64(-1))},
		"NaN":             {Session: "s", CostUSD: new(math.NaN())},
		"absurd":          {Session: "s", CostMicros: new(int64(math.MaxInt64))},
		"two costs":       {Session: "s", CostUSD: new(1.0), CostMicros: new(int64(1))},
		"negative tokens": {Session: "s", CostUSD: new(1.0), OutputTokens: -1},
		"absurd tokens":   {Session: "s", CostUSD: new(1.0), InputTokens: 1e12},
		"id reused":       {Session: "s", RequestID: "r", CostUSD: new(1.0)},
	} {
		if _, err := l.report(u); !errors.Is(err, ErrUsage) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if s, _ := l.report(Usage{Session: "s", CostUSD: new(1e-9)}); s.Cost != 1 || s.InputTokens != 9 {
		t.Errorf("got %+v", s)
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		limit interface{ Validate() error }
		want  string
	}{
		{Budget{Per: "session", LimitUSD: 5, AskAtUSD: []float64{1, 3}}, ""},
		{Budget{Per: "session", AskAtUSD: []float64{1}}, ""},
		{Budget{Per: "day", LimitUSD: 5}, `"day" is not supported`},
		{Budget{LimitUSD: 5}, "per is missing"},
		{Budget{Per: "session"}, "needs a limit_usd"},
		{Budget{Per: "session", LimitUSD: math.NaN()}, "limit_usd: NaN"},
		{Budget{Per: "session", LimitUSD: 1, AskAtUSD: []float64{-1}}, "ask_at_usd: -1"},
		{Cap{Per: "session", Limit: 1}, ""},
		{Cap{Per: "session"}, "at least 1"},
		{Cap{Per: "session", Limit: 1, Tool: "[a"}, "not a valid pattern"},
	} {
		if err := c.limit.Validate(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.limit, err, c.want)
		}
	}
}

func TestTable(t *testing.T) {
	limits := []Limits{{Budgets: []Budget{{LimitUSD: 5}}, Caps: []Cap{{Tool: "Bash", Limit: 2}}}}
	s := Session{ID: "a\x1b[2J", Cost: 134550, Calls: 3, Tools: map[string]int{"Bash": 2, "Read": 1}}
	var out strings.Builder
	err := WriteTable(&out, []Standing{s.Against(limits)})
	if err != nil || !strings.Contains(out.String(), "$0.13455 of $5.00; 2 of 2 Bash calls (reached)") || strings.Contains(out.String(), "\x1b") {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
