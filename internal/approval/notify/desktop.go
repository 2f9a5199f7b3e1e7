package notify

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/policyd/policyd/internal/plain"
)

// systemDirs stand in for PATH, which may name a directory that a box can write.
var systemDirs = []string{"/usr/bin", "/usr/local/bin", "/run/current-system/sw/bin"}

// show does nothing on a machine that has no program for notifications.
func show(ctx context.Context, dirs []string, n notice) error {
	title := "policyd: ask " + n.ID
	if n.Outside {
		title += ", to run outside the box"
	}
	if n.Skipped > 0 {
		title += fmt.Sprintf(" (and %d more)", n.Skipped)
	}
	argv := desktopCommand(title, fmt.Sprintf("Rule %s: %s\nAnswer with: policyd approvals --watch", n.Rule, plain.Clip(n.act(), 200)))
	for _, dir := range dirs {
		if program, err := exec.LookPath(filepath.Join(dir, argv[0])); err == nil {
			return exec.CommandContext(ctx, program, argv[1:]...).Run()
		}
	}
	return nil
}
