package codex

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/harness"
)

const maxRollouts = 256

// rollout is what Codex's record of a session says so far. Payloads do not carry
// the sandbox mode, and flags, profiles and the TUI all change it.
type rollout struct {
	offset  int64
	origin  string
	sandbox *harness.Limits // nil when it sets no limit, or there is no record
}

type rollouts struct {
	mu     sync.Mutex
	byPath map[string]rollout
}

var offline = &action.Result{
	Verdict: action.Ask, Layer: action.LayerUser, Rule: RuleSandbox,
	Reason:  "Codex's sandbox mode allows no network.",
	Instead: "Ask the user to approve it, or to set sandbox_workspace_write.network_access in Codex.",
}

// read takes in the lines added since the last call. A record that names no mode means read-only.
func (rs *rollouts) read(path string) rollout {
	if path == "" {
		return rollout{}
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r, known := rs.byPath[path]
	if !known {
		r.sandbox = &harness.Limits{Network: offline}
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return r
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return r
	}
	for lines := bufio.NewReader(io.NewSectionReader(f, r.offset, max(0, info.Size()-r.offset))); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		r.offset += int64(len(line))
		r.note(bytes.TrimSpace(line))
	}
	if rs.byPath == nil || len(rs.byPath) >= maxRollouts {
		rs.byPath = map[string]rollout{}
	}
	rs.byPath[path] = r
	return r
}

func (r *rollout) note(line []byte) {
	switch gjson.GetBytes(line, "type").Str {
	case "session_meta":
		if cwd := gjson.GetBytes(line, "payload.cwd").Str; r.origin == "" && filepath.IsAbs(cwd) {
			r.origin = cwd
		}
	case "turn_context":
		r.sandbox = limitsOf(gjson.GetBytes(line, "payload"))
	}
}

// limitsOf reads a turn's permission profile. What it does not know grants nothing.
func limitsOf(turn gjson.Result) *harness.Limits {
	profile := turn.Get("permission_profile")
	kind := profile.Get("type").Str
	if kind == "disabled" {
		return nil
	}
	limits := new(harness.Limits)
	if profile.Get("network").Str != "enabled" {
		limits.Network = offline
	}
	if kind == "external" || profile.Get("file_system.type").Str == "unrestricted" {
		limits.Writable = []string{"/"}
	}
	for _, entry := range profile.Get("file_system.entries").Array() {
		path := entry.Get("path.path").Str
		switch entry.Get("path.value.kind").Str {
		case "root":
			path = "/"
		case "slash_tmp":
			path = "/tmp"
		case "tmpdir":
			path = os.TempDir()
		case "project_roots":
			path = filepath.Join(turn.Get("cwd").Str, entry.Get("path.value.subpath").Str)
		}
		switch pattern, access := entry.Get("path.pattern").Str, entry.Get("access").Str; {
		case filepath.IsAbs(pattern):
			limits.HiddenPatterns = append(limits.HiddenPatterns, pattern)
		case pattern != "":
			limits.HiddenPatterns = append(limits.HiddenPatterns, filepath.Join(turn.Get("cwd").Str, pattern))
		case !filepath.IsAbs(path), path == "/" && access != "write":
		case access == "write":
			limits.Writable = append(limits.Writable, path)
		case access == "read":
			limits.ReadOnly = append(limits.ReadOnly, path)
		default:
			limits.Hidden = append(limits.Hidden, path)
		}
	}
	return limits
}

// keepsGit reports whether the limits keep a repository's own directory read-only.
func keepsGit(limits *harness.Limits) bool {
	return limits != nil && slices.ContainsFunc(limits.ReadOnly, func(path string) bool { return strings.HasSuffix(path, "/.git") })
}
