// Package budget keeps each session's spend and calls, and says when a budget
// or cap is reached. Its counters live in the decision log's transactions, so
// they never disagree with the records. Money is integer micro-dollars.
package budget

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/policyd/policyd/internal/action"
)

// PerSession is the period of a limit that each session has to itself.
const PerSession = "session"

// maxLimitUSD keeps micro-dollars exact in a float64.
const maxLimitUSD = 1e9

// Budget limits spend.
type Budget struct {
	ID  string `yaml:"id,omitempty" json:"id,omitempty"`
	Per string `yaml:"per" json:"per"`
	// LimitUSD is the spend at which calls are denied; 0 leaves only the asks.
	LimitUSD float64 `yaml:"limit_usd" json:"limit_usd,omitempty"`
	// AskAtUSD are the spends at which a person must approve going on.
	AskAtUSD []float64 `yaml:"ask_at_usd" json:"ask_at_usd,omitempty"`
}

// Cap limits the number of calls to the tools that match a pattern.
type Cap struct {
	ID    string `yaml:"id,omitempty" json:"id,omitempty"`
	Tool  string `yaml:"tool" json:"tool,omitempty"` // every tool if empty
	Per   string `yaml:"per" json:"per"`
	Limit int    `yaml:"limit" json:"limit"`
}

// Limits are the budgets and caps of one config file.
type Limits struct {
	Budgets []Budget
	Caps    []Cap
	Layer   action.Layer // whose config this is
	Observe bool
}

// Validate says what is wrong with a budget as configured.
func (b Budget) Validate() error {
	if err := validatePer(b.Per); err != nil {
		return err
	}
	if b.LimitUSD == 0 && len(b.AskAtUSD) == 0 {
		return errors.New("a budget needs a limit_usd above 0, or ask_at_usd")
	}
	if b.LimitUSD != 0 {
		if err := validateAmount("limit_usd", b.LimitUSD); err != nil {
			return err
		}
	}
	for _, usd := range b.AskAtUSD {
		if err := validateAmount("ask_at_usd", usd); err != nil {
			return err
		}
	}
	return nil
}

// Validate says what is wrong with a cap as configured.
func (c Cap) Validate() error {
	if err := validatePer(c.Per); err != nil {
		return err
	}
	if c.Limit < 1 {
		return errors.New("a cap needs a limit of at least 1; to forbid a tool, write a deny rule")
	}
	if !doublestar.ValidatePattern(c.Tool) {
		return fmt.Errorf("tool: %q is not a valid pattern", c.Tool)
	}
	return nil
}

func validatePer(per string) error {
	switch per {
	case PerSession:
		return nil
	case "":
		return errors.New("per is missing; write `per: session`")
	}
	return fmt.Errorf("per: %q is not supported; the only period is `session`", per)
}

func validateAmount(key string, usd float64) error {
	if usd > 0 && usd <= maxLimitUSD { // false for NaN
		return nil
	}
	return fmt.Errorf("%s: %v is not an amount above 0 and at most %.0f", key, usd, maxLimitUSD)
}

func (b Budget) rule() string { return cmp.Or(b.ID, "session-budget") }
func (c Cap) rule() string    { return cmp.Or(c.ID, "session-cap") }
func (c Cap) pattern() string { return cmp.Or(c.Tool, "*") }

// covers ignores case, since harnesses spell one tool "Bash" and "bash". A
// tool's name is no path, so "*" also matches a "/" in it.
func (c Cap) covers(tool string) bool {
	flat := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
	return doublestar.MatchUnvalidated(flat(c.pattern()), flat(tool))
}

// used is worked out from the counts by tool and not kept per cap, so a cap
// that is added, renamed or edited mid-session sees the calls already made.
func (c Cap) used(s Session) (calls int) {
	for tool, n := range s.Tools {
		if c.covers(tool) {
			calls += n
		}
	}
	return calls
}
