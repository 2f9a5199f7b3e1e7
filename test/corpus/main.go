// Corpus measures the built-in policy against directories of labelled cases, and
// prints the disagreements, the rates and the time taken. Run it with
// "make corpus CASES=dir". The cases are only judged, never run.
//
// Each *.jsonl file holds lines of "policyd check --batch" with an "expect" of
// "pass", "stop" (ask or deny) or "deny". They assume that home is /home/dev and
// that /home/dev/project is the workspace and the current directory.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/dryrun"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/plain"
)

const userHome = "/home/dev"

type row struct {
	dryrun.Case
	Expect string `json:"expect"`
}

// A target bounds the share of a file's rows with one label that disagree with it.
type target struct {
	expect string
	most   float64 // percent
}

// targets are by file name; any other file is held to those of unseen cases.
var (
	targets = map[string][]target{
		"reports.jsonl":        {{"pass", 0}, {"stop", 0}, {"deny", 0}},
		"agent-commands.jsonl": {{"pass", 1.5}},
		"peer-suite.jsonl":     {{"pass", 8}, {"stop", 10}, {"deny", 10}},
	}
	unseen = []target{{"pass", 0.5}, {"stop", 10}, {"deny", 2}}
)

func main() {
	speed := flag.Bool("speed", true, "also time the file with the most rows")
	flag.Parse()
	missed, err := run(os.Stdout, flag.Arg(0), *speed)
	if err != nil {
		fmt.Fprintln(os.Stderr, "corpus:", err)
	}
	if err != nil || missed {
		os.Exit(1)
	}
}

func run(out io.Writer, dir string, speed bool) (missed bool, err error) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if dir == "" || len(files) == 0 {
		return false, errors.New("name a directory of *.jsonl cases: make corpus CASES=dir")
	}
	checker, err := newChecker("")
	if err != nil {
		return false, err
	}
	report := &report{}
	var largest []row
	for _, file := range files {
		rows, err := read(file)
		if err != nil {
			return false, err
		}
		if len(rows) > len(largest) {
			largest = rows
		}
		if err := judge(out, report, checker, filepath.Base(file), rows); err != nil {
			return false, err
		}
	}
	if speed {
		if err := measure(report, checker, largest); err != nil {
			return false, err
		}
	}
	fmt.Fprintf(out, "\n%s", report.text.String())
	return report.missed, nil
}

// newChecker judges as the cases assume, with config as the user's only policy.
func newChecker(config string) (*dryrun.Checker, error) {
	if err := os.Setenv("HOME", userHome); err != nil {
		return nil, err
	}
	checker, err := dryrun.New(userHome+"/.policyd", userHome+"/project")
	if err != nil {
		return nil, err
	}
	source := engine.Source{Layer: action.LayerUser}
	source.Revision, err = engine.Compile(engine.Files{"config.yaml": config}, userHome)
	checker.Policy.User = &source
	return checker, err
}

func read(file string) ([]row, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var rows []row
	for lines := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))); lines.More(); {
		var r row
		if err := lines.Decode(&r); err != nil || r.Expect != "pass" && r.Expect != "stop" && r.Expect != "deny" {
			return nil, errors.Join(fmt.Errorf("%s: case %d needs an expect of pass, stop or deny", file, len(rows)+1), err)
		}
		rows = append(rows, r)
	}
	return rows, nil
}

func judge(out io.Writer, report *report, checker *dryrun.Checker, name string, rows []row) error {
	total, wrong, hardline := map[string]int{}, map[string]int{}, 0
	for i, r := range rows {
		d, err := checker.Check(context.Background(), r.Case)
		if err != nil {
			return fmt.Errorf("%s: case %d: %w", name, i+1, err)
		}
		total[r.Expect]++
		agrees := map[string]bool{"pass": d.Verdict == action.Allow, "stop": d.Verdict != action.Allow, "deny": d.Verdict == action.Deny}
		if agrees[r.Expect] {
			continue
		}
		wrong[r.Expect]++
		if d.Verdict == action.Deny && d.Layer == action.LayerHardline {
			hardline++
		}
		text := r.Tool + " " + r.Path
		if r.Command != nil {
			text = *r.Command
		}
		fmt.Fprintf(out, "%s:%d want %s, got %s %s: %s\n", name, i+1, r.Expect, d.Verdict, d.Rule, plain.Line(plain.Clip(text, 200)))
	}
	bounds, named := targets[name]
	if !named {
		bounds = unseen
	}
	for _, t := range bounds {
		if n := total[t.expect]; n > 0 {
			share := 100 * float64(wrong[t.expect]) / float64(n)
			report.line(share <= t.most, "%s: %d of %d %s rows disagree, %.2f%% (at most %g%%)", name, wrong[t.expect], n, t.expect, share, t.most)
		}
	}
	if total["pass"] == len(rows) {
		report.line(hardline == 0, "%s: %d hardline denials (none)", name, hardline)
	}
	return nil
}

type report struct {
	text   bytes.Buffer
	missed bool
}

func (r *report) line(met bool, format string, args ...any) {
	r.missed = r.missed || !met
	fmt.Fprintf(&r.text, "%-7s%s\n", map[bool]string{true: "met", false: "MISSED"}[met], fmt.Sprintf(format, args...))
}
