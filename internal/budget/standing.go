package budget

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/plain"
)

// Standing is a session as it is reported: its use, against each limit.
type Standing struct {
	ID           string         `json:"id"`
	Harness      string         `json:"harness"`
	Updated      time.Time      `json:"updated,omitzero"`
	CostUSD      float64        `json:"cost_usd"`
	InputTokens  int64          `json:"input_tokens"`
	OutputTokens int64          `json:"output_tokens"`
	Calls        int            `json:"calls"`
	Tools        map[string]int `json:"tools,omitempty"`
	Limits       []Gauge        `json:"limits,omitempty"`
}

// The units of a Gauge.
const (
	UnitUSD   = "usd"
	UnitCalls = "calls"
)

// Gauge is how much of one budget or cap is used.
type Gauge struct {
	Rule    string       `json:"rule"`
	Layer   action.Layer `json:"layer"`
	Unit    string       `json:"unit"`
	Tool    string       `json:"tool,omitempty"`
	Used    float64      `json:"used"`
	Limit   float64      `json:"limit"`
	Observe bool         `json:"observe,omitempty"`
}

// Against measures a session against the limits in force.
func (s Session) Against(limits []Limits) Standing {
	st := Standing{
		ID: s.ID, Harness: s.Harness, Updated: s.Updated, CostUSD: s.Cost.USD(),
		InputTokens: s.InputTokens, OutputTokens: s.OutputTokens, Calls: s.Calls, Tools: s.Tools,
	}
	for _, l := range limits {
		for _, b := range l.Budgets {
			if b.LimitUSD > 0 {
				st.Limits = append(st.Limits, Gauge{b.rule(), l.Layer, UnitUSD, "", st.CostUSD, b.LimitUSD, l.Observe})
			}
		}
		for _, c := range l.Caps {
			st.Limits = append(st.Limits, Gauge{c.rule(), l.Layer, UnitCalls, c.pattern(), float64(c.used(s)), float64(c.Limit), l.Observe})
		}
	}
	return st
}

// The size of a page of sessions.
const (
	pageSessions = 200
	pageBytes    = 1 << 20
)

// List reads a page of sessions in the order of their ids. The cursor is empty
// for the first page, and next is empty after the last.
func List(tx *audit.Tx, cursor string) (page []Session, next string, err error) {
	size := 0
	err = tx.EachAfter(sessionBucket, cursor, func(key string, value json.RawMessage) error {
		if len(page) == pageSessions || size > pageBytes {
			next = cursor
			return audit.ErrStop
		}
		s, err := Load(tx, strings.TrimPrefix(key, sessionKey("")))
		page, size, cursor = append(page, s), size+len(value), key
		return err
	})
	return page, next, err
}

// WriteTable shows sessions to a person, the most recently active last.
func WriteTable(w io.Writer, sessions []Standing) error {
	if len(sessions) == 0 {
		_, err := fmt.Fprintln(w, "No session has made a call or reported usage yet.")
		return err
	}
	rows := []string{"SESSION\tHARNESS\tLAST ACTIVE\tSPENT\tCALLS\tLIMITS"}
	byActivity := func(a, b Standing) int { return a.Updated.Compare(b.Updated) }
	for _, s := range slices.SortedStableFunc(slices.Values(sessions), byActivity) {
		active, limits := "never", "none"
		if !s.Updated.IsZero() {
			active = s.Updated.Local().Format(time.DateTime)
		}
		for i, g := range s.Limits {
			if i == 0 {
				limits = g.String()
			} else {
				limits += "; " + g.String()
			}
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s",
			plain.Line(s.ID), plain.Line(s.Harness), active, FromUSD(s.CostUSD), s.Calls, plain.Line(limits)))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

// String is the gauge as a person reads it: "3 of 200 Bash calls".
func (g Gauge) String() string {
	text := fmt.Sprintf("%s of %s", FromUSD(g.Used), FromUSD(g.Limit))
	if g.Unit == UnitCalls {
		text = fmt.Sprintf("%.0f of %.0f %s", g.Used, g.Limit, strings.TrimPrefix(g.Tool+" calls", "* "))
	}
	switch {
	case g.Observe:
		text += " (observed only)"
	case g.Used >= g.Limit:
		text += " (reached)"
	}
	return text
}
