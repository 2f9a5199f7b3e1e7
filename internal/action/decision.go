package action

// Verdict is policyd's answer.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Layer names where a verdict came from.
type Layer string

// The layers.
const (
	LayerHardline Layer = "hardline"
	LayerManaged  Layer = "managed"
	LayerUser     Layer = "user"
	LayerBudget   Layer = "budget"
	LayerDefault  Layer = "default"
)

// Result is a verdict and its cause. An allow is what remains when no rule stops
// an action, so it has LayerDefault and an empty Rule.
type Result struct {
	Verdict Verdict `json:"verdict"`
	Layer   Layer   `json:"layer"`
	Rule    string  `json:"rule"`
	Reason  string  `json:"reason"`
	// Instead is a safer way to the same end, worded for the agent.
	Instead string `json:"instead,omitempty"`
}

// Match is one rule that applied to one part, whether or not it decided.
type Match struct {
	Result
	Part   int    `json:"part"`             // index into Decision.Parts
	Source string `json:"source,omitempty"` // file:line
	// Lifted is the id of the allow rule that set this default aside.
	Lifted string `json:"lifted,omitempty"`
	// Observed is set when observe mode kept the rule from being enforced.
	Observed bool `json:"observed,omitempty"`
	// Effect is the one that the rule is about, if it is about one.
	Effect *Effect `json:"-"`
}

// Stands reports whether the match counts towards the verdict.
func (m Match) Stands() bool { return m.Lifted == "" && !m.Observed }

// Decision is the answer to an action, with everything that led to it.
type Decision struct {
	Result
	Parts    []Part  `json:"parts,omitempty"`
	Matches  []Match `json:"matches,omitempty"`
	Revision string  `json:"revision,omitempty"` // of the policy in force
	// Boxed says that the command, if it goes ahead, runs in the box.
	Boxed bool `json:"boxed,omitempty"`
	// Widens lists the effects that the box opens up to if the action goes ahead.
	Widens []Effect `json:"widens,omitempty"`
	// Vouched says that policyd may tell the harness "allow", which skips the
	// harness's own prompt. Any other allow is answered with silence.
	Vouched bool `json:"-"`
}
