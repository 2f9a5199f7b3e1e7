package claudecode

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/harness"
)

// hookedEvents are the events for which policyd registers its handler.
var hookedEvents = []string{
	preToolUse, preSkill, "PermissionRequest", "PostToolUse", "PostToolUseFailure", "PostToolBatch",
	"ConfigChange", "SessionStart", "SessionEnd",
}

const (
	// hookTimeout, in seconds, outlasts the longest wait for an approval. The
	// client's own deadline speaks first in every other case.
	hookTimeout = 600
	shellName   = "/bin/claude-code-shell"
	// splitFlag ends a prefix whose path has " -" in it; see prefix.
	splitFlag = " --shell"
)

type handler struct {
	Type      string   `json:"type"`
	Command   string   `json:"command"`
	Args      []string `json:"args"` // with args, the CLI uses neither a shell nor the prefix
	Timeout   int      `json:"timeout"`
	OnFailure string   `json:"onFailure"`
}

// hookGroup has no matcher. Under the matcher "Bash", Monitor arrives in disguise.
type hookGroup struct {
	Hooks []handler `json:"hooks"`
}

func ourGroup(site harness.Site) hookGroup {
	return hookGroup{[]handler{{"command", site.Hook, site.HookArgs(Name), hookTimeout, "block"}}}
}

// prefix is the value of CLAUDE_CODE_SHELL_PREFIX for a site.
//
// For tools and hooks the CLI splits the value at its last " -" into a program
// and flags, and for MCP servers it takes the whole value as the program. So
// the value is a bare path. A path with " -" in it gets a flag to draw the
// split, and a file is installed under each of the two readings.
func prefix(site harness.Site) string {
	if strings.Contains(site.Home, " -") {
		return site.Home + shellName + splitFlag
	}
	return site.Home + shellName
}

// prefixHome gives the policyd home that a prefix belongs to, if it is policyd's.
func prefixHome(value string) (string, bool) {
	return strings.CutSuffix(strings.TrimSuffix(value, splitFlag), shellName)
}

func isOurPrefix(site harness.Site, value string) bool {
	home, ok := prefixHome(value)
	return ok && value == prefix(harness.Site{Home: home}) && isOurHome(site, home)
}

func isOurHome(site harness.Site, home string) bool {
	return home == site.Home || filepath.IsAbs(home) && sameFile(home, site.Home)
}

// isPolicydHandler recognises the handler of any installation, wherever its binary was.
func isPolicydHandler(site harness.Site, h any) bool {
	command, args := at[string](h, "command"), at[[]any](h, "args")
	return len(args) > 0 && args[0] == Name && (command == site.Hook || filepath.Base(command) == "policyd-hook")
}

// guards reports whether settings hold this site's handler for an event, with
// nothing that narrows or weakens it.
func guards(site harness.Site, settings object, event string) bool {
	return slices.ContainsFunc(at[[]any](settings, "hooks", event), func(group any) bool {
		matcher := at[any](group, "matcher")
		return (matcher == nil || matcher == "" || matcher == "*") &&
			slices.ContainsFunc(at[[]any](group, "hooks"), func(h any) bool { return isOurHandler(site, h) })
	})
}

func isOurHandler(site harness.Site, h any) bool {
	command, args := at[string](h, "command"), at[[]any](h, "args")
	// A daemon may outlive a reinstall from another place; the link shows the new one.
	ours := command == site.Hook || filepath.IsAbs(command) && sameFile(command, site.Home+shellName)
	home := len(args) == 3 && args[1] == "--home" && isOurHome(site, at[string](args[2]))
	if site.Managed {
		home = len(args) == 2 && args[1] == harness.ManagedFlag
	}
	const fields = 5
	return ours && home && len(at[object](h)) == fields && args[0] == Name &&
		at[string](h, "type") == "command" && at[string](h, "onFailure") == "block" &&
		at[float64](h, "timeout") >= hookTimeout
}

// receiptPath is where install notes its work on one configuration directory.
func receiptPath(site harness.Site, config string) string {
	sum := sha256.Sum256([]byte(config))
	return filepath.Join(site.Home, "installed", fmt.Sprintf("%s-%x.json", Name, sum[:8]))
}

func installedIn(site harness.Site, config string) bool {
	_, err := os.Stat(receiptPath(site, config))
	return err == nil
}
