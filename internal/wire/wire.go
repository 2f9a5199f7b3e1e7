// Package wire is the protocol of the hook socket, and the client's side of it:
// starting the daemon, asking it, and running what it approves. A message is one
// line of JSON. The package links nothing that is slow to start, because
// policyd-hook runs once for every tool call.
package wire

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"

	"github.com/policyd/policyd/internal/omnibox/launch"
)

// The things that a client can ask for.
const (
	OpHook  = "hook"  // answer a harness's hook payload
	OpShell = "shell" // run a shell string that a harness sent on its route into the box
	OpRun   = "run"   // run Argv, for policyd run
	OpEnded = "ended" // take an Ended, as Payload, that the daemon which planned the command did not
)

// Requests that say what OpRun would do, for a person or as JSON.
const (
	OpExplain     = "explain"
	OpExplainJSON = "explain-json"
)

// ExitNotRun is the exit status of a command that policyd did not run.
const ExitNotRun = 126

// Request opens a connection.
type Request struct {
	Op      string `json:"op"`
	Harness string `json:"harness,omitempty"`
	// Payload is the hook's input or the shell string.
	Payload []byte   `json:"payload,omitempty"`
	Argv    []string `json:"argv,omitempty"`
	Session string   `json:"session,omitempty"`
	Outside bool     `json:"outside,omitempty"`

	Env    []string `json:"env,omitempty"`
	Cwd    string   `json:"cwd,omitempty"`
	Parent int      `json:"parent,omitempty"`
}

// Response tells the client what to print and exit with, or else what to run.
type Response struct {
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	Exit   int    `json:"exit,omitempty"`
	// Plan is to be run. The client then sends an Ended, and gets one more Response.
	Plan *launch.Plan `json:"plan,omitempty"`
	// Receipt comes with a plan, and means something only to a daemon.
	Receipt string `json:"receipt,omitempty"`
	// WaitMS makes this an interim line: the call is held for a person's answer,
	// and another Response follows within this many milliseconds plus Deadline.
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// Ended reports how a plan went.
type Ended struct {
	Exit int `json:"exit"`
	// Fault says why the command did not start.
	Fault string `json:"fault,omitempty"`
	// Symptoms are lines of output that the box may have caused.
	Symptoms []string `json:"symptoms,omitempty"`
	Receipt  string   `json:"receipt,omitempty"`
}

const (
	// MaxPayloadBytes is action.MaxPayloadBytes, repeated because that package links net/url.
	MaxPayloadBytes = 32 << 20
	// maxLine leaves room for the largest payload in base64, and an environment.
	maxLine = 2 * MaxPayloadBytes
)

// Conn reads and writes messages.
type Conn struct {
	w     io.Writer
	lines *bufio.Scanner
}

// NewConn wraps a connection.
func NewConn(rw io.ReadWriter) *Conn {
	lines := bufio.NewScanner(rw)
	lines.Buffer(nil, maxLine)
	return &Conn{rw, lines}
}

// Send writes one message.
func (c *Conn) Send(message any) error { return json.NewEncoder(c.w).Encode(message) }

// Receive reads one message.
func (c *Conn) Receive(message any) error {
	if !c.lines.Scan() {
		return errors.Join(c.lines.Err(), io.ErrUnexpectedEOF)
	}
	if resp, ok := message.(*Response); ok {
		if *resp, ok = plainResponse(c.lines.Text()); ok {
			return nil
		}
	}
	return json.Unmarshal(c.lines.Bytes(), message)
}
