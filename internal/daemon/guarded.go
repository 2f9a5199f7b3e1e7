package daemon

import (
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/omnibox"
)

// scriptNamer is an adapter whose harness runs, outside the box, files that its settings name.
type scriptNamer interface {
	Scripts(project string) []string
}

// guardedScripts asks every harness, whichever began the session: the user may start another there later.
func (d *daemon) guardedScripts(root, origin string) (scripts []string) {
	for _, adapter := range d.adapters {
		if namer, ok := adapter.(scriptNamer); ok && root != "" {
			if scripts = append(scripts, namer.Scripts(root)...); origin != root && origin != "" {
				scripts = append(scripts, namer.Scripts(origin)...)
			}
		}
	}
	return scripts
}

func spared(b engine.Boundary) map[omnibox.Rule][]string {
	spared := map[omnibox.Rule][]string{}
	for denial, globs := range b.Spared {
		spared[omnibox.Rule(denial)] = globs
	}
	return spared
}

// undone records the repairs that were made with no command left to report them.
func (d *daemon) undone(lines []string) {
	for _, line := range lines {
		d.event(&audit.Record{Kind: audit.KindRepair, Detail: line})
	}
}
