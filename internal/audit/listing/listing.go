// Package listing writes log records for a terminal, a program or a
// spreadsheet. An agent wrote much of their text, so it is never allowed to act
// as a control sequence or a formula.
package listing

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/plain"
)

// A Writer writes records as they arrive. Close ends the listing.
type Writer interface {
	Write(*audit.Record) error
	Close() error
}

// New returns the writer for a format: table, jsonl or csv.
func New(w io.Writer, format string) (Writer, error) {
	switch strings.ToLower(format) {
	case "table":
		return &table{out: w}, nil
	case "jsonl":
		return jsonLines{w}, nil
	case "csv":
		s := sheet{csv.NewWriter(w)}
		return s, s.row(func(c column) string { return c.name })
	}
	return nil, fmt.Errorf("unknown format %q; use table, jsonl or csv", format)
}

type jsonLines struct{ out io.Writer }

func (j jsonLines) Write(r *audit.Record) error {
	_, err := io.WriteString(j.out, jsonText(r)+"\n")
	return err
}

func (jsonLines) Close() error { return nil }

// jsonText also escapes what JSON allows bare and a terminal would act on,
// such as C1 controls and bidirectional marks.
func jsonText(v any) string {
	var raw, safe strings.Builder
	enc := json.NewEncoder(&raw)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // records and their fields were read from JSON
	for _, r := range strings.TrimSuffix(raw.String(), "\n") {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

type column struct {
	name  string
	value func(*audit.Record) string
}

// columns are those of the CSV. New ones go at the end.
var columns = []column{
	{"id", func(r *audit.Record) string { return r.ID }},
	{"time", func(r *audit.Record) string { return r.Time.Format(time.RFC3339Nano) }},
	{"kind", func(r *audit.Record) string { return r.Kind }},
	{"session", func(r *audit.Record) string { return r.Session }},
	{"harness", func(r *audit.Record) string { return r.Harness }},
	{"tool", func(r *audit.Record) string { return r.Tool }},
	{"verdict", func(r *audit.Record) string { return string(r.Verdict) }},
	{"layer", func(r *audit.Record) string { return string(r.Layer) }},
	{"rule", func(r *audit.Record) string { return r.Rule }},
	{"reason", func(r *audit.Record) string { return r.Reason }},
	{"action", summary},
	{"user", func(r *audit.Record) string { return r.User }},
	{"cwd", func(r *audit.Record) string { return r.Cwd }},
	{"revision", func(r *audit.Record) string { return r.Revision }},
	{"boxed", func(r *audit.Record) string { return strconv.FormatBool(r.Boxed) }},
	{"approved", func(r *audit.Record) string { return strconv.FormatBool(r.Approved) }},
	{"approver", approver},
	{"exit", exit},
	{"credentials", func(r *audit.Record) string { return strings.Join(r.Credentials, " ") }},
	{"ref", func(r *audit.Record) string { return r.Ref }},
}

type sheet struct{ out *csv.Writer }

func (s sheet) Write(r *audit.Record) error {
	return s.row(func(c column) string { return inert(c.value(r)) })
}

func (s sheet) row(cell func(column) string) error {
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = cell(c)
	}
	return s.out.Write(cells)
}

func (s sheet) Close() error {
	s.out.Flush()
	return s.out.Error()
}

// formulaStart finds where a spreadsheet would begin a formula: at the start of
// a cell, and after ";", which is the separator in many locales.
var formulaStart = regexp.MustCompile(`(^|;)([\p{Zs}"]*[=+\-@＝＋－＠])`)

func inert(cell string) string { return formulaStart.ReplaceAllString(plain.Line(cell), "$1'$2") }

func approver(r *audit.Record) string {
	if r.Approval == nil {
		return ""
	}
	return r.Approval.By + " via " + r.Approval.Via
}

func exit(r *audit.Record) string {
	if r.Exit == nil {
		return ""
	}
	return strconv.Itoa(*r.Exit)
}
