package codex

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

const requirementsFile = "requirements.toml"

// rule is one of Codex's prefix rules. Codex matches them against the rewritten
// command alone, so policyd applies them to the original.
type rule struct {
	pattern                       [][]string // the alternatives for each word
	decision, justification, file string
}

func (r rule) matches(words []string, byBaseName bool) bool {
	if len(words) < len(r.pattern) {
		return false
	}
	for i, choices := range r.pattern {
		if !slices.Contains(choices, words[i]) && (i > 0 || !byBaseName || !slices.Contains(choices, filepath.Base(words[0]))) {
			return false
		}
	}
	return true
}

func alternatives(item any) (words []string) {
	switch item := item.(type) {
	case string:
		return []string{item}
	case table:
		return append(alternatives(item["token"]), alternatives(item["any_of"])...)
	case []any:
		for _, inner := range item {
			words = append(words, alternatives(inner)...)
		}
	}
	return words
}

func ruleOf(fields table) (rule, error) {
	var r rule
	items, _ := fields["pattern"].([]any)
	for _, item := range items {
		r.pattern = append(r.pattern, alternatives(item))
	}
	r.decision, _ = fields["decision"].(string)
	r.justification, _ = fields["justification"].(string)
	if r.decision = cmp.Or(r.decision, "allow"); len(items) == 0 {
		return r, errors.New("a rule has no pattern")
	}
	return r, nil
}

func starlarkRules(text []byte) (calls []table, err error) {
	r := newReader(text, true)
	for r.next != "" {
		name := r.word()
		if r.skip("=") {
			r.names[name] = r.value(0)
			continue
		}
		r.want("(")
		if fields := r.fields(")", 0); name == "prefix_rule" {
			calls = append(calls, fields)
		}
	}
	return calls, r.err
}

func requiredRules(text []byte) (rules []table, err error) {
	const key = "rules.prefix_rules"
	entries, err := readTOML(text)
	for _, e := range entries {
		if inline, ok := e.value.(table); ok && e.key == "rules" {
			e.key, e.value = key, inline["prefix_rules"]
		}
		list, _ := e.value.([]any)
		switch field, inside := strings.CutPrefix(e.key, key+"."); {
		case e.key == key && e.value == nil:
			rules = append(rules, table{})
		case e.key == key:
			for _, item := range list {
				fields, _ := item.(table)
				rules = append(rules, fields)
			}
		case inside && len(rules) > 0 && rules[len(rules)-1] != nil:
			rules[len(rules)-1][field] = e.value
		}
	}
	return rules, err
}

// loadRules reads the rules of the administrator, the user and the project. It
// goes on past a file that it cannot read. A project's can only restrict.
func loadRules(managed, config, project string) (rules []rule, err error) {
	add := func(file string, mayAllow bool, parse func([]byte) ([]table, error)) {
		text, readErr := readFile(file)
		found, parseErr := parse(text)
		fault := cmp.Or(readErr, parseErr)
		for _, fields := range found {
			r, bad := ruleOf(fields)
			if r.file, fault = file, cmp.Or(fault, bad); bad == nil && (r.decision != "allow" || mayAllow && parseErr == nil) {
				rules = append(rules, r)
			}
		}
		if fault != nil && err == nil {
			err = fmt.Errorf("policyd cannot read the Codex rules in %s (%w); write them as plain prefix_rule calls with named arguments", file, fault)
		}
	}
	add(filepath.Join(managed, requirementsFile), false, requiredRules)
	dirs := []string{managed, config}
	for dir := project; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if own := filepath.Join(dir, ".codex"); own != config {
			dirs = append(dirs, own)
		}
	}
	for i, dir := range dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, "rules")) // most have none
		for _, e := range entries {
			if name := "rules/" + e.Name(); strings.HasSuffix(name, ".rules") && (name != rulesFile || i >= 2) {
				add(filepath.Join(dir, name), i < 2, starlarkRules)
			}
		}
	}
	return rules, err
}

// ownVerdict applies Codex's rules to a line. It is exempt if they would run it outside Codex's sandbox.
func (a *adapter) ownVerdict(l line, config, project string) (objection *action.Result, exempt bool) {
	rules, err := loadRules(a.managed, config, project)
	if err != nil {
		objection = &action.Result{Verdict: action.Deny, Layer: action.LayerUser, Rule: RuleOwn, Reason: err.Error() + ".", Instead: "Tell the user."}
		return objection, false
	}
	exempt = l.plain
	for _, words := range l.commands {
		allowed := false
		for _, r := range rules {
			if !r.matches(words, r.decision != "allow") {
				continue
			} else if r.decision == "allow" {
				allowed = true
				continue
			}
			result := action.Result{Verdict: action.Ask, Layer: action.LayerUser, Rule: RuleOwn}
			result.Reason = strings.TrimSpace(fmt.Sprintf("%s marks %q as %s. %s", r.file, strings.Join(words[:len(r.pattern)], " "), r.decision, r.justification))
			if strings.HasPrefix(r.file, a.managed+"/") {
				result.Layer = action.LayerManaged
			}
			if r.decision != "prompt" {
				result.Verdict = action.Deny
				return &result, false
			}
			objection = cmp.Or(objection, &result) // the administrator's come first
		}
		exempt = exempt && allowed
	}
	return objection, exempt && objection == nil
}
