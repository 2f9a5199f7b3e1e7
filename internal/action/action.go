// Package action is policyd's vocabulary: what an agent proposes (Action), what
// that would do (Part, Effect), and the answer (Decision). It imports nothing of
// ours. The JSON names are public: they appear in the Rego input and in the log.
package action

// Limits on input. Anything larger is refused without being analysed.
const (
	MaxCommandBytes = 1 << 20
	MaxPayloadBytes = 32 << 20
	MaxNesting      = 64
)

// Kind is the sort of thing that an action is.
type Kind string

// The kinds of action.
const (
	KindCommand Kind = "command" // a shell command line
	KindRead    Kind = "read"    // a file tool that reads
	KindWrite   Kind = "write"   // a file tool that writes
	KindFetch   Kind = "fetch"   // a tool that reaches a URL from outside the box
	KindMCP     Kind = "mcp"     // a tool of an MCP server
	KindTool    Kind = "tool"    // any other tool, known or not
	KindPrompt  Kind = "prompt"  // a prompt on its way to the model
	KindRequest Kind = "request" // a request from a box, seen by the proxy
)

// Action is one thing that an agent proposes to do.
type Action struct {
	Kind    Kind
	Harness string // "claude-code", "run", or what a gRPC client calls itself
	Session string
	Agent   string // the sub-agent's id, empty in the main agent
	Turn    string // the id of the prompt being answered
	Call    string // the harness's id for this tool call
	Model   string
	Tool    string         // the harness's name for the tool
	Args    map[string]any // the tool's input
	Cwd     string         // absolute

	// Command is the shell line of a KindCommand action.
	Command string
	// Outside is set when the agent asks for Command to run outside the box.
	Outside bool
	// Effects are those that the tool's input names outright, not yet placed.
	// A command's effects come from analysing it instead.
	Effects []Effect
}
