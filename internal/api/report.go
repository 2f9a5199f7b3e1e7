package api

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/policyd/policyd/internal/plain"
)

// Write shows the status to a person.
func (s Status) Write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) {
		fmt.Fprintf(w, "%s\t%s\n", name, plain.Line(fmt.Sprintf(format, args...)))
	}
	problem := func(text string) {
		if text != "" {
			row("", "error: %s", text)
		}
	}
	row("daemon", "version %s, pid %d, up %v", s.Version, s.PID, time.Since(s.Started).Round(time.Second))
	row("socket", "%s", s.Socket)
	row("box", "%s", s.BoxMode)
	problem(s.BoxProblem)
	row("log", "%d records", s.Records)
	problem(s.LogProblem)
	row("policy", "revision %s", s.Revision)
	for _, src := range s.Sources {
		row(string(src.Layer), "%s: %d files, revision %s", src.Dir, len(src.Files), cmp.Or(src.Revision, "none"))
		if e := src.Error; e != nil {
			place := e.File
			if e.Line > 0 {
				place = fmt.Sprintf("%s:%d", e.File, e.Line)
			}
			problem(place + ": " + e.Message)
			if src.Denying {
				row("", "no revision has loaded, so every action that it covers is denied")
			} else {
				row("", "the last good revision stays in force")
			}
		}
		for _, note := range src.Ignored {
			row("", "note: %s", note)
		}
	}
	return w.Flush()
}
