// Package approval keeps what waits for a person's answer, and what a person
// has granted. It decides nothing: it says whether an ask has been answered.
package approval

import (
	"context"
	"errors"
	"time"

	"github.com/policyd/policyd/internal/action"
)

// Scope is how far an approval reaches.
type Scope string

// The scopes.
const (
	Once    Scope = "once"    // the call that waits, or else its next retry
	Session Scope = "session" // the same act, until its session ends
	Always  Scope = "always"  // the same act in the same workspace, until it is revoked
)

// Ask is an act that waits for a person's answer.
type Ask struct {
	// ID is that of its decision's record.
	ID        string      `json:"id"`
	Time      time.Time   `json:"time"`
	Harness   string      `json:"harness"`
	Session   string      `json:"session"`
	Kind      action.Kind `json:"kind"`
	Tool      string      `json:"tool"`
	Cwd       string      `json:"cwd"`
	Workspace string      `json:"workspace"`
	// Command is the shell line, or a tool's arguments, as the agent wrote it: escape it before showing it.
	Command string          `json:"command"`
	Effects []action.Effect `json:"effects"`
	action.Result
	// Outside says that the command, if approved, runs outside the box.
	Outside bool `json:"outside"`
	// OnceOnly says that no answer reaches further than Once.
	OnceOnly bool `json:"once_only"`
	// Waiting says that a call is held until the answer comes.
	Waiting bool `json:"waiting"`
}

// Grant is an approval that lets a later call pass.
type Grant struct {
	// ID is that of the ask which it answered.
	ID        string `json:"id"`
	Scope     Scope  `json:"scope"`
	Session   string `json:"session,omitempty"`
	Workspace string `json:"workspace"`
	// Act is for people to read, and has its secrets masked.
	Act  string    `json:"act"`
	Rule string    `json:"rule"`
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Answer is a person's word on an ask. An empty Scope is Once.
type Answer struct {
	Approve bool
	Scope   Scope
	// By is the person, and Via the front end.
	By, Via string
}

// The types of event.
const (
	Asked   = "asked" // sent again when an ask's Waiting changes
	Settled = "settled"
)

// Event is a change to the queue.
type Event struct {
	Type string `json:"type"`
	Ask  Ask    `json:"ask"`
}

// Why an answer is not taken.
var (
	ErrSettled  = errors.New("that ask has already been answered, or has expired")
	ErrNotFound = errors.New("no ask or grant has that id")
	ErrOnceOnly = errors.New("that ask can only be approved once at a time")
	ErrScope    = errors.New("the scope must be once, session or always")
)

// Desk is what a front end sees.
type Desk interface {
	// Pending lists the asks, oldest first.
	Pending() ([]Ask, error)
	// Answer settles an ask. The first answer wins.
	Answer(id string, a Answer) (Ask, error)
	// Watch sends the pending asks and then every change, until ctx ends and the
	// channel is closed. While an approver watches, calls wait for their answers.
	// A slow reader stalls nothing.
	Watch(ctx context.Context, approver bool) <-chan Event
	// Grants lists the approvals that would let a call pass, oldest first.
	Grants() ([]Grant, error)
	Revoke(id, by string) error
}
