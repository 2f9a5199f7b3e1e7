package authoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/dryrun"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/ruleset"
)

// Tested is the outcome of the tests of some directories.
type Tested struct {
	Passed  int       `json:"passed"`
	Failed  int       `json:"failed"`
	Results []Outcome `json:"results"`
}

// Outcome is one test's. A file that does not load counts as one test that failed.
type Outcome struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Name    string `json:"name"`
	Failure string `json:"failure,omitempty"`
}

// row is one case of a table.
type row struct {
	dryrun.Case `yaml:",inline"`
	Verdict     action.Verdict `yaml:"verdict"`
	Rule        string         `yaml:"rule"`
	line        int
}

func hasSuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(name), suffix) })
}

func isRego(name string) bool  { return hasSuffix(name, ".rego") }
func isTable(name string) bool { return hasSuffix(name, "_test.yaml", "_test.yml") }

// filesIn lists a directory's files of one kind, less hidden ones.
func filesIn(dir string, kind func(string) bool) []string {
	var names []string
	entries, _ := os.ReadDir(dir) // the loader reports a directory that cannot be read
	for _, entry := range entries {
		if kind(entry.Name()) && entry.Name()[0] != '.' {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names
}

// Test runs each directory's tables and Rego tests against that directory's own files.
func (s Site) Test(ctx context.Context, dirs []string) (Tested, error) {
	var t Tested
	for _, dir := range dirs {
		draft, err := s.load(dir)
		if err != nil {
			t.broken(dir, err)
			continue
		}
		checker, err := dryrun.Draft(s.Home, draft)
		if err != nil {
			return t, err
		}
		for _, name := range filesIn(dir, isTable) {
			rows, err := readTable(name)
			t.broken(name, err)
			for _, r := range rows {
				t.add(Outcome{name, r.line, r.name(), r.failure(ctx, checker)})
			}
		}
		t.broken(dir, t.rego(ctx, dir))
	}
	if len(t.Results) == 0 {
		return t, errors.New("found no test; put cases in a file named *_test.yaml, or test_ rules in *_test.rego, beside the policy")
	}
	return t, nil
}

func (t *Tested) add(o Outcome) {
	if t.Results = append(t.Results, o); o.Failure == "" {
		t.Passed++
	} else {
		t.Failed++
	}
}

func (t *Tested) broken(file string, err error) {
	if err != nil {
		fault := located(file, err)
		t.add(Outcome{fault.File, fault.Line, "cannot load", fault.Message})
	}
}

func readTable(name string) ([]row, error) {
	text, err := engine.ReadText(name)
	if err != nil {
		return nil, err
	}
	var rows []row
	doc, err := config.Decode(name, text, &rows)
	if err != nil {
		return nil, err
	}
	for i := range rows {
		r := &rows[i]
		r.line, r.Verdict = config.LineOf(doc, "$[%d]", i), action.Verdict(strings.ToLower(string(r.Verdict)))
		if !slices.Contains(verdicts, r.Verdict) {
			return nil, problem(name, r.line, "verdict is %q; it must be allow, ask or deny", r.Verdict)
		}
		if (r.Command == nil) == (r.Path == "") || (r.Tool == "") != (r.Path == "") {
			return nil, problem(name, r.line, "a case has either a command, or a tool and a path")
		}
	}
	return rows, nil
}

func (r row) name() string {
	if r.Command != nil {
		return *r.Command
	}
	return r.Tool + " " + r.Path
}

// failure says how the decision differs from the one expected, or is empty.
func (r row) failure(ctx context.Context, checker *dryrun.Checker) string {
	d, err := checker.Check(ctx, r.Case)
	if err != nil {
		return err.Error()
	}
	// A rule that fails while it runs denies, which must not pass for the denial that was meant.
	if i := slices.IndexFunc(d.Matches, func(m action.Match) bool { return m.Rule == engine.RulePolicyError }); i >= 0 {
		return d.Matches[i].Reason
	}
	gives := func(m action.Match) bool { return m.Rule == r.Rule && m.Verdict == r.Verdict && m.Stands() }
	if d.Verdict == r.Verdict && (r.Rule == "" || slices.ContainsFunc(d.Matches, gives)) {
		return ""
	}
	text := fmt.Sprintf("want %s by %s, got %s by %s", r.Verdict, cmp.Or(r.Rule, "any rule"), d.Verdict, cmp.Or(d.Rule, "default"))
	if slices.ContainsFunc(d.Matches, func(m action.Match) bool { return m.Observed }) {
		text += "; the draft's mode is observe"
	}
	return text
}

// parseRego reads all the Rego of a directory, tests included.
func parseRego(dir string) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	for _, name := range filesIn(dir, isRego) {
		text, err := engine.ReadText(name)
		if err != nil {
			return nil, err
		}
		if modules[name], err = ast.ParseModuleWithOpts(name, text, ast.ParserOptions{RegoVersion: ast.RegoV1}); err != nil {
			return nil, ruleset.Located(name, err)
		}
	}
	return modules, nil
}

func (t *Tested) rego(ctx context.Context, dir string) error {
	modules, err := parseRego(dir)
	if err != nil || len(modules) == 0 {
		return err
	}
	results, err := tester.NewRunner().SetCompiler(ruleset.NewCompiler()).SetModules(modules).SetParallel(1).RaiseBuiltinErrors(true).RunTests(ctx, nil)
	if err != nil {
		return ruleset.Located(dir, err)
	}
	for r := range results {
		o := Outcome{File: r.Location.File, Line: r.Location.Row, Name: r.Name}
		if r.Error != nil {
			o.Failure = r.Error.Error()
		} else if r.Fail {
			o.Failure = "the test does not hold"
		}
		if !r.Skip {
			t.add(o)
		}
	}
	return nil
}

// Print shows the report to a person.
func (t Tested) Print(w io.Writer) {
	for _, o := range t.Results {
		if o.Failure != "" {
			say(w, "%v", problem(o.File, o.Line, "%s: %s", o.Name, o.Failure))
		}
	}
	say(w, "%d passed, %d failed", t.Passed, t.Failed)
}
