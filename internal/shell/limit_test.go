package shell_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell"
)

func nested(open, inner, end string, n int) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
}

// filled repeats unit up to the longest line allowed.
func filled(start, unit, end string) string {
	return start + strings.Repeat(unit, (action.MaxCommandBytes-len(start)-len(end))/len(unit)) + end
}

func TestNesting(t *testing.T) {
	for _, pair := range [][2]string{
		{"( ", " )"}, {"{ ", "; }"}, {`echo "$(`, `)"`}, {"if a; then ", "; fi"}, {"nice ", ""}, {"eval ", ""}, {"cat <(", ")"},
	} {
		if got := summary(analyze(t, nested(pair[0], "touch a", pair[1], action.MaxNesting))); len(got) != 1 {
			t.Errorf("%q at the limit gives %q", pair[0], got)
		}
		var limit *shell.LimitError
		_, err := shell.Analyze(nested(pair[0], "touch a", pair[1], action.MaxNesting+1), env)
		if !errors.As(err, &limit) || limit.Max != action.MaxNesting {
			t.Errorf("%q past the limit gives %v", pair[0], err)
		}
	}
}

func refusedLines() map[string]string {
	calls := "f0() { :; }"
	for i := range 25 {
		calls += fmt.Sprintf("; f%d() { f%d; f%d; }", i+1, i, i)
	}
	var many strings.Builder
	for i := range shell.MaxParts + 1 {
		fmt.Fprintf(&many, "a %d\n", i)
	}
	return map[string]string{
		"length":        strings.Repeat("a", action.MaxCommandBytes+1),
		"parts":         many.String(),
		"subshells":     filled("", "( ", ""),
		"substitutions": filled("", "$(", ""),
		"arithmetic":    filled("$((", "(", ""),
		"sum":           filled("echo $((1", "+1", "))"),
		"parameters":    filled("", "${a:-", ""),
		"tests":         filled("[[ ", "! ", "a ]]"),
		"wrappers":      filled("", "nice ", "a"),
		"braces":        "a " + strings.Repeat("{a,b}", 40),
		"open braces":   filled("a ", "{", ""),
		"doubling":      "a=aa" + strings.Repeat("; a=$a$a", 40),
		"calls":         calls + "; f25",
		"directories":   filled("", "cd a && ", "b"),
		"eval":          `a='eval $a'; eval $a`,
	}
}

func TestRefused(t *testing.T) {
	for name, line := range refusedLines() {
		var limit *shell.LimitError
		if parts, err := shell.Analyze(line, env); !errors.As(err, &limit) || parts != nil {
			t.Errorf("%s: got %d parts, %v", name, len(parts), err)
		}
	}
}

func longLines() map[string]string {
	return map[string]string{
		"document": filled("cat <<E\n", "some $text\n", "E\ntouch a"),
		"word":     filled("echo '", "x", "'; touch a"),
		"words":    filled("echo", " some", "; touch a"),
		"flags":    filled("tool", " --flag=value", "; touch a"),
		"chain":    strings.Repeat("true && ", 20_000) + "touch a",
		"pipeline": strings.Repeat("true | ", 20_000) + "touch a",
	}
}

func TestLongLines(t *testing.T) {
	for name, line := range longLines() {
		parts, err := shell.Analyze(line, env)
		if got := summary(parts); err != nil || len(got) != 1 {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func BenchmarkLimits(b *testing.B) {
	for _, lines := range []map[string]string{refusedLines(), longLines()} {
		for name, line := range lines {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					_, _ = shell.Analyze(line, env)
				}
			})
		}
	}
}
