// Package codex connects the Codex CLI to policyd: it reads the CLI's hook
// payloads, rewrites commands to go through the box, and installs the hook. What
// it assumes of the CLI was observed on version 0.177.3.
package codex

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/policyd/policyd/internal/harness"
)

// Name is the harness's name in commands and records.
const Name = "codex"

// The rules that an Event's Objection can name.
const (
	RuleWrapperOff = "codex-wrapper-off" // Codex would not let the wrapper reach the daemon
	RuleOwn        = "codex-rules"       // one of the user's own Codex rules
	RuleSandbox    = "codex-sandbox"     // beyond the sandbox mode that the user gave Codex
)

const (
	managedDir   = "/etc/codex"
	maxFileBytes = 4 << 20
)

type adapter struct {
	site     harness.Site
	managed  string
	calls    calls
	rollouts rollouts
}

// New returns the adapter for Codex. It is safe for concurrent use.
func New(site harness.Site) harness.Adapter { return &adapter{site: site, managed: managedDir} }

// configDir is the caller's CODEX_HOME.
func configDir(site harness.Site, from harness.Caller) string {
	dir := cmp.Or(from.Env["CODEX_HOME"], filepath.Join(site.UserHome, ".codex"))
	if !filepath.IsAbs(dir) {
		return filepath.Join(from.Cwd, dir)
	}
	return filepath.Clean(dir)
}

// readFile gives nil for a missing file. A repository chooses what stands at some
// of these paths, so it refuses what could hang or swamp the daemon.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFileBytes>>20)
	}
	return os.ReadFile(path)
}
