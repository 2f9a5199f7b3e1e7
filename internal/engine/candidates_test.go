package engine_test

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/pattern"
	"github.com/policyd/policyd/internal/ruleset"
)

func TestCandidatesKeepEveryRuleThatMatches(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	pick := func(from ...string) string { return from[random.Intn(len(from))] }
	name := func() string { return pick("sub", "Sub", "a.lock", "é", "ab") }
	wild := func() string { return pick(name(), name(), "*", "**", "*.lock", "{sub,ab}", "[sS]ub", "a?") }
	glob := func() string { return pick("", "~/", "~/work/", "/**/") + wild() + pick("", "/", "/"+wild()) }
	path := func() string { return pick("~", "~/work", "~/work/"+name(), "~/"+name(), "~/work/sub/"+name()) }
	condition := func() string {
		return pick(
			fmt.Sprintf("read: %q", glob()), fmt.Sprintf("write: %q", glob()), fmt.Sprintf("command: rm, write: %q", glob()),
			fmt.Sprintf("command: %q", pick("git", "git p*", "sudo", "sudo git", "rm -r", "git -C sub", "git push")+pick("", "", " "+name(), " a*")),
			fmt.Sprintf("tool: %q", pick("bash", "R*", "{Grep,Write}", "mcp__*")),
			fmt.Sprintf("net: %q", pick("", "GET ")+pick("*", "*.example.com", "A.example.com", "127.0.0.1", "[::1]:80")),
		)
	}
	var yaml strings.Builder
	yaml.WriteString("rules:\n")
	for range 80 {
		fmt.Fprintf(&yaml, "- %s: {%s}\n", pick("deny", "ask", "allow"), condition())
	}
	w := newWorld(t)
	revision, err := engine.Compile(engine.Files{"config.yaml": yaml.String()}, w.home)
	must(t, err)
	set, err := ruleset.Builtin("rules")
	must(t, err)
	matched, dropped, trees := 0, 0, []string{w.work}
	for range 200 {
		text := pick(
			pick("Read ", "Grep ", "Write ")+path(), pick("rm ", "rm -r ", "cat ", "chmod -R u+w ", "grep -r x ")+path()+pick("", "/*"),
			pick("", "sudo ")+pick("git ", "git -C sub ", "git push ")+name(),
			pick("GET ", "curl ")+"http://"+pick("a.example.com", "localhost", "127.0.0.2", "[::1]", "b.test"),
		)
		q := w.question(text)
		parts, err := q.Parts()
		must(t, err)
		boxed := random.Intn(2) == 0
		inputs, err := ruleset.NewInputs(ruleset.Scene{Action: q.Action, Boxed: boxed})
		must(t, err)
		for _, part := range parts {
			kept := pattern.NewIndex(revision.Rules).Candidates(pattern.NewSubject(q.Action.Tool, part, boxed), trees)
			hits, err := set.Eval(t.Context(), pattern.Input(inputs, part, revision.Rules, trees))
			must(t, err)
			matched, dropped = matched+len(hits), dropped+len(revision.Rules)-len(kept)
			for _, hit := range hits {
				if rule := revision.Rules[hit.Index("rule")]; !slices.Contains(kept, rule) {
					t.Fatalf("%s (boxed %v) matches %s, which was dropped", text, boxed, rule.Summary)
				}
			}
		}
	}
	if matched < 200 || dropped < 200 {
		t.Errorf("too little was tried: %d matches, %d rules dropped", matched, dropped)
	}
}
