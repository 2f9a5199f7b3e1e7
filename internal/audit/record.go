package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/action"
)

// The kinds of event. Any other record is a decision, of its action's kind.
const (
	KindApproval = "approval" // a person approved the ask that Ref names
	KindExit     = "exit"     // the command that Ref names ended
	KindUsage    = "usage"    // spend was reported
	KindDaemon   = "daemon"   // the daemon started or stopped
	KindPolicy   = "policy"   // policy was loaded, or failed to load
	KindRepair   = "repair"   // a command's change to a guarded file was undone

	KindRejection  = "rejection"  // a person rejected the ask that Ref names
	KindExpiry     = "expiry"     // nobody answered the ask that Ref names in time
	KindRevocation = "revocation" // a person took a grant back
)

var eventKinds = []string{KindApproval, KindExit, KindUsage, KindDaemon, KindPolicy, KindRepair, KindRejection, KindExpiry, KindRevocation}

// IsEvent reports whether records of a kind are events and not decisions.
func IsEvent(kind string) bool { return slices.Contains(eventKinds, kind) }

// Record is one entry of the log. Its JSON names are public and are those of
// the Record message in policyd.v1.
type Record struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Session string    `json:"session"`
	Harness string    `json:"harness"`
	Tool    string    `json:"tool"`
	action.Result

	Agent     string `json:"agent,omitempty"`
	Turn      string `json:"turn,omitempty"`
	Call      string `json:"call,omitempty"`
	Model     string `json:"model,omitempty"`
	User      string `json:"user,omitempty"`
	Cwd       string `json:"cwd,omitempty"`
	Workspace string `json:"workspace,omitempty"`

	Command string         `json:"command,omitempty"`
	Outside bool           `json:"outside,omitempty"` // the agent asked to leave the box
	Args    map[string]any `json:"args,omitempty"`

	Parts    []action.Part   `json:"parts,omitempty"`
	Matches  []action.Match  `json:"matches,omitempty"`
	Revision string          `json:"revision,omitempty"`
	Boxed    bool            `json:"boxed,omitempty"`
	Widens   []action.Effect `json:"widens,omitempty"`
	// Credentials are the names, never the values, of those added to a request.
	Credentials []string `json:"credentials,omitempty"`

	// Ref is the id of the decision that a request or event belongs to.
	Ref string `json:"ref,omitempty"`
	// Approved is set on reading, when the record has an Approval. A decision
	// takes its Approval and Exit from its later events.
	Approved bool      `json:"approved,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	Exit     *int      `json:"exit,omitempty"`
	Usage    *Usage    `json:"usage,omitempty"`
	Detail   string    `json:"detail,omitempty"`
	// Truncated names the fields that were too large to keep whole.
	Truncated []string `json:"truncated,omitempty"`
}

// Approval says who let an ask go ahead, and by what means.
type Approval struct {
	By  string `json:"by"`
	Via string `json:"via"`
}

// Usage is the spend of a KindUsage event.
type Usage struct {
	CostUSD      float64 `json:"cost_usd"`
	InputTokens  int64   `json:"input_tokens,omitempty"`
	OutputTokens int64   `json:"output_tokens,omitempty"`
}

// Decided is the record of a decision or a proxied request. It hashes long
// arguments, so call it before Commit and not inside.
func Decided(a action.Action, d action.Decision) *Record {
	return &Record{
		Kind: string(a.Kind), Session: a.Session, Harness: a.Harness, Tool: a.Tool, Result: d.Result,
		Agent: a.Agent, Turn: a.Turn, Call: a.Call, Model: a.Model, Cwd: a.Cwd,
		Command: a.Command, Outside: a.Outside, Args: keptArgs(a),
		Parts: d.Parts, Matches: d.Matches, Revision: d.Revision, Boxed: d.Boxed, Widens: d.Widens,
	}
}

// Limits that keep any one record well inside gRPC's default 4 MiB message.
const (
	maxTextBytes = 16 << 10
	maxListBytes = 256 << 10
)

// Bounded is the record with its oversized fields cut short and named in
// Truncated. A command within policyd's limit is kept whole.
func (r *Record) Bounded() *Record {
	b := *r
	b.Truncated = slices.Clone(r.Truncated)
	texts := map[string]*string{
		"session": &b.Session, "harness": &b.Harness, "tool": &b.Tool, "rule": &b.Rule, "reason": &b.Reason,
		"instead": &b.Instead, "agent": &b.Agent, "turn": &b.Turn, "call": &b.Call, "model": &b.Model,
		"user": &b.User, "cwd": &b.Cwd, "workspace": &b.Workspace, "command": &b.Command, "detail": &b.Detail,
	}
	cut := map[string]bool{
		"parts": keepLeading(&b.Parts), "matches": keepLeading(&b.Matches),
		"widens": keepLeading(&b.Widens), "credentials": keepLeading(&b.Credentials),
	}
	for name, text := range texts {
		limit := maxTextBytes
		if name == "command" {
			limit = action.MaxCommandBytes
		}
		if *text = strings.ToValidUTF8(*text, "\uFFFD"); len(*text) > limit {
			*text, cut[name] = strings.ToValidUTF8((*text)[:limit], ""), true
		}
	}
	if jsonSize(b.Args) > 2*maxArgsBytes {
		b.Args, cut["args"] = nil, true
	}
	for name, was := range cut {
		if was {
			b.Truncated = append(b.Truncated, name)
		}
	}
	slices.Sort(b.Truncated)
	return &b
}

// keepLeading shortens a list to what fits, and reports whether it had to.
func keepLeading[T any](list *[]T) bool {
	size := 0
	for i, item := range *list {
		if size += jsonSize(item) + 1; size > maxListBytes {
			*list = (*list)[:i]
			return true
		}
	}
	return false
}

// jsonSize is 0 for a value with no JSON form; encoding the record reports that.
func jsonSize(v any) int {
	text, _ := marshal(v)
	return len(text)
}

// marshal leaves "&&" and ">" as typed, so that grep finds a command in the file.
func marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

func (r *Record) encode() ([]byte, error) {
	if len(r.Command) <= maxTextBytes {
		if text, err := marshal(r); err != nil || len(text) <= maxTextBytes {
			return text, err
		}
	}
	return marshal(r.Bounded())
}

func decode(key, value []byte) (*Record, error) {
	r := new(Record)
	if err := json.Unmarshal(value, r); err != nil {
		return nil, fmt.Errorf("%w: record %d: %w", ErrDamaged, keyID(key), err)
	}
	return r, nil
}
