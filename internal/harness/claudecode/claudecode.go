// Package claudecode connects Claude Code to policyd: it reads the CLI's hook
// payloads and shell strings, words the replies, and installs the hook and the
// shell prefix. What it assumes of the CLI was observed on version 2.1.358.
package claudecode

import (
	"github.com/policyd/policyd/internal/harness"
)

// Name is the harness's name in commands and records.
const Name = "claude-code"

// The rules that an Event's Objection can name.
const (
	RulePrefixOff = "claude-code-prefix-off" // the route into the box is not in force
	RuleSandboxOn = "claude-code-sandbox-on" // the CLI's own sandbox would break the box
	RuleSettings  = "claude-code-settings"   // a change of settings would switch policyd off
)

type adapter struct {
	site    harness.Site
	managed string // the directory of the CLI's managed settings
	files   fileCache
}

// New returns the adapter for Claude Code. It is safe for concurrent use.
func New(site harness.Site) harness.Adapter {
	return &adapter{site: site, managed: managedDir}
}
