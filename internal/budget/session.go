package budget

import (
	"cmp"
	"fmt"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
)

const sessionBucket = "budget.sessions"

// Session is what one session has used. Its JSON form is the stored one.
type Session struct {
	ID      string    `json:"id"`
	Harness string    `json:"harness,omitempty"`
	Updated time.Time `json:"updated"`

	Cost         Micros  `json:"cost_micros,omitempty"`
	CostUSD      float64 `json:"-"` // Cost in dollars
	InputTokens  int64   `json:"input_tokens,omitempty"`
	OutputTokens int64   `json:"output_tokens,omitempty"`
	// Approved is the highest threshold that a person has approved.
	Approved Micros `json:"approved_micros,omitempty"`

	Calls int            `json:"calls,omitempty"`
	Tools map[string]int `json:"tools,omitempty"` // calls by tool
}

// sessionKey is never empty, so calls that name no session share one count.
func sessionKey(id string) string { return "/" + id }

// Load reads a session. One that has not been seen has used nothing.
func Load(tx *audit.Tx, session string) (Session, error) {
	s := Session{Tools: map[string]int{}}
	_, err := tx.Get(sessionBucket, sessionKey(session), &s)
	s.ID, s.CostUSD = session, s.Cost.USD()
	return s, err
}

func (s *Session) save(tx *audit.Tx, harness string) error {
	s.Harness, s.Updated = cmp.Or(s.Harness, harness), time.Now().UTC().Truncate(time.Second)
	s.CostUSD = s.Cost.USD()
	return tx.Put(sessionBucket, sessionKey(s.ID), s)
}

func isCall(a action.Action) bool {
	return a.Kind != action.KindPrompt && a.Kind != action.KindRequest
}

// Check lists the limits that stand in an action's way, denials first. It
// writes nothing. Caps are exact if Charge follows in the same transaction, so
// charge an open ask too, and Refund it if it is not approved.
//
// A proxied request is never stopped, being part of a call that was allowed. A
// prompt is stopped only by an exhausted budget.
func Check(tx *audit.Tx, limits []Limits, a action.Action) ([]action.Match, error) {
	if len(limits) == 0 || a.Kind == action.KindRequest {
		return nil, nil
	}
	s, err := Load(tx, a.Session)
	if err != nil {
		return nil, err
	}
	var denials, asks []action.Match
	for _, l := range limits {
		for _, b := range l.Budgets {
			if limit := FromUSD(b.LimitUSD); limit > 0 && s.Cost >= limit {
				denials = append(denials, l.denial(b.rule(), "limit_usd",
					fmt.Sprintf("This session has spent %s of its %s budget.", s.Cost, limit)))
			} else if at := b.passed(s.Cost); at > s.Approved && isCall(a) {
				asks = append(asks, l.match(action.Result{Verdict: action.Ask, Rule: b.rule(), Reason: fmt.Sprintf(
					"This session has spent %s, reaching the %s checkpoint of its budget. Approve to go on; this checkpoint will not ask again.",
					s.Cost, at)}))
			}
		}
		for _, c := range l.Caps {
			if !isCall(a) || !c.covers(a.Tool) {
				continue
			}
			if used := c.used(s); used >= c.Limit {
				denials = append(denials, l.denial(c.rule(), "the cap's limit",
					fmt.Sprintf("This session has reached its cap on %s: %d made, %d allowed.", c.subject(), used, c.Limit)))
			}
		}
	}
	return append(denials, asks...), nil
}

// Charge counts an action that goes ahead. If a person approved it, the
// thresholds that the session has reached do not ask again.
func Charge(tx *audit.Tx, limits []Limits, a action.Action, approved bool) error {
	if !isCall(a) {
		return nil
	}
	s, err := Load(tx, a.Session)
	if err != nil {
		return err
	}
	s.Calls++
	s.Tools[a.Tool]++
	for _, l := range limits {
		for _, b := range l.Budgets {
			if approved && !l.Observe { // an observed threshold was shown to nobody
				s.Approved = max(s.Approved, b.passed(s.Cost))
			}
		}
	}
	return s.save(tx, a.Harness)
}

// Refund takes back the Charge for an action that did not go ahead after all.
func Refund(tx *audit.Tx, a action.Action) error {
	s, err := Load(tx, a.Session)
	if err != nil || !isCall(a) || s.Tools[a.Tool] == 0 {
		return err
	}
	s.Calls--
	s.Tools[a.Tool]--
	return s.save(tx, a.Harness)
}

// passed is the highest threshold that a spend has reached, or 0.
func (b Budget) passed(cost Micros) (highest Micros) {
	for _, usd := range b.AskAtUSD {
		if at := FromUSD(usd); cost >= at {
			highest = max(highest, at)
		}
	}
	return highest
}

func (c Cap) subject() string {
	if c.pattern() == "*" {
		return "tool calls"
	}
	return "calls to " + c.Tool
}

func (l Limits) match(r action.Result) action.Match {
	r.Layer = action.LayerBudget
	return action.Match{Result: r, Observed: l.Observe}
}

func (l Limits) denial(rule, setting, what string) action.Match {
	fix := "raise " + setting + " in policyd's config.yaml"
	if l.Layer == action.LayerManaged {
		fix = "ask an administrator to raise " + setting + " in the managed policy"
	}
	return l.match(action.Result{
		Verdict: action.Deny, Rule: rule,
		Reason:  what + " To go on, " + fix + ", or start a new session.",
		Instead: "Do not retry. Stop, and tell the user what is done and what is left.",
	})
}
