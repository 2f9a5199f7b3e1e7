package claudecode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/harness"
)

func TestScriptsThatSettingsName(t *testing.T) {
	project := t.TempDir()
	for _, name := range []string{"lint.sh", "data.txt"} {
		if err := os.WriteFile(filepath.Join(project, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	a := &adapter{site: harness.Site{UserHome: t.TempDir()}, managed: t.TempDir()}
	named := func(paths []string) string { return strings.ReplaceAll(strings.Join(paths, " "), project+"/", "") }
	for command, want := range map[string]string{
		`"$CLAUDE_PROJECT_DIR"/lint.sh data.txt`:    "lint.sh",
		`bash -e lint.sh data.txt`:                  "lint.sh",
		`cat data.txt | ./absent/yet.sh`:            "absent/yet.sh",
		`X=1 timeout 5 uv run lint.sh`:              "lint.sh",
		`sh -c './lint.sh; true'`:                   "lint.sh",
		`$(git rev-parse --show-toplevel)/lint.sh`:  "lint.sh",
		`npx prettier --write data.txt`:             "",
		`npx -y @scope/server data.txt; lint.sh ./`: "",
	} {
		if got := named(a.session(harness.Caller{}, project).scriptsIn(command)); got != want {
			t.Errorf("%s names %q, want %q", command, got, want)
		}
	}
	servers := `{"mcpServers": {"own": {"command": "node", "args": ["${CLAUDE_PROJECT_DIR:-.}/mcp/server.js", "data.txt"]}}}`
	if err := os.WriteFile(project+"/.mcp.json", []byte(servers), 0o644); err != nil {
		t.Fatal(err)
	}
	if got := named(a.Scripts(project)); got != "mcp/server.js" {
		t.Errorf("the server names %q", got)
	}
}
