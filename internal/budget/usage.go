package budget

import (
	"errors"
	"fmt"

	"github.com/policyd/policyd/internal/audit"
)

// ErrUsage marks a report that was refused, and so not counted.
var ErrUsage = errors.New("usage refused")

const requestBucket = "budget.requests"

// One report beyond these is taken for a mistake of units.
const (
	maxReportUSD    = 10_000
	maxReportTokens = 1_000_000_000
)

// Usage is what one request to a model cost. Exactly one of the costs is set.
type Usage struct {
	Session string
	// RequestID makes a report safe to repeat. It is unique within a session;
	// a report without one is counted each time.
	RequestID string
	Harness   string
	Agent     string
	Model     string

	CostUSD      *float64
	CostMicros   *int64
	InputTokens  int64
	OutputTokens int64
}

// counted is what is remembered of a request id.
type counted struct {
	Record string `json:"record"`
	Cost   Micros `json:"cost_micros"`
}

// Report adds usage to its session and appends its event to the log. A request
// that is already counted changes nothing.
func Report(tx *audit.Tx, u Usage) (Session, error) {
	cost, err := u.cost()
	if err != nil {
		return Session{}, fmt.Errorf("%w: %w", ErrUsage, err)
	}
	s, err := Load(tx, u.Session)
	if err != nil {
		return Session{}, err
	}
	key := fmt.Sprintf("%q/%s", u.Session, u.RequestID)
	var before counted
	switch seen, err := tx.Get(requestBucket, key, &before); {
	case err != nil:
		return Session{}, err
	case seen && before.Cost != cost:
		return Session{}, fmt.Errorf("%w: request %q is already counted at %s, not %s; give each request its own id",
			ErrUsage, u.RequestID, before.Cost, cost)
	case seen:
		return s, nil
	}

	event := &audit.Record{
		Kind: audit.KindUsage, Session: u.Session, Harness: u.Harness, Agent: u.Agent, Model: u.Model, Call: u.RequestID,
		Usage: &audit.Usage{CostUSD: cost.USD(), InputTokens: u.InputTokens, OutputTokens: u.OutputTokens},
	}
	if err := tx.Append(event); err != nil {
		return Session{}, err
	}
	if u.RequestID != "" {
		if err := tx.Put(requestBucket, key, counted{Record: event.ID, Cost: cost}); err != nil {
			return Session{}, err
		}
	}
	s.Cost += cost
	s.InputTokens += u.InputTokens
	s.OutputTokens += u.OutputTokens
	err = s.save(tx, u.Harness)
	return s, err
}

// cost checks a report and returns what it adds.
func (u Usage) cost() (Micros, error) {
	var usd float64
	switch {
	case u.Session == "":
		return 0, errors.New("session is required")
	case min(u.InputTokens, u.OutputTokens) < 0 || max(u.InputTokens, u.OutputTokens) > maxReportTokens:
		return 0, fmt.Errorf("a token count must be from 0 to %d", maxReportTokens)
	case u.CostUSD != nil && u.CostMicros != nil:
		return 0, errors.New("give cost_usd or cost_micros, not both")
	case u.CostUSD != nil:
		usd = *u.CostUSD
	case u.CostMicros != nil:
		usd = Micros(*u.CostMicros).USD()
	default:
		return 0, errors.New("policyd does not price tokens; give cost_usd or cost_micros, which may be 0 for a free model")
	}
	if usd >= 0 && usd <= maxReportUSD { // false for NaN
		return FromUSD(usd), nil
	}
	return 0, fmt.Errorf("a cost of %v dollars is not from 0 to %d", usd, maxReportUSD)
}
