// Package harness is the contract between the daemon and the coding agents that
// it guards. A subpackage for each harness knows its payloads, its replies and
// how to install policyd into it; none of them decides anything.
package harness

import "github.com/policyd/policyd/internal/action"

// EventType says what a hook payload reports.
type EventType int

// The types of event.
const (
	Ignored      EventType = iota // known, and of no interest
	SessionStart                  // Action.Cwd is where the session begins
	SessionEnd
	Proposed       // Action awaits a verdict
	CallRan        // the call Action.Call went ahead, so any ask about it was approved
	CallRefused    // a person rejected the ask about Action.Call
	DialogShown    // a person is being asked about Action.Command
	BatchEnded     // every call that Action.Agent proposed so far is settled
	SettingsChange // the harness is about to take up edited settings
)

// Event is a hook payload in policyd's terms.
type Event struct {
	Type EventType
	// Name is the harness's own name for the event.
	Name string
	// Action always has Harness, Session and Cwd; a Proposed event fills in the rest.
	Action action.Action
	// Origin is the directory in which the session began, if the harness says.
	Origin string
	// CanAsk says that the harness can put an ask about this event to a person.
	CanAsk bool
	// MayDropAsk says that the harness may run the command without asking after
	// all, so that an approval counts only after a DialogShown event.
	MayDropAsk bool
	// Objection is set when the harness's own set-up rules the event out
	// whatever policy says: the route into the box is off, or the edit would
	// switch policyd off. The daemon records it as a hardline denial.
	Objection *action.Result
}

// Caller describes the process that a harness started to reach policyd.
type Caller struct {
	Env map[string]string
	Cwd string
	// Parent is the id of the process that started it.
	Parent int
}

// Reply is what the hook process prints, and its exit status.
type Reply struct {
	Stdout, Stderr string
	Exit           int
}

// Script is a shell string that a harness wants run, in policyd's terms.
type Script struct {
	// Action is the command to judge, with Harness, Session and Cwd. It is the
	// whole string, unless the set-up around Wrapped is known to be harmless.
	Action action.Action
	// Wrapped is the tool call's command, as the hook saw it, if the string carries one.
	Wrapped string
	// Origin is the directory in which the session began, if the harness says.
	Origin string
	// Argv runs it, with whatever set-up the harness wraps around it.
	Argv []string
	// Registered names the settings file that lists the string as one of the
	// harness's own hooks or MCP servers. Such a string runs bare.
	Registered string
	// Readable and Writable are paths that the harness's shell needs in the box.
	Readable, Writable []string
	// Limits is set when the user gave the harness a sandbox, which the box must not exceed.
	Limits *Limits
}

// Limits is a harness's own sandbox. Only an approval takes a command past it.
type Limits struct {
	// Writable are the only directories that may be written, and ReadOnly the exceptions in them.
	Writable, ReadOnly     []string
	Hidden, HiddenPatterns []string
	// Network, if set, applies to every request that policy would allow.
	Network *action.Result
}

// Adapter translates between one harness and policyd.
type Adapter interface {
	// Parse reads a hook payload. Its error names what is wrong with the payload.
	Parse(payload []byte, from Caller) (Event, error)
	// Reply answers an event. The decision is the zero value for an event that needs none.
	Reply(ev Event, d action.Decision) Reply
	// Script reads a shell string that the harness sent on its route into the box.
	Script(text string, from Caller) (Script, error)
}

// Site says where policyd and its user live, for installing and for adapters.
type Site struct {
	UserHome string // the user's home directory
	Home     string // policyd's home
	Hook     string // the absolute path of policyd-hook
	// Managed makes an Installer work on the administrator's files, which serve
	// every user and so must name neither UserHome nor Home.
	Managed bool
}

// ManagedFlag has policyd-hook take policyd's home from the caller's account.
const ManagedFlag = "--managed"

// HookArgs are the arguments with which the named harness is to start Hook.
func (s Site) HookArgs(name string) []string {
	if s.Managed {
		return []string{name, ManagedFlag}
	}
	return []string{name, "--home", s.Home}
}
