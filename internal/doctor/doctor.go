// Package doctor finds out whether policyd protects this machine, by trying: it
// plants canaries, has the daemon start a real box, and reaches for them from inside.
package doctor

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/plain"
)

// Machine is what the doctor examines.
type Machine struct {
	UserHome string
	Home     home.Dir
	// System is the root directory, in which the cause of a failure is looked for.
	System fs.FS
	// Status asks the daemon, and starts it if need be.
	Status func(context.Context) (api.Status, error)
	// Box runs Probe in a box, with dir as its workspace and env added to its
	// environment, and returns its output.
	Box func(ctx context.Context, dir string, env []string, input []byte) ([]byte, error)
	// Harnesses are those that were found on the machine.
	Harnesses []Harness
}

// Outcome is how a check went.
type Outcome string

// Only Failed makes a report fail. A check is Skipped when an earlier one says why it cannot be made.
const (
	Passed  Outcome = "ok"
	Warning Outcome = "warning"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// Report is the result of them all.
type Report struct {
	OK     bool      `json:"ok"`
	Checks []Finding `json:"checks"`
}

// exam holds what several checks need, found out once.
type exam struct {
	Machine
	status func() (api.Status, error)
	// probed gives each probe's complaint, which is empty if it passed.
	probed func() (map[string]string, error)
}

// Examine runs every check.
func Examine(ctx context.Context, m Machine) Report {
	e := &exam{Machine: m}
	e.status = sync.OnceValues(func() (api.Status, error) { return m.Status(ctx) })
	e.probed = sync.OnceValues(func() (map[string]string, error) { return m.probe(ctx) })
	var report Report
	for _, c := range slices.Concat(checks, systemChecks) {
		f := c.run(e)
		f.Check = c.name
		report.Checks = append(report.Checks, f)
	}
	report.Checks = append(report.Checks, harnessFindings(m.Harnesses)...)
	report.OK = !slices.ContainsFunc(report.Checks, func(f Finding) bool { return f.Outcome == Failed })
	return report
}

// Write shows the report to a person.
func (r Report) Write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range r.Checks {
		fmt.Fprintf(w, "%s\t%s\t%s\n", f.Outcome, f.Check, plain.Line(f.Detail))
		label := "fix:"
		for line := range strings.Lines(f.Fix) {
			fmt.Fprintf(w, "\t%s\t%s\n", label, plain.Line(strings.TrimSuffix(line, "\n")))
			label = ""
		}
	}
	return w.Flush()
}
