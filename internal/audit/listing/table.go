package listing

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/plain"
)

// tableBlock is how many rows are aligned together, and so held in memory.
const tableBlock = 1000

type table struct {
	out  io.Writer
	rows []string
}

func (t *table) Write(r *audit.Record) error {
	if len(t.rows) == tableBlock {
		if err := t.Close(); err != nil {
			return err
		}
	}
	rule := ""
	if r.Rule != "" {
		rule = string(r.Layer) + ":" + r.Rule
	}
	t.rows = append(t.rows, strings.Join([]string{
		cell(r.ID, 20), r.Time.Local().Format(time.DateTime), cell(r.Session, 13), cell(outcome(r), 16),
		cell(rule, 36), cell(cmp.Or(r.Tool, r.Kind), 24), cell(summary(r), 100),
	}, "\t"))
	return nil
}

func (t *table) Close() error {
	lines := append([]string{"ID\tTIME\tSESSION\tVERDICT\tRULE\tTOOL\tACTION"}, t.rows...)
	if len(t.rows) == 0 {
		lines = []string{"No records."}
	}
	t.rows = nil
	return align(t.out, lines)
}

func cell(text string, width int) string {
	return cmp.Or(plain.Clip(plain.Line(plain.Clip(text, width)), width), "-")
}

// align writes lines whose cells are divided by tabs.
func align(w io.Writer, lines []string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(aligned, strings.Join(lines, "\n")+"\n"); err != nil {
		return err
	}
	return aligned.Flush()
}

// outcome is a decision's verdict, or an event's kind.
func outcome(r *audit.Record) string {
	switch {
	case audit.IsEvent(r.Kind):
		return "(" + r.Kind + ")"
	case r.Exit != nil && *r.Exit == exitNotRun:
		return string(r.Verdict) + ", not run"
	case r.Approved:
		return string(r.Verdict) + ", approved"
	}
	return string(r.Verdict)
}

// exitNotRun is the status, from policyd or a shell, of a command that could not be started.
const exitNotRun = 126

// summary says in a line what a record is about.
func summary(r *audit.Record) string {
	switch {
	case r.Kind == audit.KindApproval && r.Approval != nil:
		return fmt.Sprintf("%s approved by %s", r.Ref, approver(r))
	case r.Kind == audit.KindExit && r.Exit != nil:
		return strings.TrimSpace(fmt.Sprintf("%s exited with %d %s", r.Ref, *r.Exit, r.Detail))
	case r.Usage != nil:
		return strings.TrimSpace(fmt.Sprintf("%s %s", budget.FromUSD(r.Usage.CostUSD), r.Model))
	case audit.IsEvent(r.Kind):
		return cmp.Or(r.Detail, r.Reason)
	case r.Command != "":
		return r.Command
	}
	var effects []string
	for _, part := range r.Parts {
		for _, effect := range part.Effects {
			effects = append(effects, effect.String())
		}
	}
	text := strings.Join(effects, ", ")
	if text == "" && len(r.Args) > 0 {
		text = jsonText(r.Args)
	}
	if len(r.Credentials) > 0 {
		text += " with credential " + strings.Join(r.Credentials, ", ")
	}
	return cmp.Or(text, r.Detail)
}
