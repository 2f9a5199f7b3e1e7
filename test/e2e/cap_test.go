package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

func TestOpenAsksHoldTheirUnitOfACap(t *testing.T) {
	m := machine(t)
	m.Configure(`caps: [{tool: "*", per: session, limit: 2}]`)
	claude := m.GuardedClaude()
	read := func(n int) string {
		return claude.Judge("s", rig.Tool(fmt.Sprint(n), "Read", "file_path", m.Path(".env")))
	}
	event := func(name, call string) {
		claude.Hook(m.JSON(map[string]any{
			"hook_event_name": name, "session_id": "s", "cwd": m.Workspace, "tool_name": "Read", "tool_use_id": call,
		}))().OK()
	}
	got := []string{read(1), read(2), read(3)}
	event("PostToolUse", "1")
	event("PostToolBatch", "")
	got = append(got, read(4), read(5))
	if want := []string{"ask", "ask", "deny", "ask", "deny"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
