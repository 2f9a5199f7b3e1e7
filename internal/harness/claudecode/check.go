package claudecode

import "github.com/policyd/policyd/internal/harness"

// oldestVersion is the oldest CLI on which the hook was seen to fail closed.
const oldestVersion = "2.1.358"

func (in installer) Check() []harness.Problem {
	return harness.CheckVersion("claude", oldestVersion)
}
