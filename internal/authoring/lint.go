package authoring

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/ruleset"
)

var verdicts = []action.Verdict{action.Deny, action.Ask, action.Allow}

// Linted is what is wrong with some directories.
type Linted struct {
	Files    []string        `json:"files"`
	Problems []*config.Error `json:"problems"`
}

// Lint loads each directory as the daemon would, then looks for what loads and yet does nothing.
func (s Site) Lint(dirs []string) (Linted, error) {
	l := Linted{Files: []string{}, Problems: []*config.Error{}}
	for _, dir := range dirs {
		l.Problems = append(l.Problems, s.lint(dir, &l.Files)...)
	}
	if len(l.Files)+len(l.Problems) == 0 {
		return l, errors.New("found no config.yaml or .rego file; `policyd policy init` writes a starter")
	}
	slices.SortStableFunc(l.Problems, func(a, b *config.Error) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	l.Problems = slices.CompactFunc(l.Problems, func(a, b *config.Error) bool { return *a == *b })
	return l, nil
}

func (s Site) lint(dir string, read *[]string) []*config.Error {
	problems := s.strays(dir)
	for _, name := range filesIn(dir, isTable) {
		if _, err := readTable(name); err != nil {
			problems = append(problems, located(name, err))
		}
	}
	draft, err := s.load(dir)
	if err != nil {
		return append(problems, located(dir, err))
	}
	*read = append(*read, draft.Revision.Files.Names()...)
	modules, err := parseRego(dir)
	if err != nil {
		problems = append(problems, located(dir, err))
	}
	return slices.Concat(problems, duplicateIDs(draft.Revision), deadPatterns(draft.Revision.Rules), deadHeads(modules), deadConditions(modules))
}

var (
	// homeDirs are policyd's own, below its home.
	homeDirs   = []string{"state", "run", "bin", "ca", "installed"}
	configKey  = regexp.MustCompile(`(?mi)(^|[{,]\s*"|^\s+"|^\[+)(rules|budgets|caps|credentials|mode|box|network|ask|user_allow_rules)("?\s*[:=]|\])`)
	configName = regexp.MustCompile(`(?i)(\.(ya?ml|json|toml|conf)(\.txt)?|^config)$`)
)

// strays finds files that look like policy or its tests, and lie where nothing reads them.
func (s Site) strays(dir string) []*config.Error {
	var problems []*config.Error
	_ = fs.WalkDir(os.DirFS(dir), ".", func(rel string, entry fs.DirEntry, err error) error {
		if err != nil || rel == "." {
			return nil //nolint:nilerr // the loader reports what it needs and cannot read
		}
		name, path, nested := strings.ToLower(entry.Name()), filepath.Join(dir, rel), strings.Contains(rel, "/")
		switch {
		case entry.IsDir() && (name[0] == '.' || s.isHome(dir) && slices.Contains(homeDirs, rel)):
			return fs.SkipDir
		case entry.IsDir() || name[0] == '.':
		case isRego(name) || isTable(name):
			if nested {
				problems = append(problems, problem(path, 1, "a file in a subdirectory is never loaded; move it to %s", dir))
			}
		case hasSuffix(name, ".rego.txt"):
			problems = append(problems, problem(path, 1, "this is never loaded; its name must end in .rego"))
		case configName.MatchString(name) && (nested || name != "config.yaml" && name != "config.yml"):
			if text, _ := engine.ReadText(path); configKey.MatchString(text) {
				problems = append(problems, problem(path, 1, "this is never loaded; rules and settings go in %s", filepath.Join(dir, "config.yaml")))
			}
		}
		return nil
	})
	return problems
}

// duplicateIDs passes Rego rules of one file and verdict that share an id, since that is how Rego says "or".
func duplicateIDs(r *engine.Revision) []*config.Error {
	var named []ruleset.Rule
	file, lineOf := configLines(r)
	for _, rule := range r.Config.Rules {
		named = append(named, ruleset.Rule{ID: rule.ID, File: file, Line: rule.Line})
	}
	for i, b := range r.Config.Budgets {
		named = append(named, ruleset.Rule{ID: b.ID, File: file, Line: lineOf(fmt.Sprintf("budgets[%d]", i))})
	}
	for i, c := range r.Config.Caps {
		named = append(named, ruleset.Rule{ID: c.ID, File: file, Line: lineOf(fmt.Sprintf("caps[%d]", i))})
	}
	var problems []*config.Error
	firsts := map[string]ruleset.Rule{}
	for _, rule := range append(named, r.RegoRules()...) {
		if first, seen := firsts[rule.ID]; !seen {
			firsts[rule.ID] = rule
		} else if rule.ID != "" && (!isRego(first.File) || first.File != rule.File || first.Verdict != rule.Verdict) {
			problems = append(problems, problem(rule.File, rule.Line, "the id %q is already used at %s", rule.ID, first.Source()))
		}
	}
	return problems
}

// Print shows the report to a person.
func (l Linted) Print(w io.Writer) {
	for _, p := range l.Problems {
		say(w, "%v", p)
	}
	if len(l.Problems) == 0 {
		say(w, "no problems in %s", strings.Join(l.Files, ", "))
	}
}
